-- Float buffers of 2D and 3D noise. Kernels get the same functions from <clhost/noise.h>.
local expect = require "cl.private.expect"
local target = require "cl.private.target"
local noise = {}

-- Past this, a float cannot hold the centre of an element.
local FURTHEST = 1 << 23

---@class cl.NoiseOptions
---@field seed? integer
---@field frequency? number Features along the longest side; 4 by default.
---@field octaves? integer Layers, each twice as fine and half as strong; 1 by default.
---@field offset? number[] Where the buffer starts in the endless field, in elements.
---@field tile? boolean Make opposite edges join.
---@field into? cl.Buffer

---@param kind "perlin"|"simplex"|"worley"
---@param shape integer[]
---@param options? cl.NoiseOptions
---@return cl.Buffer
local function generate(kind, shape, options)
  local who = "noise." .. kind
  options = expect.options(who, options, { "seed", "frequency", "octaves", "offset", "tile", "into" })
  local extents = expect.shape(who, shape)
  if #extents == 1 then
    expect.fail("%s takes {width, height} or {width, height, depth} as its shape", who)
  end
  local seed = expect.integer(who, "seed", options.seed or 0, math.mininteger, math.maxinteger)
  local frequency = expect.number(who, "frequency", options.frequency or 4, 0)
  local octaves = expect.integer(who, "octaves", options.octaves or 1, 1, 24)
  local tile, given = expect.flag(who, "tile", options.tile), options.offset
  if given ~= nil and (type(given) ~= "table" or #given ~= #extents) then
    expect.fail("%s takes a list of %d numbers as offset", who, #extents)
  end
  if frequency * 2 ^ (octaves - 1) > 2 ^ 28 then
    expect.fail("%s cannot make %d octaves from a frequency of %g: the last is too fine", who, octaves, frequency)
  end

  local size, offset, scale, period = { 1, 1, 1 }, { 0, 0, 0 }, { 0, 0, 0 }, { 0, 0, 0 }
  local longest = math.max(1, table.unpack(extents))
  for axis, extent in ipairs(extents) do
    size[axis], scale[axis] = extent, frequency / longest
    offset[axis] = given and expect.number(who, "an offset", given[axis]) or 0
    if tile and extent > 0 then
      local step = (kind == "simplex" and #extents == 2 and axis == 2) and 2 or 1
      period[axis] = step * math.max(math.floor(scale[axis] * extent / step + 0.5), 1)
      scale[axis], offset[axis] = period[axis] / extent, offset[axis] % extent
    elseif given and math.abs(offset[axis] + 0.0) + extent > FURTHEST then
      local problem = who .. " holds positions in floats, so neighbours run together this far from the origin"
      local advice = ("stay within %d elements of it, and change the seed for another field"):format(FURTHEST)
      expect.warn(problem, ("an offset of %s"):format(offset[axis]), advice)
    end
  end
  local result = expect.result(who, options.into, "float", extents)
  local run = target.side_by_side()
  local text = "#define NOISE clhost_%s%d\n#define AXES %s\n#define TILES %d\n#define RUN %d"
  text = text:format(kind, #extents, ("xyz"):sub(1, #extents), tile and 1 or 0, run)
  local range = target.items(target.tiles(size[1], run) * size[2] * size[3])
  target.build("private/noise.cl", text).generate(range, result, size, offset, scale, period, octaves, seed)
  return result
end

--- Gradient noise on a square lattice, from -1 to 1.
---@param shape integer[]
---@param options? cl.NoiseOptions
---@param ... nil
---@return cl.Buffer
function noise.perlin(shape, options, ...)
  expect.no_more("noise.perlin", 2, ...)
  return generate("perlin", shape, options)
end

--- Gradient noise on a lattice of triangles or tetrahedra, from -1 to 1.
---@param shape integer[]
---@param options? cl.NoiseOptions
---@param ... nil
---@return cl.Buffer
function noise.simplex(shape, options, ...)
  expect.no_more("noise.simplex", 2, ...)
  return generate("simplex", shape, options)
end

--- The distance to the nearest of a scattering of points, from 0 to 1.
---@param shape integer[]
---@param options? cl.NoiseOptions
---@param ... nil
---@return cl.Buffer
function noise.worley(shape, options, ...)
  expect.no_more("noise.worley", 2, ...)
  return generate("worley", shape, options)
end

return noise

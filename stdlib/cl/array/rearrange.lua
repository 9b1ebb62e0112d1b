-- Transposes, flips and rolls. Elements of any type move as raw words.
local expect = require "cl.private.expect"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local REVERSED = { "x", "yx", "zyx" }

-- A transpose with a side shorter than this would leave most of each tile empty.
local SHORTEST_TILED = 8

---@class cl.private.Walk Where in the source each element of the result is. All but `origin` go by the result's axes.
---@field size integer[]
---@field strides integer[] They may be negative.
---@field shifts? integer[] Each is added to its coordinate, which then wraps.
---@field origin? integer

---@param element cl.private.Element
---@return cl.private.Tiled tiled
---@return integer side of a transpose's tiles; 0 if the elements are too large for tiles
local function build(element)
  local word = math.min(element.size & -element.size, 16)
  local words = element.size // word
  local side = words > 1 and 0 or (word <= 4 and not target.path().is_cramped and 64 or 32)
  local text = ("#define WORD %s\n#define WORDS %d\n#define SIDE %d\n"):format(types.WORDS[word], words, side)
  local tiled = target.tiled("rearrange" .. text, function(group)
    local items = group == 1 and 4096 or 4
    return { file = "array/rearrange.cl", text = text .. "#define ITEMS " .. items, run = items }
  end)
  return tiled, side
end

---@param tiled cl.private.Tiled
---@param buffer cl.Buffer
---@param result cl.Buffer
---@param walk cl.private.Walk
---@return cl.Buffer result
local function copy(tiled, buffer, result, walk)
  local count = #buffer
  local range, shifts = target.tiles(count, tiled.tile) * tiled.group, walk.shifts or 0
  tiled.program.walk(range, buffer, result, count, walk.size, walk.strides, shifts, walk.origin or 0)
  return result
end

--- The walk that copies a buffer as it is.
---@param shape integer[]
---@return cl.private.Walk
local function plain_walk(shape)
  return { size = shapes.size(shape), strides = { 1, shapes.stride(shape, 2), shapes.stride(shape, 3) } }
end

--- Reorders the axes: `order` names those of the buffer that become the result's x, y and z. By default they reverse.
---@param buffer cl.Buffer
---@param order? string such as `"yx"` or `"xzy"`
---@param options? { into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
---@overload fun(buffer: cl.Buffer, options: { into?: cl.Buffer }): cl.Buffer
function M.transpose(buffer, order, options, ...)
  local who = "array.transpose"
  if type(order) == "table" then
    expect.no_more(who, 2, options, ...)
    order, options = nil, order
  else
    expect.no_more(who, 3, ...)
  end
  options = expect.options(who, options, { "into" })
  local element, before = types.inside(who, "its input", buffer), buffer.shape
  local axes, shape, strides = shapes.axes(who, order or REVERSED[#before], before), {}, { 0, 0, 0 }
  if #axes ~= #before then
    local message = '%s needs every axis of the shape %s in its order, as in "%s", not "%s"'
    expect.fail(message, who, shapes.show(before), REVERSED[#before], order)
  end
  local from_x = 1
  for axis, source_axis in ipairs(axes) do
    shape[axis], strides[axis] = before[source_axis], shapes.stride(before, source_axis)
    from_x = source_axis == 1 and axis or from_x
  end
  local result, size = expect.result(who, options.into, buffer.type, shape, buffer), shapes.size(shape)
  local tiled, side = build(element)
  if from_x == 1 or side == 0 or math.min(size[1], size[from_x]) < SHORTEST_TILED then
    return copy(tiled, buffer, result, { size = size, strides = strides })
  end
  -- Tiles lie in the plane of the two buffers' x axes, and the remaining axis counts such planes.
  local other = 5 - from_x
  local width, height = size[from_x], size[1]
  local tiles = target.tiles(width, side) * target.tiles(height, side) * size[other]
  local steps = { strides[1], strides[other], shapes.stride(size, from_x), shapes.stride(size, other) }
  tiled.program.transpose(tiles * tiled.group, buffer, result, width, height, steps)
  return result
end

--- Reverses the order of the elements along an axis, or along several.
---@param buffer cl.Buffer
---@param axis string such as `"y"` or `"xy"`
---@param options? { into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.flip(buffer, axis, options, ...)
  local who = "array.flip"
  expect.no_more(who, 3, ...)
  options = expect.options(who, options, { "into" })
  local element, shape = types.inside(who, "its input", buffer), buffer.shape
  local walk = plain_walk(shape)
  for _, flipped in ipairs(shapes.axes(who, axis, shape)) do
    walk.origin = (walk.origin or 0) + (shape[flipped] - 1) * walk.strides[flipped]
    walk.strides[flipped] = -walk.strides[flipped]
  end
  return copy((build(element)), buffer, expect.result(who, options.into, buffer.type, shape, buffer), walk)
end

--- Moves each element by `{dx, dy, dz}`. What leaves at one edge comes in at the opposite one.
---@param buffer cl.Buffer
---@param shift integer[]|integer a lone number is along x
---@param options? { into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.roll(buffer, shift, options, ...)
  local who = "array.roll"
  expect.no_more(who, 3, ...)
  options = expect.options(who, options, { "into" })
  local element, shape = types.inside(who, "its input", buffer), buffer.shape
  local walk, given = plain_walk(shape), type(shift) == "table" and shift or { shift }
  if #given < 1 or #given > 3 then
    expect.fail("%s takes a number or {dx, dy, dz} as its shift, not %s", who, expect.show(shift))
  end
  walk.shifts = { 0, 0, 0 }
  for axis = 1, #given do
    local distance = expect.integer(who, "a shift", given[axis], math.mininteger, math.maxinteger)
    if distance ~= 0 then
      local side = math.max(shape[shapes.axis(who, ("xyz"):sub(axis, axis), shape)], 1)
      walk.shifts[axis] = (side - distance % side) % side
    end
  end
  return copy((build(element)), buffer, expect.result(who, options.into, buffer.type, shape, buffer), walk)
end

return M

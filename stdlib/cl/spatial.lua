-- Finding the points near a place. Kernels search with <clhost/grid.h>, which also says how a grid is laid out.
local cl = require "cl"
local expect = require "cl.private.expect"
local radix = require "cl.array.sort.radix"
local target = require "cl.private.target"
local types = require "cl.private.types"
local spatial = {}

local WHO = "spatial.grid"
local HEADER, MOST_POINTS = 3, 1 << 29

-- With fewer than 2^7 buckets, the cells of one row of a search could meet in one.
local FEWEST_BITS = 7

-- The steps between rows and between layers, as fractions of all the buckets. These are the powers of the reciprocal of
-- the plastic number, whose multiples spread evenly in two dimensions.
local ROW_STEP, LAYER_STEP = 0.7548776662466927, 0.5698402909980532

-- Between these, a float holds the square of the radius.
local LEAST_RADIUS, GREATEST_RADIUS = 1e-18, 1e18

---@return { program: cl.Program, type: cl.Type, run: integer }
local function build()
  local run = target.side_by_side()
  local program = target.build("private/spatial.cl", "#define RUN " .. run)
  return { program = program, type = cl.type(program, "clhost_grid"), run = run }
end

--- Sorts points into cells, for a kernel's `global const clhost_grid *`. There, after `#include <clhost/grid.h>`,
--- `CLHOST_NEAR(grid, p, j) { ... }` visits the index of each point within `radius` of `p`.
---@param points cl.Buffer of float2 or float3; of a float4, the last lane is ignored
---@param radius number
---@param options? { into?: cl.Buffer } an earlier grid of as many points
---@param ... nil
---@return cl.Buffer
function spatial.grid(points, radius, options, ...)
  expect.no_more(WHO, 3, ...)
  options = expect.options(WHO, options, { "into" })
  local element, count = types.inside(WHO, "its points", points), #points
  if element.scalar ~= "float" or element.lanes < 2 or element.lanes > 4 then
    local advice = 'array.map makes them, as in array.map("p.position", { p = ... }, { type = "float3" })'
    expect.fail("%s takes a buffer of float2 or float3 as its points, not of %s; %s", WHO, element.name, advice)
  elseif count > MOST_POINTS then
    expect.fail("%s takes at most 2^29 points, not %d", WHO, count)
  elseif type(radius) ~= "number" or not (radius >= LEAST_RADIUS and radius <= GREATEST_RADIUS) then
    expect.fail("%s takes a positive number, from 1e-18 to 1e18, as its radius, not %s", WHO, expect.show(radius))
  end

  local bits = FEWEST_BITS
  while 1 << bits < 2 * count do
    bits = bits + 1
  end
  local total, built = 1 << bits, target.once("spatial grid", build)
  -- There is a start for each bucket and one more, four to an element.
  local first_point = HEADER + total // 4 + 1
  local grid = expect.result(WHO, options.into, built.type, first_point + count)
  local scale = { 2 / radius, 1 / radius, element.lanes > 2 and 1 / radius or 0, radius ^ 2 }
  local buckets = { total - 1, math.floor(total * ROW_STEP), math.floor(total * LAYER_STEP), first_point }

  local keys <close> = target.scratch("uint", count)
  local indices <close> = target.scratch("uint", count)
  built.program.locate(target.items(count), points, element.lanes, count, scale, buckets, keys, indices)
  radix.sort({ key = types.of "uint", bits = bits + 1, descending = false }, keys, indices, keys, indices)
  local range = target.items(math.max(count, target.tiles(total + 4, built.run)))
  built.program.fill(range, points, element.lanes, count, scale, buckets, radius * 1.0001, keys, indices, grid)
  return grid
end

return spatial

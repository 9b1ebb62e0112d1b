-- The exact Euclidean distance transform: squared distances, as integers, one axis at a time.
local cl = require "cl"
local common = require "cl.filter.common"
local expect = require "cl.private.expect"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

-- Three squared sides must fit in a uint.
local LONGEST = 32768

--- The distance, in elements, from each to the nearest that is not zero. With none, it is infinite.
---@param mask cl.Buffer
---@param options? cl.FilterOptions
---@param ... nil
---@return cl.Buffer
function M.distance_field(mask, options, ...)
  local who = "filter.distance_field"
  expect.no_more(who, 2, ...)
  options = expect.options(who, options, { "edge", "into" })
  local element, wrap = types.inside(who, "its mask", mask, "scalars"), common.wraps(who, options)
  if math.max(table.unpack(mask.shape)) > LONGEST then
    expect.fail("%s takes sides of at most %d, not %s", who, LONGEST, mask)
  end
  local result = expect.result(who, options.into, "float", mask.shape)
  local program, count = target.build("filter/distance.cl", types.declare("T", element)), #mask
  if count == 0 then
    return result
  end
  local squares <close> = target.scratch("uint", count)
  local envelopes <close> = target.scratch("int2", wrap and 2 * count or count)
  program.seed(target.items(count), mask, squares, count)
  -- There are few lines, and small groups share them among more of the device.
  local group = math.min(32, cl.info(program.spread).max_group)
  for axis, extent in ipairs(mask.shape) do
    local lines, stride = count // extent, common.stride(mask.shape, axis)
    local range = { lines, group = { group }, round_up = true }
    program.spread(range, squares, envelopes, lines, extent, stride, wrap)
  end
  program.root(target.items(count), squares, result, count)
  return result
end

return M

-- Counts elements into bins of equal width.
local cl = require "cl"
local expect = require "cl.private.expect"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local TILE, LOCAL_BINS = 32768, 4096

--- Counts, as uints, in `bins` equal parts of `low` to `high`. The last includes `high`; all else is left out.
---@param buffer cl.Buffer
---@param bins integer
---@param low number
---@param high number
---@param options? { into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.histogram(buffer, bins, low, high, options, ...)
  local who = "array.histogram"
  expect.no_more(who, 5, ...)
  options = expect.options(who, options, { "into" })
  local element = types.inside(who, "its input", buffer, "scalars")
  bins = expect.integer(who, "bins", bins, 1, 1 << 30)
  if expect.number(who, "low", low) >= expect.number(who, "high", high) then
    expect.fail("%s needs low to be less than high, not %s and %s", who, low, high)
  end
  local whole = element.kind ~= "float" and math.tointeger(low) and math.tointeger(high)
  local exact = whole and (high + 0.0 - low) * bins < 2.0 ^ 62
  local precise = (element.kind ~= "float" or element.size == 8) and cl.device():has "cl_khr_fp64"
  local text = table.concat({
    types.declare("T", element),
    "#define BOUND " .. (exact and "long" or (precise and "double" or "float")),
    "#define EXACT " .. (exact and 1 or 0),
    "#define UNSIGNED " .. (element.kind == "unsigned" and 1 or 0),
    "#define LOCAL_BINS " .. (bins <= LOCAL_BINS and LOCAL_BINS or 0),
    "#define TILE " .. TILE,
  }, "\n")
  local counts = expect.result(who, options.into, "uint", bins, buffer)
  counts:fill(0)
  local range = target.groups(target.tiles(#buffer, TILE))
  target.build("array/histogram.cl", text).histogram(range, buffer, #buffer, low, high, bins, counts)
  return counts
end

return M

-- Counts elements into bins of equal width.
local exact = require "cl.private.exact"
local expect = require "cl.private.expect"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local WHO = "array.histogram"
local TILE, LOCAL_BINS = 32768, 4096
local GREATEST = { float = 0x1.fffffep127, double = 0x1.fffffffffffffp1023 }

---@param buffer cl.Buffer
---@param element cl.private.Element
---@param counts cl.Buffer
---@param method "IN_FLOATS"|"IN_SHRUNK_FLOATS"|"BY_DIVISION"|"BY_SEARCH" how histogram.cl finds a bin
---@param ... any the parameters of that method
local function count(buffer, element, counts, method, ...)
  local bins = #counts
  local text = table.concat({
    types.declare("T", element),
    "#define " .. method,
    "#define UNSIGNED " .. (element.kind == "unsigned" and 1 or 0),
    "#define LOCAL_BINS " .. (bins <= LOCAL_BINS and LOCAL_BINS or 0),
    "#define TILE " .. TILE,
  }, "\n")
  local tiled = target.tiled("histogram" .. text, function(group)
    return { file = "array/histogram.cl", text = text, run = TILE // group }
  end)
  tiled.program.histogram(target.groups(tiled, target.tiles(#buffer, TILE)), buffer, #buffer, bins, counts, ...)
end

---@param buffer cl.Buffer
---@param element cl.private.Element
---@param counts cl.Buffer
---@param low number
---@param high number
local function count_floats(buffer, element, counts, low, high)
  local greatest, furthest = GREATEST[element.value], math.max(-(low + 0.0), high)
  if furthest > greatest / 4 / #counts then
    -- The kernel multiplies the distance between the bounds by the number of bins, which would overflow.
    local shrink = 2.0 ^ math.floor(math.log(greatest / furthest / 4 / #counts, 2))
    local least, most = math.max(low, -greatest), math.min(high, greatest)
    count(buffer, element, counts, "IN_SHRUNK_FLOATS", least, most, shrink, low * shrink, high * shrink)
    return
  end
  -- A bound that moves by less than a tenth of a bin, as 0.1 usually does, is ordinary rounding.
  local tolerance = (high + 0.0 - low) / #counts / 10
  if element.value == "float" and furthest * 2.0 ^ -24 > tolerance then
    local rounded_low, rounded_high = exact.as_float(low), exact.as_float(high)
    if math.max(math.abs(rounded_low - low), math.abs(rounded_high - high)) > tolerance then
      local detail = ("%.17g to %.17g becomes %.17g to %.17g"):format(low, high, rounded_low, rounded_high)
      local advice = "give bounds that a float holds, or a buffer of doubles"
      expect.warn(WHO .. " rounds its bounds to floats, which moves the bins", detail, advice)
    end
  end
  count(buffer, element, counts, "IN_FLOATS", low, high)
end

--- Counts integers between any bounds, exactly. The kernel guesses a bin in floats, and settles any doubt by
--- comparing the value with the edges of the bins, digit by digit.
---@param buffer cl.Buffer
---@param element cl.private.Element
---@param counts cl.Buffer
---@param low cl.private.Number
---@param high cl.private.Number
local function count_by_search(buffer, element, counts, low, high)
  local first, least = exact.whole(low, math.ceil, element)
  local _, most = exact.whole(high, math.floor, element)
  if exact.difference(first, low) < 0 or exact.difference(high, first) < 0 then
    return -- The type has no value between the bounds.
  end

  -- Where floats cannot hold the guess's slope, the kernel searches all the bins.
  local bins, span = #counts, exact.difference(high, low)
  local slope, least_bin, doubt = 0, 0, 2 * bins
  if span > 1e-20 and span < 1e30 then
    slope, least_bin, doubt = bins / span, exact.difference(first, low) / span * bins, bins * 2.0 ^ -20
  end

  local low_digits, low_from, low_to = exact.digits(low)
  local high_digits, high_from, high_to = exact.digits(high)
  local from, to, both = math.min(low_from, high_from), math.max(low_to, high_to), {}
  for place = from, to do
    both[#both + 1] = { low_digits[place] or 0, high_digits[place] or 0 }
  end
  local digits <close> = target.scratch("long2", #both)
  digits:write(both)
  count(buffer, element, counts, "BY_SEARCH", least, most, slope, least_bin, doubt, digits, from, to)
end

--- Counts, as uints, in `bins` equal parts of `low` to `high`. The last includes `high`; all else is left out.
---@param buffer cl.Buffer
---@param bins integer
---@param low number
---@param high number
---@param options? { into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.histogram(buffer, bins, low, high, options, ...)
  expect.no_more(WHO, 5, ...)
  options = expect.options(WHO, options, { "into" })
  local element = types.inside(WHO, "its input", buffer, "scalars")
  bins = expect.integer(WHO, "bins", bins, 1, 1 << 30)
  expect.number(WHO, "low", low)
  expect.number(WHO, "high", high)
  -- Lua has the upper half of the ulongs as negative integers, which is how `min` and `max` give them.
  local unsigned = element.name == "ulong" and math.type(high) == "integer" and high < 0
  local rising = low < high
  if unsigned then
    rising = exact.difference(exact.number(high, true), exact.number(low, true)) > 0
  end
  if not rising then
    expect.fail("%s needs low to be less than high, not %s and %s", WHO, low, high)
  end
  local counts = expect.result(WHO, options.into, "uint", bins, buffer)
  counts:fill(0)
  if element.kind == "float" then
    count_floats(buffer, element, counts, low, high)
  elseif not unsigned and math.tointeger(low) and math.tointeger(high) and (high + 0.0 - low) * bins < 2.0 ^ 62 then
    count(buffer, element, counts, "BY_DIVISION", low, high)
  else
    count_by_search(buffer, element, counts, exact.number(low, unsigned), exact.number(high, unsigned))
  end
  return counts
end

return M

-- Percentiles by radix selection. Each pass counts the next eight bits of the keys that begin as a wanted one does,
-- which tells the wanted one's next eight bits.
local cl = require "cl"
local expect = require "cl.private.expect"
local radix = require "cl.array.sort.radix"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local WHO = "array.percentile"

local TILE = 32768

---@class cl.private.Search For the key that has some rank in sorted order.
---@field prefix integer The bits of it that are known, as <clhost/array/digit.h> orders them.
---@field rank integer Among the keys that begin so.

---@return integer slots how many sets of 256 counters a launch has in local memory
local function slots_of_launch()
  return target.path().is_cramped and 8 or 16
end

--- Takes each search eight bits further.
---@param tiled cl.private.Tiled
---@param buffer cl.Buffer
---@param searches cl.private.Search[] in the order of their ranks
---@param shift integer the number of bits below those eight
---@return integer last how many keys have 255 there, among those that begin as the last search's does
local function narrow(tiled, buffer, searches, shift)
  local prefixes, slot_of, count, slots = {}, {}, #buffer, slots_of_launch()
  for _, search in ipairs(searches) do
    if not slot_of[search.prefix] then
      slot_of[search.prefix], prefixes[#prefixes + 1] = #prefixes, search.prefix
    end
  end
  local counts <close> = cl.buffer("uint", 256 * #prefixes)
  for first = 0, #prefixes - 1, slots do
    local used, wanted = math.min(#prefixes - first, slots), {}
    for slot = 1, 16 do
      wanted[slot] = prefixes[first + math.min(slot, used)]
    end
    tiled.program.count_digits(
      target.tiles(count, TILE) * tiled.group,
      buffer,
      count,
      shift,
      wanted,
      used,
      counts,
      first
    )
  end
  local found = counts:read()
  for _, search in ipairs(searches) do
    local start, digit = 256 * slot_of[search.prefix] + 1, 0
    while search.rank >= found[start + digit] do
      search.rank, digit = search.rank - found[start + digit], digit + 1
    end
    search.prefix = search.prefix << 8 | digit
  end
  return found[#found]
end

---@param bits integer
---@return number
local function half_of(bits)
  local exponent, fraction = bits >> 10 & 31, bits & 1023
  local size = exponent == 0 and fraction * 2.0 ^ -24 or (1024 + fraction) * 2.0 ^ (exponent - 25)
  return (exponent == 31 and math.huge or size) * (bits >> 15 == 1 and -1 or 1)
end

--- Undoes `ordered` of <clhost/array/digit.h>.
---@param key integer
---@param element cl.private.Element
---@return number
local function value_of(key, element)
  local sign = 1 << 8 * element.size - 1
  if element.kind == "unsigned" then
    return key < 0 and key + 2.0 ^ 64 or key + 0.0
  elseif element.kind == "signed" then
    return (key - sign) + 0.0
  end
  local bits = key & sign ~= 0 and key ~ sign or ~key & (2 * sign - 1)
  if element.size == 2 then
    return half_of(bits)
  end
  return (string.unpack(element.size == 4 and "f" or "d", string.pack(element.size == 4 and "I4" or "i8", bits)))
end

--- The elements that have these ranks in sorted order.
---@param buffer cl.Buffer
---@param element cl.private.Element
---@param ranks integer[] rising
---@return table<integer, number>? values by rank; nil if there is a NaN
local function select_ranks(buffer, element, ranks)
  local text = radix.declare(element) .. ("#define SLOTS %d\n#define TILE %d"):format(slots_of_launch(), TILE)
  local tiled = target.tiled("select" .. text, function(group)
    return { file = "array/select.cl", text = text, run = TILE // group }
  end)
  local searches, greatest = {}, nil
  for k, rank in ipairs(ranks) do
    searches[k] = { prefix = 0, rank = rank }
  end
  for shift = 8 * element.size - 8, 0, -8 do
    local last = narrow(tiled, buffer, searches, shift)
    -- A NaN's key is all ones. If any key begins so, follow the greatest too, to see whether it is one.
    if shift == 8 * element.size - 8 and element.kind == "float" and last > 0 then
      greatest = { prefix = 255, rank = last - 1 }
      searches[#searches + 1] = greatest
    end
  end
  if greatest and greatest.prefix == -1 >> 64 - 8 * element.size then
    return nil
  end
  local values = {}
  for k, rank in ipairs(ranks) do
    values[rank] = value_of(searches[k].prefix, element)
  end
  return values
end

---@param low number
---@param high number
---@param part number
---@return number
local function between(low, high, part)
  if low == high then
    return low
  end
  -- The second form gives an infinite end its due, and cannot overflow.
  local span = high - low
  return math.abs(span) < math.huge and low + span * part or low * (1 - part) + high * part
end

--- The value that `percent` of the elements lie below, interpolated between the two nearest. 50 is the median.
--- A list of percents gives a list. If any element is NaN, so is the result.
---@param buffer cl.Buffer
---@param percent number|number[] from 0 to 100
---@param ... nil
---@return any
function M.percentile(buffer, percent, ...)
  expect.no_more(WHO, 2, ...)
  local element, count = types.inside(WHO, "its input", buffer, "scalars"), #buffer
  if count == 0 then
    expect.fail("%s has no answer for an empty buffer", WHO)
  elseif count >= 1 << 32 then
    expect.fail("%s takes fewer than 2^32 elements, not %d", WHO, count)
  end
  local places, ranks = {}, {}
  for k, each in ipairs(type(percent) == "table" and percent or { percent or false }) do
    if type(each) ~= "number" or not (each >= 0 and each <= 100) then
      expect.fail("%s takes a number from 0 to 100, or a list of them, not %s", WHO, expect.show(each or percent))
    end
    places[k] = each / 100 * (count - 1)
    ranks[2 * k - 1], ranks[2 * k] = math.floor(places[k]), math.ceil(places[k])
  end
  table.sort(ranks)
  local values, results = #ranks > 0 and select_ranks(buffer, element, ranks), {}
  for k, place in ipairs(places) do
    results[k] = values and between(values[math.floor(place)], values[math.ceil(place)], place % 1) or 0 / 0
  end
  return type(percent) == "table" and results or results[1]
end

return M

-- The ways in which a transform's length is taken apart.
local M = {}

--- The lengths that have butterflies on every device, in the order in which to try them.
M.RADICES = { 8, 4, 2, 3, 5, 7, 11, 13 }

--- A length as a product of `RADICES`. Nil if it has a larger prime factor.
---@param length integer
---@return integer[]?
function M.radices(length)
  local radices = {}
  for _, radix in ipairs(M.RADICES) do
    -- Two fours are less work than an eight and a two.
    while length % radix == 0 and not (radix == 8 and length & -length == 16) do
      radices[#radices + 1], length = radix, length // radix
    end
  end
  return length == 1 and radices or nil
end

---@param length integer
---@param count integer
---@param most integer
---@return integer[]?
local function split_in(length, count, most)
  if count == 1 then
    return length <= most and { length } or nil
  end
  for factor = math.ceil(length ^ (1 / count) - 1e-6), most do
    local rest = length % factor == 0 and split_in(length // factor, count - 1, factor)
    if rest then
      table.insert(rest, 1, factor)
      return rest
    end
  end
end

--- A length as the fewest factors of at most `most`, as equal as they can be, the largest first.
---@param length integer with no prime factor over `most`
---@param most integer
---@return integer[]
function M.split(length, most)
  local count = 1
  while not split_in(length, count, most) do
    count = count + 1
  end
  return split_in(length, count, most) --[[@as integer[] ]]
end

--- A length of at least `least` that is quick to transform.
---@param least integer
---@return integer
function M.convenient(least)
  local best = math.maxinteger
  for _, length in ipairs { 1, 3, 5, 9, 15 } do
    while length < least do
      length = 2 * length
    end
    best = math.min(best, length)
  end
  return best
end

return M

-- Arithmetic on a script's numbers that neither wraps, as Lua's integers do, nor drops low bits, as its floats do.
local exact = {}

local WORD = 2.0 ^ 32

--- Any Lua number or ulong, as the sum of two floats of the same sign.
---@class cl.private.Number
---@field coarse number A multiple of 2^32.
---@field fine number The rest.

---@param value number
---@param unsigned? boolean An integer stands for the ulong with the same bits.
---@return cl.private.Number
function exact.number(value, unsigned)
  if unsigned and math.type(value) == "integer" then
    return { coarse = (value >> 32) * WORD, fine = (value & 0xffffffff) + 0.0 }
  end
  local fine = math.fmod(value, 1 << 32)
  return { coarse = value - fine + 0.0, fine = fine + 0.0 }
end

--- `a - b`, to the precision of a Lua float however near they are.
---@param a cl.private.Number
---@param b cl.private.Number
---@return number
function exact.difference(a, b)
  return (a.coarse - b.coarse) + (a.fine - b.fine)
end

--- Rounds to a whole number, and then to the nearest that an integer type holds.
---@param number cl.private.Number
---@param round fun(x: number): number such as `math.floor`
---@param element cl.private.Element
---@return cl.private.Number
---@return integer argument the same, as a kernel takes it
function exact.whole(number, round, element)
  local unsigned, bits = element.kind == "unsigned", 8 * element.width
  local least = exact.number(unsigned and 0 or -(1 << bits - 1))
  local greatest = exact.number((1 << bits - (unsigned and 0 or 1)) - 1, true)
  local whole = { coarse = number.coarse, fine = round(number.fine) + 0.0 }
  if exact.difference(whole, least) < 0 then
    whole = least
  elseif exact.difference(whole, greatest) > 0 then
    whole = greatest
  end
  return whole, (math.floor(whole.coarse / WORD) << 32) + math.floor(whole.fine)
end

--- The digits in base 2^32, each with the number's sign. Place 0 is the units, and fractions have negative places.
---@param number cl.private.Number
---@return table<integer, number> digits by place
---@return integer lowest place, at most 0
---@return integer highest place, at least 1
function exact.digits(number)
  local units, fraction = math.modf(number.fine)
  local digits, lowest, highest = { [0] = units }, 0, 0
  while fraction ~= 0 do
    lowest = lowest - 1
    digits[lowest], fraction = math.modf(fraction * WORD)
  end
  local rest = number.coarse / WORD
  repeat
    highest = highest + 1
    digits[highest] = math.fmod(rest, WORD)
    rest = (rest - digits[highest]) / WORD
  until rest == 0
  return digits, lowest, highest
end

--- What a number becomes as an OpenCL `float`.
---@param value number
---@return number
function exact.as_float(value)
  return (string.unpack("f", string.pack("f", value)))
end

return exact

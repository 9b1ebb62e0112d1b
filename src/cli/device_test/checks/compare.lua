-- Makes the checks' data, and compares a device's answers with the host's.
local cl = require "cl"
local compare = {}

--- A length that spans many groups and tiles, and is a multiple of none. Oclgrind interprets kernels, so it gets less.
compare.LONG = cl.device().platform == "Oclgrind" and 1201 or 100003

--- `{f(0), f(1), ...}`
---@generic T
---@param count integer
---@param f fun(index: integer): T
---@return T[]
function compare.list(count, f)
  local values = {}
  for index = 0, count - 1 do
    values[index + 1] = f(index)
  end
  return values
end

--- `f(x, y, z)` for each element of a shape, in the order of memory.
---@generic T
---@param shape integer[]
---@param f fun(x: integer, y: integer, z: integer): T
---@return T[]
function compare.grid(shape, f)
  local width, height = shape[1], shape[2] or 1
  return compare.list(width * height * (shape[3] or 1), function(index)
    return f(index % width, index // width % height, index // (width * height))
  end)
end

--- Random integers, which are the same at every call with the same arguments.
---@param count integer
---@param low integer
---@param high integer
---@return integer[]
function compare.integers(count, low, high)
  math.randomseed(count, high - low)
  return compare.list(count, function()
    return math.random(low, high)
  end)
end

---@param got any
---@param expected any
---@param tolerance number
---@return string? place where the two first differ, as `[3].name`
---@return any? got
---@return any? expected
local function difference(got, expected, tolerance)
  if type(expected) ~= "table" or type(got) ~= "table" then
    local is_near = tolerance > 0 and type(got) == "number" and math.abs(got - expected) <= tolerance
    return not (is_near or got == expected) and "" or nil, got, expected
  elseif #got ~= #expected then
    return "'s length", #got, #expected
  end
  for key, value in pairs(expected) do
    local place, left, right = difference(got[key], value, tolerance)
    if place then
      return (type(key) == "string" and "." .. key or ("[%d]"):format(key - 1)) .. place, left, right
    end
  end
end

--- Raises unless the device's answer, or the contents of its buffer or image, is the host's.
---@param what string
---@param got any
---@param expected any
---@param tolerance? number
function compare.same(what, got, expected, tolerance)
  local place, left, right = difference(type(got) == "userdata" and got:read() or got, expected, tolerance or 0)
  if place then
    error(("%s%s is %s, and should be %s"):format(what, place, left, right), 0)
  end
end

return compare

-- The built-in reductions. Each is a tree whose shape depends only on the length, so floats repeat exactly.
local cl = require "cl"
local expect = require "cl.private.expect"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local FLOAT_BITS = {
  float = "#define BITS as_int",
  double = "#define BITS as_long",
}

--- Reduces to one accumulator, and reads it.
---@param text string defines what reduce.cl needs
---@param accumulator cl.TypeName
---@param x cl.Buffer
---@param y? cl.Buffer
---@return any
local function run(text, accumulator, x, y)
  if #x == 0 then
    local zero <close> = cl.buffer(accumulator, 1)
    return zero:get(0)
  end
  local tile = target.path().group == 1 and 4096 or 64 * target.path().group
  local program = target.build("array/reduce.cl", text .. "\n#define TILE " .. tile)
  local function level(kernel, count, ...)
    local tiles = target.tiles(count, tile)
    local totals <close> = target.scratch(accumulator, tiles)
    kernel(target.groups(tiles), totals, count, ...)
    return tiles == 1 and totals:get(0) or level(program.merge, tiles, totals)
  end
  return level(program.reduce, #x, x, y or x)
end

---@param element cl.private.Element
---@param term string
---@param x cl.Buffer
---@param y? cl.Buffer
---@return any
local function add_up(element, term, x, y)
  local wide = element.kind == "float" and element.value
    or (element.kind == "signed" and "long" or "ulong") .. element.suffix
  local text = "%s#define A %s\n#define WIDE(p, i) convert_%s(T_LOAD(p, i))\n#define FETCH(i) (%s)\n"
    .. "#define NEUTRAL (A)(0)\n#define COMBINE(a, b) ((a) + (b))"
  return run(text:format(types.declare("T", element), wide, wide, term), wide, x, y)
end

---@param who string
---@param buffer cl.Buffer
---@param needs "numbers"|"scalars"
---@return cl.private.Element
local function not_empty(who, buffer, needs)
  local element = types.inside(who, "its input", buffer, needs)
  if #buffer == 0 then
    expect.fail("%s has no answer for an empty buffer", who)
  end
  return element
end

---@param which "min"|"max"
---@param buffer cl.Buffer
---@return any
local function extreme(which, buffer)
  local element = not_empty("array." .. which, buffer, "numbers")
  -- Any element serves as the neutral one, since meeting it twice changes nothing.
  local text = "%s#define A T\n#define FETCH(i) T_LOAD(x, i)\n#define NEUTRAL FIRST\n#define COMBINE %s"
  local combine = (element.kind == "float" and "f" or "") .. which
  return run(text:format(types.declare("T", element), combine), element.value, buffer)
end

---@param who string
---@param greatest 0|1
---@param buffer cl.Buffer
---@return integer
local function position(who, greatest, buffer)
  local element = not_empty(who, buffer, "scalars")
  local kind = FLOAT_BITS[element.value] or ("#define " .. element.kind:upper())
  local text = "%s%s\n#define GREATEST %d\n#include <clhost/array/position.h>"
  return run(text:format(types.declare("T", element), kind, greatest), "long2", buffer)[1]
end

--- The sum, lane by lane for vectors. Integers add up in 64 bits.
---@param buffer cl.Buffer
---@param ... nil
---@return any
function M.sum(buffer, ...)
  expect.no_more("array.sum", 1, ...)
  return add_up(types.inside("array.sum", "its input", buffer, "numbers"), "WIDE(x, i)", buffer)
end

--- The mean as a float, lane by lane for vectors.
---@param buffer cl.Buffer
---@param ... nil
---@return any
function M.mean(buffer, ...)
  expect.no_more("array.mean", 1, ...)
  local element = not_empty("array.mean", buffer, "numbers")
  local function divide(total)
    return (element.kind == "unsigned" and total < 0 and total + 2.0 ^ 64 or total) / #buffer
  end
  local total = M.sum(buffer)
  if element.lanes == 1 then
    return divide(total)
  end
  for lane = 1, element.lanes do
    total[lane] = divide(total[lane])
  end
  return total
end

--- The sum of the products of two buffers of one type, over every lane.
---@param x cl.Buffer
---@param y cl.Buffer
---@param ... nil
---@return number
function M.dot(x, y, ...)
  expect.no_more("array.dot", 2, ...)
  local element = types.inside("array.dot", "its first input", x, "numbers")
  if types.inside("array.dot", "its second input", y, "numbers") ~= element or #x ~= #y then
    expect.fail("array.dot needs buffers of one type and length, not %s and %s", x, y)
  end
  local lanes, total = add_up(element, "WIDE(x, i) * WIDE(y, i)", x, y), 0
  for _, lane in ipairs(element.lanes == 1 and { lanes } or lanes) do
    total = total + lane
  end
  return total
end

--- The least element, lane by lane for vectors. NaNs count only if there is nothing else.
---@param buffer cl.Buffer
---@param ... nil
---@return any
function M.min(buffer, ...)
  expect.no_more("array.min", 1, ...)
  return extreme("min", buffer)
end

--- The greatest element, lane by lane for vectors. NaNs count only if there is nothing else.
---@param buffer cl.Buffer
---@param ... nil
---@return any
function M.max(buffer, ...)
  expect.no_more("array.max", 1, ...)
  return extreme("max", buffer)
end

--- The index, from 0, of the first least element.
---@param buffer cl.Buffer
---@param ... nil
---@return integer
function M.argmin(buffer, ...)
  expect.no_more("array.argmin", 1, ...)
  return position("array.argmin", 0, buffer)
end

--- The index, from 0, of the first greatest element.
---@param buffer cl.Buffer
---@param ... nil
---@return integer
function M.argmax(buffer, ...)
  expect.no_more("array.argmax", 1, ...)
  return position("array.argmax", 1, buffer)
end

return M

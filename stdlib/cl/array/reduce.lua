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

--- A program that reduces.
---@param key string stands for the text
---@param write fun(): string defines what reduce.cl needs
---@return cl.private.Tiled
local function build(key, write)
  return target.tiled("reduce " .. key, function(group)
    local each = group == 1 and 4096 or 64
    return { file = "array/reduce.cl", text = write() .. "\n#define TILE " .. each * group, run = each }
  end)
end

--- Reduces `count` elements to one accumulator, and reads it.
---@param tiled cl.private.Tiled
---@param accumulator cl.TypeName
---@param kernel cl.Kernel
---@param count integer
---@param ... cl.Buffer what the kernel reads
---@return any
local function fold(tiled, accumulator, kernel, count, ...)
  local tiles = target.tiles(count, tiled.tile)
  local totals <close> = target.scratch(accumulator, tiles)
  kernel(tiles * tiled.group, totals, count, ...)
  return tiles == 1 and totals:get(0) or fold(tiled, accumulator, tiled.program.merge, tiles, totals)
end

---@param text string defines what reduce.cl needs
---@param accumulator cl.TypeName
---@param x cl.Buffer not empty
---@return any
local function run(text, accumulator, x)
  local tiled = build(text, function()
    return text
  end)
  return fold(tiled, accumulator, tiled.program.reduce, #x, x, x)
end

---@param element cl.private.Element
---@param term string
---@param x cl.Buffer
---@param y? cl.Buffer
---@return any
local function add_up(element, term, x, y)
  local count = #x
  local wide = element.kind == "float" and element.value
    or (element.kind == "signed" and "long" or "ulong") .. element.suffix
  if count == 0 then
    local zero <close> = cl.buffer(wide, 1)
    return zero:get(0)
  end
  local tiled = build(element.name .. term, function()
    local text = "%s#define A %s\n#define WIDE(p, i) convert_%s(T_LOAD(p, i))\n#define FETCH(i) (%s)\n"
      .. "#define NEUTRAL (A)(0)\n#define COMBINE(a, b) ((a) + (b))"
    return text:format(types.declare("T", element), wide, wide, term)
  end)
  return fold(tiled, wide, tiled.program.reduce, count, x, y or x)
end

--- As `add_up`, but always a list, of one for scalars.
---@param element cl.private.Element
---@param term string
---@param x cl.Buffer
---@param y? cl.Buffer
---@return number[]
local function add_up_lanes(element, term, x, y)
  local total = add_up(element, term, x, y)
  return element.lanes == 1 and { total } or total
end

---@param element cl.private.Element
---@param buffer cl.Buffer
---@return number[] means one for each lane
local function float_means(element, buffer)
  local means, shrunk = add_up_lanes(element, "WIDE(x, i)", buffer), nil
  for lane, total in ipairs(means) do
    if total - total ~= 0 then
      -- The sum is infinite or NaN. If that is only because it overflowed, a sum of smaller terms will not be.
      shrunk = shrunk or add_up_lanes(element, "WIDE(x, i) * 0x1p-40f", buffer)
      means[lane] = shrunk[lane] / #buffer * 2.0 ^ 40
    else
      means[lane] = total / #buffer
    end
  end
  return means
end

---@param bits integer
---@return number value of the ulong with these bits
local function unsigned_value(bits)
  return bits < 0 and bits + 2.0 ^ 64 or bits
end

---@param element cl.private.Element
---@param buffer cl.Buffer
---@return number[] means one for each lane
local function integer_means(element, buffer)
  local means, half = add_up_lanes(element, "WIDE(x, i)", buffer), 4 * element.width
  -- A sum that may have wrapped is still right in its lowest 64 bits. The sum of the elements' upper halves does not
  -- wrap, and tells how many times it did.
  local may_wrap = element.width == 8 or #buffer >= 1 << 64 - 8 * element.width
  local uppers = may_wrap and add_up_lanes(element, "WIDE(x, i) >> " .. half, buffer)
  for lane, wrapped in ipairs(means) do
    local total = element.kind == "unsigned" and unsigned_value(wrapped) or wrapped
    if uppers then
      local upper = element.kind == "unsigned" and unsigned_value(uppers[lane]) or uppers[lane]
      local estimate = upper * 2.0 ^ half + unsigned_value(wrapped - (uppers[lane] << half))
      total = wrapped + math.floor((estimate - wrapped) / 2.0 ^ 64 + 0.5) * 2.0 ^ 64
    end
    means[lane] = total / #buffer
  end
  return means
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

--- The mean as a float, lane by lane for vectors. It is right even where `sum` would wrap or overflow.
---@param buffer cl.Buffer
---@param ... nil
---@return any
function M.mean(buffer, ...)
  expect.no_more("array.mean", 1, ...)
  local element = not_empty("array.mean", buffer, "numbers")
  local means = element.kind == "float" and float_means(element, buffer) or integer_means(element, buffer)
  return element.lanes == 1 and means[1] or means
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
  local total = 0
  for _, lane in ipairs(add_up_lanes(element, "WIDE(x, i) * WIDE(y, i)", x, y)) do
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

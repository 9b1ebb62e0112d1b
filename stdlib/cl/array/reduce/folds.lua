-- The built-in reductions, as the C that their kernels need. None depends on the order of its values, but for rounding.
local M = {}

---@class cl.private.Fold
---@field text string Defines the accumulator A, FETCH(i), NEUTRAL and COMBINE(a, b), in terms of T and VALUE(i).
---@field accumulator string
---@field name string Stands for the text, and is short enough for Lua to look up without reading it.

local FLOAT_BITS = {
  float = "#define BITS as_int",
  double = "#define BITS as_long",
}

---@type table<string, cl.private.Fold>
local sums = {}

--- A sum in any type.
---@param accumulator string
---@param operation? string is applied to each term, once that is `WIDE`, as in `" * WIDE(OTHER(i))"`
---@return cl.private.Fold
function M.sum_as(accumulator, operation)
  local key = operation and accumulator .. operation or accumulator
  if not sums[key] then
    local text = "#define A %s\n#define WIDE convert_%s\n#define FETCH(i) (WIDE(VALUE(i))%s)\n"
      .. "#define NEUTRAL (A)(0)\n#define COMBINE(a, b) ((a) + (b))\n"
    text = text:format(accumulator, accumulator, operation or "")
    sums[key] = { text = text, accumulator = accumulator, name = "+" .. key }
  end
  return sums[key]
end

--- A sum in the usual type: floats in their own, and integers in 64 bits.
---@param element cl.private.Element
---@param operation? string as for `sum_as`
---@return cl.private.Fold
function M.sum(element, operation)
  local wide = element.kind == "float" and element.value
    or (element.kind == "signed" and "long" or "ulong") .. element.suffix
  return M.sum_as(wide --[[@as string]], operation)
end

---@param element cl.private.Element
---@param which "min"|"max"
---@return cl.private.Fold
function M.extreme(element, which)
  -- Any element serves as the neutral one, since meeting it twice changes nothing.
  local text = "#define A T\n#define FETCH(i) VALUE(i)\n#define NEUTRAL FIRST\n#define COMBINE "
  return {
    text = text .. (element.kind == "float" and "f" or "") .. which .. "\n",
    accumulator = element.value --[[@as string]],
    name = which,
  }
end

--- The first lane of its accumulator is the flat index of the first least, or greatest, value.
---@param element cl.private.Element
---@param which "min"|"max"
---@return cl.private.Fold
function M.position(element, which)
  local kind = FLOAT_BITS[element.value] or ("#define " .. element.kind:upper())
  local text = "%s\n#define GREATEST %d\n#include <clhost/array/position.h>\n"
  return { text = text:format(kind, which == "max" and 1 or 0), accumulator = "long2", name = "arg" .. which }
end

return M

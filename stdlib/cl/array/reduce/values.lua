-- What a reduction reads: a buffer, or an expression that is evaluated on the way.
local expect = require "cl.private.expect"
local expression = require "cl.array.expression"
local facts = require "cl.private.facts"
local recent = require "cl.array.expression.recent"
local source = require "cl.array.expression.source"
local types = require "cl.private.types"
local M = {}

---@class cl.private.Values
---@field element cl.private.Element
---@field shape integer[]
---@field count integer
---@field key string Stands for what `write` gives.
---@field write fun(): string, string? The C that defines T, PARAMETERS and VALUE(i); and the options to build it with.
---@field arguments any[] For PARAMETERS.

--- The elements of a buffer. Those of a second, of the same type and length, are `OTHER(i)`.
---@param element cl.private.Element
---@param buffer cl.Buffer
---@param other? cl.Buffer
---@return cl.private.Values
function M.of_buffer(element, buffer, other)
  local known = facts.of(buffer) --[[@as cl.private.Facts]]
  return {
    element = element,
    shape = known.shape,
    count = known.count,
    key = element.name,
    arguments = { buffer, other or buffer },
    write = function()
      return types.declare("T", element)
        .. "#define PARAMETERS , global const void *x, global const void *y\n"
        .. "#define VALUE(i) T_LOAD(x, i)\n#define OTHER(i) T_LOAD(y, i)\n"
    end,
  }
end

---@param use cl.private.Use
---@param text string
---@param operands any
---@param options any
---@param needs "numbers"|"scalars"
---@return cl.private.Values
function M.of_expression(use, text, operands, options, needs)
  local formula = recent.find(use.who, text, operands, options)
  if not formula then
    formula = expression.prepare(use, text, operands, options)
    if formula.element.struct or (needs == "scalars" and formula.element.lanes > 1) then
      expect.fail("%s takes an expression that gives %s, not a %s", use.who, needs, formula.element.name)
    end
    recent.remember(use.who, text, operands, options, formula)
  end
  return {
    element = formula.element,
    shape = formula.shape,
    count = formula.count,
    key = formula.key,
    arguments = expression.arguments(formula, operands),
    write = function()
      local written, flags = source.write(formula)
      return written .. "#define T MAP_RESULT\n", flags
    end,
  }
end

return M

-- The built-in reductions. Each takes a buffer or an expression, and gives a Lua value, or with `axis` a buffer.
local expect = require "cl.private.expect"
local folds = require "cl.array.reduce.folds"
local lines = require "cl.array.reduce.lines"
local shapes = require "cl.private.shapes"
local types = require "cl.private.types"
local values_of = require "cl.array.reduce.values"
local whole = require "cl.array.reduce.whole"
local M = {}

---@class cl.AxisOptions
---@field axis cl.Axis Reduce each line along it, to a buffer whose side there is 1.
---@field into? cl.Buffer

---@class cl.CountOptions: cl.ExpressionOptions
---@field axis? cl.Axis Reduce each line along it, to a buffer whose side there is 1.
---@field into? cl.Buffer With `axis`.
---@field shape? cl.Shape To which the operands stretch.

---@class cl.ReduceOptions: cl.CountOptions
---@field type? cl.TypeName What each value converts to first; by default the expression's own type.

local AXIS_OPTIONS = { "axis", "into" }
local COUNT_OPTIONS = { "axis", "into", "shape", "edge", "code", "operand_types" }
local REDUCE_OPTIONS = { "type", table.unpack(COUNT_OPTIONS) }

---@type table<string, cl.private.Use>
local USES = { count = { who = "array.count", options = COUNT_OPTIONS, gives = "truth" } }
for _, name in ipairs { "sum", "mean", "min", "max", "argmin", "argmax" } do
  USES[name] = { who = "array." .. name, options = REDUCE_OPTIONS, gives = "numbers" }
end

--- What follows a buffer. Scripts have passed all sorts there, so whatever has no axis is ignored with a warning.
---@param who string
---@param options any
---@param ... any
---@return cl.AxisOptions?
local function axis_options(who, options, ...)
  expect.no_more(who, 2, ...)
  if options == nil then
    return nil
  elseif type(options) ~= "table" or options[1] ~= nil then
    expect.no_more(who, 1, options)
  elseif options.axis ~= nil then
    return expect.options(who, options, AXIS_OPTIONS)
  elseif next(options) ~= nil then
    local complaint = expect.unknown_option(options, AXIS_OPTIONS) or "use for into"
    expect.warn(who .. " ignores argument 2", "it has no " .. complaint, "without an axis it reduces the whole buffer")
  end
end

--- Takes either a buffer and options, or an expression, its operands and options.
---@param use cl.private.Use
---@param needs "numbers"|"scalars"
---@param input any
---@param ... any
---@return string who
---@return cl.private.Values values
---@return cl.AxisOptions? along nil for all the values at once
local function read(use, needs, input, ...)
  local who = use.who
  if type(input) ~= "string" then
    local along, element = axis_options(who, ...), types.inside(who, "its input", input, needs)
    if use.gives == "truth" then
      return who, values_of.of_expression(use, "x != 0", { x = input }, nil, needs), along
    end
    return who, values_of.of_buffer(element, input), along
  end
  local operands, options = ...
  expect.no_more(who, 3, select(3, ...))
  local values = values_of.of_expression(use, input, operands, options, needs)
  if options and options.axis == nil and options.into ~= nil then
    expect.fail("%s takes into only with an axis; without one it gives a Lua value", who)
  end
  return who, values, options and options.axis ~= nil and options or nil
end

--- Raises if a result would have to be made of no values.
---@param who string
---@param values cl.private.Values
---@param along? cl.AxisOptions
local function needs_some(who, values, along)
  if values.count > 0 then
    return
  elseif not along then
    expect.fail("%s has no answer for an empty buffer", who)
  elseif shapes.lines(values.shape, shapes.axis(who, along.axis, values.shape)).count > 0 then
    expect.fail(
      "%s has no answer along %s in the shape %s, where it is empty",
      who,
      along.axis,
      shapes.show(values.shape)
    )
  end
end

--- The type of a coordinate or a count along an axis.
---@param who string
---@param values cl.private.Values
---@param along cl.AxisOptions
---@return string
local function counting_type(who, values, along)
  return values.shape[shapes.axis(who, along.axis, values.shape)] < 1 << 31 and "int" or "long"
end

---@param who string
---@param values cl.private.Values
---@param along? cl.AxisOptions
---@return any
local function sum(who, values, along)
  local fold = folds.sum(values.element)
  if along then
    return lines.fold(who, values, along, fold, { type = fold.accumulator, method = "AS_IT_IS" })
  end
  return whole.fold(values, fold)
end

---@param who string
---@param values cl.private.Values
---@param along? cl.AxisOptions
---@return any
local function count(who, values, along)
  if along then
    local name = counting_type(who, values, along)
    return lines.fold(who, values, along, folds.sum_as(name), { type = name, method = "AS_IT_IS" })
  end
  return whole.fold(values, folds.sum(values.element))
end

---@param who string
---@param values cl.private.Values
---@param along? cl.AxisOptions
---@return any
local function mean(who, values, along)
  needs_some(who, values, along)
  if not along then
    return whole.mean(values)
  end
  local element = values.element
  local real = (element.scalar == "double" and "double" or "float") .. element.suffix
  -- A sum of longs could wrap.
  local fold = element.width == 8 and folds.sum_as(real) or folds.sum(element)
  return lines.fold(who, values, along, fold, { type = real, method = "DIVIDED" })
end

---@param which "min"|"max"
---@param who string
---@param values cl.private.Values
---@param along? cl.AxisOptions
---@return any
local function extreme(which, who, values, along)
  needs_some(who, values, along)
  local fold = folds.extreme(values.element, which)
  if along then
    return lines.fold(who, values, along, fold, { type = values.element.name, method = "AS_IT_IS" })
  end
  return whole.fold(values, fold)
end

---@param which "min"|"max"
---@param who string
---@param values cl.private.Values
---@param along? cl.AxisOptions
---@return any
local function position(which, who, values, along)
  needs_some(who, values, along)
  local fold = folds.position(values.element, which)
  if along then
    return lines.fold(who, values, along, fold, { type = counting_type(who, values, along), method = "AS_COORDINATE" })
  end
  return whole.fold(values, fold)[1]
end

--- The sum, lane by lane for vectors. Integers add up in 64 bits.
---@param text string an expression, as for `map`
---@param operands cl.Operands
---@param options? cl.ReduceOptions
---@param ... nil
---@return any
---@overload fun(buffer: cl.Buffer, options?: cl.AxisOptions): any
function M.sum(text, operands, options, ...)
  return sum(read(USES.sum, "numbers", text, operands, options, ...))
end

--- The mean as a float, lane by lane for vectors.
---@param text string an expression, as for `map`
---@param operands cl.Operands
---@param options? cl.ReduceOptions
---@param ... nil
---@return any
---@overload fun(buffer: cl.Buffer, options?: cl.AxisOptions): any
function M.mean(text, operands, options, ...)
  return mean(read(USES.mean, "numbers", text, operands, options, ...))
end

--- The least element, lane by lane for vectors. NaNs count only if there is nothing else.
---@param text string an expression, as for `map`
---@param operands cl.Operands
---@param options? cl.ReduceOptions
---@param ... nil
---@return any
---@overload fun(buffer: cl.Buffer, options?: cl.AxisOptions): any
function M.min(text, operands, options, ...)
  return extreme("min", read(USES.min, "numbers", text, operands, options, ...))
end

--- The greatest element, lane by lane for vectors. NaNs count only if there is nothing else.
---@param text string an expression, as for `map`
---@param operands cl.Operands
---@param options? cl.ReduceOptions
---@param ... nil
---@return any
---@overload fun(buffer: cl.Buffer, options?: cl.AxisOptions): any
function M.max(text, operands, options, ...)
  return extreme("max", read(USES.max, "numbers", text, operands, options, ...))
end

--- The index, from 0, of the first least element. With `axis`, its coordinate along that.
---@param text string an expression, as for `map`
---@param operands cl.Operands
---@param options? cl.ReduceOptions
---@param ... nil
---@return any
---@overload fun(buffer: cl.Buffer, options?: cl.AxisOptions): any
function M.argmin(text, operands, options, ...)
  return position("min", read(USES.argmin, "scalars", text, operands, options, ...))
end

--- The index, from 0, of the first greatest element. With `axis`, its coordinate along that.
---@param text string an expression, as for `map`
---@param operands cl.Operands
---@param options? cl.ReduceOptions
---@param ... nil
---@return any
---@overload fun(buffer: cl.Buffer, options?: cl.AxisOptions): any
function M.argmax(text, operands, options, ...)
  return position("max", read(USES.argmax, "scalars", text, operands, options, ...))
end

--- How many elements an expression holds for, or how many of a buffer are not zero.
---@param text string an expression, as for `map`
---@param operands cl.Operands
---@param options? cl.CountOptions
---@param ... nil
---@return any
---@overload fun(buffer: cl.Buffer, options?: cl.AxisOptions): any
function M.count(text, operands, options, ...)
  return count(read(USES.count, "scalars", text, operands, options, ...))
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
  for _, lane in ipairs(whole.add_up_lanes(values_of.of_buffer(element, x, y), " * WIDE(OTHER(i))")) do
    total = total + lane
  end
  return total
end

return M

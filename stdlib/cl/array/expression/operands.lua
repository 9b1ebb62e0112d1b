-- The operands of an expression: their names, their types, and the type that holds them all.
local exact = require "cl.private.exact"
local expect = require "cl.private.expect"
local facts = require "cl.private.facts"
local types = require "cl.private.types"
local M = {}

local VECTOR_LANES = { [2] = true, [3] = true, [4] = true, [8] = true, [16] = true }
local SEARCHED = { clhost_grid = true, clhost_bvh = true }

---@class cl.private.Operand
---@field name string
---@field element? cl.private.Element Of a buffer of elements.
---@field shape? integer[] Of a buffer of elements.
---@field searched? string The struct of a grid or a hierarchy, which the expression gets a pointer to.
---@field constant? string The type of a number or a list.
---@field needs_zero? boolean It is empty, so a buffer of one zero stands in for it wherever it is read.
---@field is_stencil? boolean It is as wide as the result, and is indexed only a few elements to either side.
---@field is_stretched? boolean It is broadcast, so its index is not the result's.

--- The type that holds both: floats over integers, then the wider, then unsigned, with the more lanes.
---@param a cl.private.Element?
---@param b cl.private.Element
---@return cl.private.Element
local function promote(a, b)
  if not a or a == b or a.struct or b.struct then
    return a and a.struct and a or b
  end
  local function rank(element)
    return (element.kind == "float" and 100 or 0) + 2 * element.width + (element.kind == "unsigned" and 1 or 0)
  end
  return types.of((rank(b) > rank(a) and b or a).scalar .. (b.lanes > a.lanes and b or a).suffix)
end

--- The scalar type that keeps all the numbers of a list as they are.
---@param numbers any[]
---@return string
local function lossless_type(numbers)
  local name = "int"
  for _, number in ipairs(numbers) do
    if type(number) == "number" and not math.tointeger(number) then
      return "double"
    elseif type(number) == "number" and (number < -(1 << 31) or number >= 1 << 31) then
      name = "long"
    end
  end
  return name
end

---@param who string
---@param name string
---@param value any
---@param real string the type of a Lua float
---@return string
local function constant_type(who, name, value, real)
  if math.type(value) == "integer" then
    return (value >= -(1 << 31) and value < 1 << 31) and "int" or "long"
  elseif type(value) == "table" and VECTOR_LANES[#value] then
    return real .. #value
  elseif type(value) ~= "number" and type(value) ~= "boolean" then
    expect.fail("%s takes a buffer, number, boolean or vector as '%s', not %s", who, name, expect.show(value))
  end
  return type(value) == "boolean" and "int" or real
end

--- Warns if a constant that is passed as floats or doubles has a whole number that they cannot hold.
---@param who string
---@param name string
---@param value any a number or a list
---@param real string "float" or "double"
---@param result cl.private.Element
local function warn_of_rounding(who, name, value, real, result)
  local is_list = type(value) == "table"
  for lane = 1, is_list and #value or 1 do
    local number = is_list and value[lane] or value
    local whole = type(number) == "number" and (number > 1 << 24 or number < -(1 << 24)) and math.tointeger(number)
    local rounded = whole and (real == "float" and exact.as_float(whole) or whole + 0.0)
    -- A Lua float such as 1e12 or 6.02214076e23 is a magnitude, whose last digits matter only to an integer result.
    local is_magnitude = rounded ~= whole
      and math.type(number) == "float"
      and result.kind == "float"
      and (math.abs(number) > 2 ^ 53 or tonumber(("%.7g"):format(number)) == number)
    if rounded ~= whole and not is_magnitude then
      local suffix = is_list and #value or ""
      local advice = 'to keep it, give the option operand_types = { %s = "%s%s" }, or "%s%s" to accept the loss'
      expect.warn(
        ("%s passes '%s' as a %s%s, which rounds it"):format(who, name, real, suffix),
        ("%d becomes %.0f"):format(whole, rounded),
        advice:format(name, lossless_type(is_list and value or { value }), suffix, real, suffix)
      )
      return
    end
  end
end

--- Checks the option `operand_types`.
---@param who string
---@param given any
---@param operands table
---@return table<string, cl.private.Element>
local function chosen_types(who, given, operands)
  if type(given) ~= "table" then
    expect.fail("%s takes a table of types by name as operand_types, not %s", who, expect.show(given))
  end
  local chosen = {}
  for name, type_name in pairs(given) do
    if operands[name] == nil or expect.is_buffer(operands[name]) then
      expect.fail("%s has no number or list called %s to give a type to", who, expect.show(name))
    end
    chosen[name] = type(type_name) == "string" and types.of(type_name) or nil
    if not chosen[name] or chosen[name].struct or chosen[name].scalar == "half" then
      local message = "%s takes a scalar or vector type, other than half, for '%s', not %s"
      expect.fail(message, who, name, expect.show(type_name))
    end
  end
  return chosen
end

---@param who string
---@param operands any
---@return string[] names sorted, so that the same call makes the same source
local function names_of(who, operands)
  if type(operands) ~= "table" then
    expect.fail("%s takes a table of operands by name, not %s", who, expect.show(operands))
  end
  local names = {}
  for name in pairs(operands) do
    if type(name) ~= "string" or not name:find "^[%a_][%w_]*$" or name == "i" then
      expect.fail("%s cannot call an operand %s: it needs a C name, and 'i' is the index", who, expect.show(name))
    end
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

--- Describes each operand, but for the types of the constants that have not been given one.
---@param who string
---@param given any
---@param operand_types any
---@return cl.private.Operand[] operands in the order of their names
function M.describe(who, given, operand_types)
  local operands = {}
  local names, chosen = names_of(who, given), operand_types == nil and {} or chosen_types(who, operand_types, given)
  for k, name in ipairs(names) do
    local buffer = expect.is_buffer(given[name]) and facts.of(given[name])
    local element = buffer and types.of(buffer.type)
    if not buffer then
      operands[k] = { name = name, constant = chosen[name] and chosen[name].name }
    elseif element and SEARCHED[element.name] then
      operands[k] = { name = name, searched = element.name }
    else
      operands[k] = { name = name, element = element, shape = buffer.shape }
    end
  end
  return operands
end

--- The type that holds the buffers, and is fractional if a number among the operands is. Nil if there are no buffers.
---@param operands cl.private.Operand[]
---@param given table
---@return cl.private.Element?
function M.common_type(operands, given)
  local common, fractional = nil, nil
  for _, operand in ipairs(operands) do
    if operand.element then
      common = promote(common, operand.element)
    elseif operand.constant then
      -- Lists take no part in the result's type, whether their own is chosen or not.
      local chosen = types.of(operand.constant)
      fractional = chosen.kind == "float" and chosen.lanes == 1 and promote(fractional, chosen) or fractional
    elseif math.type(given[operand.name]) == "float" then
      fractional = fractional or types.of "float"
    end
  end
  return common and fractional and promote(common, fractional) or common
end

--- Gives the remaining constants their types. Lua's floats are doubles if the result or the buffers are.
---@param who string
---@param operands cl.private.Operand[]
---@param given table
---@param result? cl.private.Element if it is known yet
function M.type_constants(who, operands, given, result)
  local common = nil
  for _, operand in ipairs(operands) do
    common = operand.element and promote(common, operand.element) or common
  end
  local real = ((result and result.scalar == "double") or (common and common.scalar == "double")) and "double"
    or "float"
  for _, operand in ipairs(operands) do
    if not (operand.element or operand.searched or operand.constant) then
      local value = given[operand.name]
      operand.constant = constant_type(who, operand.name, value, real)
      if operand.constant ~= "int" and operand.constant ~= "long" then
        warn_of_rounding(who, operand.name, value, real, result or types.of(real))
      end
    end
  end
end

return M

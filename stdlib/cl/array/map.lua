-- One fused kernel for an expression over buffers and constants.
local again = require "cl.array.map_again"
local exact = require "cl.private.exact"
local expect = require "cl.private.expect"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local VECTOR_LANES = { [2] = true, [3] = true, [4] = true, [8] = true, [16] = true }
local NONE_CHOSEN = {}

-- Each of these types holds every whole number up to this one.
local WHOLE_UP_TO = { half = 1 << 11, float = 1 << 24 }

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

---@param name string
---@param value any
---@param real string the type of a Lua float
---@return string
local function constant_type(name, value, real)
  if math.type(value) == "integer" then
    return (value >= -(1 << 31) and value < 1 << 31) and "int" or "long"
  elseif type(value) == "table" and VECTOR_LANES[#value] then
    return real .. #value
  elseif type(value) ~= "number" and type(value) ~= "boolean" then
    expect.fail("array.map takes a buffer, number, boolean or vector as '%s', not %s", name, expect.show(value))
  end
  return type(value) == "boolean" and "int" or real
end

--- Warns if a constant that is passed as floats or doubles has a whole number that they cannot hold.
---@param name string
---@param value any a number or a list
---@param real string "float" or "double"
---@param result cl.private.Element
local function warn_of_rounding(name, value, real, result)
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
        ("array.map passes '%s' as a %s%s, which rounds it"):format(name, real, suffix),
        ("%d becomes %.0f"):format(whole, rounded),
        advice:format(name, lossless_type(is_list and value or { value }), suffix, real, suffix)
      )
      return
    end
  end
end

--- Checks the option `operand_types`.
---@param given any
---@param operands table
---@return table<string, cl.private.Element>
local function chosen_types(given, operands)
  if type(given) ~= "table" then
    expect.fail("array.map takes a table of types by name as operand_types, not %s", expect.show(given))
  end
  local chosen = {}
  for name, type_name in pairs(given) do
    if operands[name] == nil or expect.is_buffer(operands[name]) then
      expect.fail("array.map has no number or list called %s to give a type to", expect.show(name))
    end
    chosen[name] = type(type_name) == "string" and types.of(type_name) or nil
    if not chosen[name] or chosen[name].struct or chosen[name].scalar == "half" then
      local message = "array.map takes a scalar or vector type, other than half, for '%s', not %s"
      expect.fail(message, name, expect.show(type_name))
    end
  end
  return chosen
end

---@param operands any
---@return string[] names sorted, so that the same call makes the same source
local function names_of(operands)
  if type(operands) ~= "table" then
    expect.fail("array.map takes a table of operands by name, not %s", expect.show(operands))
  end
  local names = {}
  for name in pairs(operands) do
    if type(name) ~= "string" or not name:find "^[%a_][%w_]*$" or name == "i" then
      expect.fail("array.map cannot call an operand %s: it needs a C name, and 'i' is the index", expect.show(name))
    end
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

---@param element cl.private.Element
---@return string
local function key_of(element)
  return element.struct and types.declare("T", element) or element.name
end

---@param expression string
---@param result cl.private.Element
---@param names string[]
---@param elements table<string, cl.private.Element> of the operands that are buffers
---@param constants table<string, string> the types of the others
---@return string
local function write_source(expression, result, names, elements, constants)
  local text, formals, parameters, actuals = { types.declare("MAP_RESULT", result) }, {}, {}, {}
  local rooms, loads = {}, {}
  for k, name in ipairs(names) do
    local alias = constants[name] or ("MAP_OPERAND" .. k)
    text[#text + 1] = elements[name] and types.declare(alias, elements[name]) or nil
    formals[k] = (", %s %s"):format(alias, name)
    parameters[k] = (", %s operand%d"):format(constants[name] or "global const void *", k)
    actuals[k] = (constants[name] and ", operand%d" or ", loaded%d[k]"):format(k)
    rooms[k] = elements[name] and ("%s loaded%d[n];"):format(alias, k) or ""
    loads[k] = elements[name] and ("loaded%d[k] = %s_LOAD(operand%d, i);"):format(k, alias, k) or ""
  end
  text[#text + 1] = types.wrap(("MAP_RESULT map_one(long i%s)"):format(table.concat(formals)), expression)
  text[#text + 1] = ("#define PARAMETERS %s\n"):format(table.concat(parameters))
  text[#text + 1] = ("#define MAP_ROOM(n) %s\n#define MAP_LOAD(k, i) %s\n"):format(
    table.concat(rooms),
    table.concat(loads)
  )
  text[#text + 1] = ("#define EVALUATE(k, i) map_one(i%s)"):format(table.concat(actuals))
  return table.concat(text)
end

--- Evaluates an OpenCL C expression for each element, in one launch. `i` is the index. `operand_types` gives numbers
--- and lists other types than their usual ones, as in `{ v = "int2" }`.
---@param expression string such as `"x * a + y"`
---@param operands table<string, cl.Buffer|number|boolean|number[]>
---@param options? { type?: cl.TypeName, operand_types?: table<string, string>, into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.map(expression, operands, options, ...)
  expect.no_more("array.map", 3, ...)
  local repeated = again.attempt(expression, operands, options)
  if repeated then
    return repeated
  end
  expect.expression("array.map", expression)
  options = expect.options("array.map", options, { "type", "into", "operand_types" })
  local names, elements, first, common, fractional = names_of(operands), {}, nil, nil, nil
  local chosen = options.operand_types == nil and NONE_CHOSEN or chosen_types(options.operand_types, operands)
  for _, name in ipairs(names) do
    local value = operands[name]
    if expect.is_buffer(value) then
      ---@cast value cl.Buffer
      first, elements[name] = first or value, types.of(value.type)
      common = promote(common, elements[name])
      if #value ~= #first then
        expect.fail("array.map needs buffers of one length, but '%s' has %d elements, not %d", name, #value, #first)
      end
    elseif chosen[name] then
      -- Lists take no part in the result's type, whether their own is chosen or not.
      if chosen[name].kind == "float" and chosen[name].lanes == 1 then
        fractional = promote(fractional, chosen[name])
      end
    elseif math.type(value) == "float" then
      fractional = fractional or types.of "float"
    end
  end
  if options.into ~= nil or not first then
    expect.buffer("array.map", first and "into" or "an operand or as into", options.into)
  end
  local named = options.type or (options.into and options.into.type)
  local element = named and types.of(named) or (fractional and promote(common, fractional) or common)
  ---@cast element cl.private.Element
  local real = (element.scalar == "double" or (common and common.scalar == "double")) and "double" or "float"
  local result = expect.result("array.map", options.into, element.struct or element.name, (first or options.into).shape)

  -- Writing the source takes far longer than a launch, so a short key stands for it.
  local key, arguments, constants = { expression, key_of(element) }, {}, {}
  for k, name in ipairs(names) do
    arguments[k] = operands[name]
    if chosen[name] then
      constants[name] = chosen[name].name
    elseif not elements[name] then
      constants[name] = constant_type(name, arguments[k], real)
      if constants[name] ~= "int" and constants[name] ~= "long" then
        warn_of_rounding(name, arguments[k], real, element)
      end
    end
    key[k + 2] = name .. (constants[name] and "=" .. constants[name] or ("@" .. key_of(elements[name])))
  end
  local tiled = target.tiled(table.concat(key, "\0"), function(group)
    local largest = 0
    for _, operand in pairs(elements) do
      largest = math.max(largest, operand.size)
    end
    local items = group == 1 and 1024 or (largest <= 16 and element.size <= 8 and 4 or 1)
    local text = write_source(expression, element, names, elements, constants) .. "\n#define ITEMS " .. items
    return { file = "array/map.cl", text = text, options = types.literals(text), run = items }
  end)
  local count = #result
  tiled.program.map(target.tiles(count, tiled.tile) * tiled.group, result, count, table.unpack(arguments))
  if options.operand_types == nil and not element.struct then
    again.remember(expression, operands, { names = names, asked = named, result = element.name, tiled = tiled })
  end
  return result
end

--- The numbers from 0 up to `count - 1`, as ints unless they need longs.
---@param count cl.Shape
---@param options? { type?: cl.TypeName, into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.range(count, options, ...)
  expect.no_more("array.range", 2, ...)
  options = expect.options("array.range", options, { "type", "into" })
  local shape, length = expect.shape("array.range", count)
  local reused = expect.is_buffer(options.into) and options.into.type
  local name = options.type or reused or (length > 1 << 31 and "long" or "int")
  local result = expect.result("array.range", options.into, name, shape)
  local element = types.inside("array.range", "its result", result, "scalars")
  if element.kind ~= "float" and element.width < 8 then
    local limit = 1 << (8 * element.width - (element.kind == "signed" and 1 or 0))
    expect.integer("array.range", "a count of " .. element.name, length, 0, limit)
  elseif length - 1 > (WHOLE_UP_TO[element.name] or length) then
    local problem = ("array.range rounds the numbers past %d to fit a %s"):format(
      WHOLE_UP_TO[element.name],
      element.name
    )
    local advice = 'use an integer type, or array.map("i", {}, { into = ... }) to accept the loss'
    expect.warn(problem, ("it counts to %d"):format(length - 1), advice)
  end
  return M.map("i", {}, { into = result })
end

return M

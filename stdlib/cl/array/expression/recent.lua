-- A short cut for a call that is like a recent one with its expression, as nearly all in a loop are.
-- It takes only what is sure to need no error or warning, and leaves the rest to `expression.prepare`.
local facts = require "cl.private.facts"
local target = require "cl.private.target"
local M = {}

-- For each expression. A pyramid of pictures has about this many shapes.
local MOST_CALLS = 12
local NO_OPTIONS = {}
local known = facts.known

-- The kinds of number that are passed as they are. A list's kind is its length, negated.
local SMALL_INTEGER, SMALL_FLOAT = 1, 2

---@class cl.private.Kinds What a table of operands or options held.
---@field count integer
---@field by_name table<string, string|integer>

---@class cl.private.Call
---@field who string
---@field operands cl.private.Kinds
---@field options cl.private.Kinds
---@field formula cl.private.Formula
---@field leader? { name: string, sides: string } One of its buffers, if the formula would serve for any other shape.
---@field other_sides? string The last such shape that it has served for.

---@return table<string, cl.private.Call[]> calls by their expressions, the latest first
local function no_calls()
  return {}
end

---@param value any
---@return integer?
local function number_kind(value)
  local number = math.type(value)
  if number and value >= -(1 << 24) and value <= 1 << 24 then
    return number == "integer" and SMALL_INTEGER or SMALL_FLOAT
  end
end

---@param value any
---@return string|integer|nil
local function operand_kind(value)
  local basic = type(value)
  if basic == "userdata" then
    local buffer = facts.of(value)
    return buffer and buffer.kind
  elseif basic ~= "table" then
    return basic == "boolean" and SMALL_INTEGER or number_kind(value)
  end
  for lane = 1, #value do
    if not number_kind(value[lane]) then
      return nil
    end
  end
  return -#value
end

---@param value any
---@param name string
---@return string|integer|nil
local function option_kind(value, name)
  if name == "into" then
    return type(value) == "userdata" and operand_kind(value) or nil
  elseif name == "shape" and type(value) == "table" then
    for axis = 1, #value do
      if math.type(value[axis]) ~= "integer" then
        return nil
      end
    end
    return table.concat(value, " ") .. " sides"
  end
  return (type(value) == "string" or math.type(value) == "integer") and value or nil
end

---@param given table
---@param kind_of fun(value: any, name: string): string|integer|nil
---@return cl.private.Kinds? kinds nil if a value has no kind
local function kinds_of(given, kind_of)
  local kinds = { count = 0, by_name = {} }
  for name, value in pairs(given) do
    kinds.count, kinds.by_name[name] = kinds.count + 1, kind_of(value, name)
    if not kinds.by_name[name] then
      return nil
    end
  end
  return kinds
end

---@param given table
---@param kinds cl.private.Kinds
---@param kind_of fun(value: any, name: string): string|integer|nil
---@param is_exact? boolean Whether `kind_of` gives a buffer its own kind.
---@return boolean
local function matches(given, kinds, kind_of, is_exact)
  local count, by_name = 0, kinds.by_name
  for name, value in pairs(given) do
    local kind, buffer = by_name[name], is_exact and known[value]
    if not kind or kind ~= (buffer and buffer.kind or kind_of(value, name)) then
      return false
    end
    count = count + 1
  end
  return count == kinds.count
end

---@param formula cl.private.Formula
---@param operands table
---@return { name: string, sides: string }?
local function leader_of(formula, operands)
  for _, operand in ipairs(#formula.sizes == 0 and formula.operands or {}) do
    if operand.element then
      return { name = operand.name, sides = facts.of(operands[operand.name]).sides }
    end
  end
end

--- A call's formula for buffers that differ from its own only in the shape that they all share, as lists that grow and
--- shrink do. Nil if they differ in more.
---@param call cl.private.Call
---@param operands table
---@param options table
---@return cl.private.Formula?
local function reshaped(call, operands, options)
  local leader = call.leader
  local first = leader and facts.of(operands[leader.name])
  if not (leader and first) then
    return nil
  end
  ---@param kind_of fun(value: any, name: string): string|integer|nil
  local function as_before(kind_of)
    return function(value, name)
      local buffer = type(value) == "userdata" and facts.of(value)
      if not buffer then
        return kind_of(value, name)
      end
      return buffer.kind and buffer.sides == first.sides and buffer.type .. leader.sides or nil
    end
  end
  if
    matches(operands, call.operands, as_before(operand_kind)) and matches(options, call.options, as_before(option_kind))
  then
    local formula = {}
    for name, value in pairs(call.formula) do
      formula[name] = value
    end
    formula.shape, formula.count, formula.result_facts = first.shape, first.count, nil
    return formula
  end
end

--- Notes a call that has succeeded.
---@param who string
---@param text string
---@param operands table
---@param options? table
---@param formula cl.private.Formula
function M.remember(who, text, operands, options, formula)
  -- One that includes a header has to be built through the host each time, as `target.once` explains.
  if formula.has_warned or target.includes_header(formula.key) then
    return
  end
  local operand_kinds, option_kinds = kinds_of(operands, operand_kind), kinds_of(options or NO_OPTIONS, option_kind)
  if operand_kinds and option_kinds then
    local by_text = target.once("recent calls", no_calls)
    local calls = by_text[text] or {}
    local call = { who = who, operands = operand_kinds, options = option_kinds, formula = formula }
    call.leader = not option_kinds.by_name.shape and leader_of(formula, operands) or nil
    table.insert(calls, 1, call)
    by_text[text], calls[MOST_CALLS + 1] = calls, nil
  end
end

--- The formula of a recent call that this one is like, if there is one.
---@param who string
---@param text any
---@param operands any
---@param options any
---@return cl.private.Formula?
function M.find(who, text, operands, options)
  local calls = target.once("recent calls", no_calls)[text]
  if not calls or type(operands) ~= "table" or (options ~= nil and type(options) ~= "table") then
    return nil
  end
  options = options or NO_OPTIONS
  for k = 1, #calls do
    local call = calls[k]
    if
      call.who == who
      and (options == NO_OPTIONS and call.options.count == 0 or matches(options, call.options, option_kind, true))
      and matches(operands, call.operands, operand_kind, true)
    then
      return call.formula
    end
  end
  for _, call in ipairs(calls) do
    local formula = call.who == who and reshaped(call, operands, options)
    if formula then
      -- A shape that comes twice in a row is likely to stay, and is then worth a place of its own.
      local sides = facts.of(operands[call.leader.name]).sides
      if sides == call.other_sides then
        M.remember(who, text, operands, options, formula)
      end
      call.other_sides = sides
      return formula
    end
  end
end

return M

-- What `map`, `compact` and the fused reductions share: an expression with its operands, checked and ready to compile.
local broadcast = require "cl.array.expression.broadcast"
local cl = require "cl"
local expect = require "cl.private.expect"
local facts = require "cl.private.facts"
local mentions_in = require "cl.array.expression.mentions"
local operands_of = require "cl.array.expression.operands"
local own_type = require "cl.array.expression.own_type"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

---@alias cl.Operands table<string, cl.Buffer|number|boolean|number[]>

---@class cl.ExpressionOptions
---@field edge? cl.Edge What `b(x, y)` and `sample` find past an edge; `"clamp"` by default.
---@field code? string Functions and macros for the expression to use.
---@field operand_types? table<string, string> Other types for numbers and lists, as in `{ v = "int2" }`.

--- What a function of the library wants of an expression.
---@class cl.private.Use
---@field who string
---@field options string[] The names that it takes.
---@field gives "elements"|"numbers"|"truth" A buffer for `into`; values of their own type; or whether each is not 0.
---@field leader? string The operand whose shape the result has.

--- An expression with all settled that its operands' types and shapes decide.
---@class cl.private.Formula
---@field operands cl.private.Operand[] In the order of their names.
---@field mentions cl.private.Mentions
---@field indexed string[] The names of the operands that are read by their coordinates.
---@field places string[] Those of `at`, `size`, `uv` and `uvw` that it uses.
---@field wraps boolean
---@field shape integer[]
---@field count integer
---@field is_placed boolean Whether it needs each element's coordinates.
---@field margin? integer The furthest along x that a stencil is read, if any operand is one.
---@field is_long boolean Whether a buffer is too long to index with ints.
---@field sizes integer[][] What its kernel takes after the operands.
---@field parameters any[] The operands, and then the sizes.
---@field element cl.private.Element Of the result.
---@field is_truth boolean
---@field has_default_type? boolean
---@field has_warned? boolean
---@field key string Stands for its source, which takes far longer to write than a launch.
---@field launch? cl.private.MapLaunch For `map`.
---@field result_facts? cl.private.Facts For `map`.

local PLACES = { "at", "size", "uv", "uvw" }
local LONGEST_SIDE = (1 << 31) - 1
local unpack = table.unpack

---@param who string
---@param text string
---@param code any
---@param operands cl.private.Operand[]
---@return cl.private.Mentions
local function find_mentions(who, text, code, operands)
  if code ~= nil and type(code) ~= "string" then
    expect.fail("%s takes OpenCL C in a string as code, not %s", who, expect.show(code))
  end
  local key = { "mentions", text, code or "" }
  for k, operand in ipairs(operands) do
    key[k + 3] = operand.name .. (operand.element and "@" or "")
  end
  return target.once(table.concat(key, "\0"), function()
    return mentions_in.find(who, text, code or "", operands)
  end)
end

--- Where coordinates matter, operands that are flat take the shape of `into`, and others should have it already.
--- An `into` that is flat is mere room, and says nothing about coordinates.
---@param who string
---@param formula cl.private.Formula
---@param paired cl.private.Operand[]
---@param into integer[] its shape
local function reconcile_with_into(who, formula, paired, into)
  local shape, stretches = formula.shape, false
  for _, operand in ipairs(paired) do
    stretches = stretches or operand.is_stretched == true
  end
  local has_a_say = (stretches or formula.is_placed) and #into > 1 and shapes.count(into) == shapes.count(shape)
  if has_a_say and #shape == 1 and not stretches then
    formula.shape = into
  elseif has_a_say and not shapes.agree(into, shape) then
    local detail = ("%s into %s"):format(shapes.show(shape), shapes.show(into))
    expect.warn(who .. " fills an into of another shape in the order of memory", detail, "use into:as(type, shape)")
    formula.has_warned = true
  end
end

--- Sets the formula's shape, and its list of indexed operands.
---@param use cl.private.Use
---@param formula cl.private.Formula
---@param asked any the option `shape`
---@param into? integer[] the shape of `into`
local function settle_shape(use, formula, asked, into)
  local who, paired, indexed, leader = use.who, {}, {}, nil
  for _, operand in ipairs(formula.operands) do
    leader = operand.name == use.leader and operand or leader
    if operand.element and (operand == leader or mentions_in.is_paired(formula.mentions, operand.name)) then
      paired[#paired + 1] = operand
    end
    if mentions_in.is_indexed(formula.mentions, operand.name) then
      indexed[#indexed + 1], formula.indexed[#indexed + 1] = operand, operand.name
    end
  end
  if asked ~= nil then
    formula.shape = expect.shape(who, asked)
    broadcast.stretch(who, paired, formula.shape)
  elseif #paired > 0 then
    formula.shape, formula.has_warned = broadcast.pair(who, paired, leader)
    if into then
      reconcile_with_into(who, formula, paired, into)
    end
  elseif into then
    formula.shape = into
  elseif #indexed > 0 then
    formula.shape, formula.has_warned = broadcast.largest(who, indexed)
  else
    local others = use.gives == "elements" and "the option shape or into" or "the option shape"
    expect.fail("%s takes a buffer as an operand, or else %s, to know how many elements there are", who, others)
  end
  formula.count = shapes.count(formula.shape)
end

--- Lists the sizes that the kernel takes: those of the operands that are indexed or stretched, and then the result's.
---@param who string
---@param formula cl.private.Formula
local function settle_sizes(who, formula)
  local sizes = formula.sizes
  for _, operand in ipairs(formula.operands) do
    if operand.is_stretched or mentions_in.is_indexed(formula.mentions, operand.name) then
      operand.needs_zero = shapes.count(operand.shape) == 0
      sizes[#sizes + 1] = operand.needs_zero and { 1, 1, 1 } or shapes.size(operand.shape)
      formula.is_placed = formula.is_placed or operand.is_stretched == true
    end
  end
  sizes[#sizes + 1] = formula.is_placed and shapes.size(formula.shape) or nil
  for _, size in ipairs(sizes) do
    if math.max(unpack(size)) > LONGEST_SIDE then
      expect.fail("%s has ints for coordinates, which cannot span %s; use i", who, shapes.show(size))
    end
    formula.is_long = formula.is_long or shapes.count(size) >= 1 << 30
  end
end

--- Marks the operands that need no test of x, away from the ends of a row.
---@param formula cl.private.Formula
local function find_stencils(formula)
  for _, operand in ipairs(formula.places[1] == "at" and formula.operands or {}) do
    local reach = math.tointeger(formula.mentions.reach[operand.name] or math.huge)
    if reach and operand.shape[1] == formula.shape[1] and not operand.needs_zero then
      operand.is_stencil, formula.margin = true, math.max(formula.margin or 0, reach)
    end
  end
end

---@param element cl.private.Element
---@return string
local function key_of(element)
  return element.struct and types.declare("T", element) or element.name
end

--- All that the source depends on, but for the result's type.
---@param formula cl.private.Formula
---@return string
local function key_without_result(formula)
  local mentions = formula.mentions
  local key = { mentions.expression, mentions.code, tostring(formula.wraps), tostring(formula.is_long) }
  for k, operand in ipairs(formula.operands) do
    local form = operand.element and "@" .. key_of(operand.element) or "=" .. (operand.constant or "grid")
    if operand.is_stretched or mentions.sampled[operand.name] then
      local sides = ""
      for _, side in ipairs(operand.shape) do
        sides = sides .. (not operand.is_stretched and "-" or side == 1 and "1" or "n")
      end
      form = form .. " " .. sides
    end
    key[k + 4] = operand.name .. form .. (operand.is_stencil and " stencil" or "")
  end
  return table.concat(key, "\0")
end

--- Sets the types of the constants and the result, and then the key.
---@param use cl.private.Use
---@param formula cl.private.Formula
---@param given table the operands
---@param named any the option `type`, or else the type of `into`
local function settle_types(use, formula, given, named)
  local element = nil
  if named and named ~= "auto" then
    element = types.of(named)
  elseif not named and use.gives == "elements" then
    element = operands_of.common_type(formula.operands, given)
    formula.has_default_type = element ~= nil
  end
  operands_of.type_constants(use.who, formula.operands, given, element)
  formula.key = key_without_result(formula)
  formula.element = element or (formula.is_truth and types.of "int") or own_type.find(use.who, formula)
  if formula.has_default_type and own_type.warn_of_truncation(use.who, formula) then
    formula.has_warned = true
  end
  formula.key = formula.key .. "\0" .. (formula.is_truth and "truth" or key_of(formula.element))
end

--- Checks an expression, its operands and its options.
---@param use cl.private.Use
---@param text any
---@param given any the operands
---@param options any
---@return cl.private.Formula
function M.prepare(use, text, given, options)
  local who = use.who
  options = expect.options(who, options, use.options)
  expect.expression(who, text)
  local operands = operands_of.describe(who, given, options.operand_types)
  ---@diagnostic disable-next-line: missing-fields (the steps below settle the rest)
  local formula = {
    operands = operands,
    mentions = find_mentions(who, text, options.code, operands),
    indexed = {},
    places = {},
    sizes = {},
    wraps = expect.choice(who, "edge", options.edge, { "clamp", "wrap" }) == "wrap",
    is_truth = use.gives == "truth",
    is_long = false,
  } --[[@as cl.private.Formula]]
  for _, name in ipairs(PLACES) do
    formula.places[#formula.places + 1] = given[name] == nil and formula.mentions.plain[name] and name or nil
  end
  formula.is_placed = #formula.places > 0

  local into = nil
  if use.gives == "elements" and options.into ~= nil then
    expect.buffer(who, "into", options.into)
    into = facts.of(options.into)
  end
  settle_shape(use, formula, options.shape, into and into.shape)
  settle_sizes(who, formula)
  formula.parameters = table.move(formula.sizes, 1, #formula.sizes, #operands + 1, { unpack(operands) })
  find_stencils(formula)
  settle_types(use, formula, given, options.type or (into and into.type))
  return formula
end

--- What a kernel takes for the formula's `PARAMETERS`.
---@param formula cl.private.Formula
---@param given table the operands
---@return any[]
function M.arguments(formula, given)
  -- Lua makes a list of the right length far quicker than it grows one.
  local arguments = { unpack(formula.parameters) }
  for k = 1, #formula.operands do
    local operand = arguments[k]
    local value = given[operand.name]
    arguments[k] = operand.needs_zero and cl.buffer(value.type, 1) or value
  end
  return arguments
end

return M

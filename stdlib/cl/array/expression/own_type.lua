-- The type that an expression has in OpenCL C, which only the device's compiler can tell.
local cl = require "cl"
local expect = require "cl.private.expect"
local source = require "cl.array.expression.source"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local SCALARS = { "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double" }
local SUFFIXES = { "", "2", "3", "4", "8", "16" }

-- Names that make no float out of integers.
local WHOLE = {}
for name in ("i at size min max abs clamp char uchar short ushort int uint long ulong"):gmatch "%S+" do
  WHOLE[name] = true
end

--- An expression that includes a header has its probe built at each call, which gives the same program each time.
---@type table<cl.Program, integer>
local answers = {}

--- The types that the expression may have.
---@param formula cl.private.Formula
---@return string[] spellings in C
---@return cl.TypeName[] names
local function candidates_of(formula)
  local spellings, names = { "bool" }, { "int" } ---@type string[], cl.TypeName[]
  for _, scalar in ipairs(SCALARS) do
    for _, suffix in ipairs((scalar ~= "double" or cl.device():has "cl_khr_fp64") and SUFFIXES or {}) do
      spellings[#spellings + 1], names[#names + 1] = scalar .. suffix, scalar .. suffix
    end
  end
  for k, operand in ipairs(formula.operands) do
    if operand.element and operand.element.struct then
      spellings[#spellings + 1], names[#names + 1] = "MAP_OPERAND" .. k, operand.element.struct
    end
  end
  return spellings, names
end

---@param probe cl.Program
---@return integer
local function run(probe)
  local answer <close> = target.scratch("int", 1)
  probe.clhost_own_type(1, answer)
  return answer:get(0)
end

--- Runs a probe once. It has a queue of its own, so that this waits for none of the script's work.
---@param probe cl.Program
---@return integer
local function answer_of(probe)
  if not answers[probe] then
    local queue <close> = cl.queue()
    answers[probe] = cl.with(queue, run, probe)
  end
  return answers[probe]
end

---@param formula cl.private.Formula
---@return cl.private.Element? element nil for a type that no buffer can have
local function ask(formula)
  return target.once("own type" .. formula.key, function()
    local spellings, names = candidates_of(formula)
    local text, options = source.write_probe(formula, spellings)
    local name = names[answer_of(cl.source(text, { options = options }))]
    return { element = name and types.of(name) }
  end).element
end

---@param who string
---@param formula cl.private.Formula
---@return cl.private.Element
function M.find(who, formula)
  local element = ask(formula)
  if not element then
    expect.fail("%s finds that the expression is no number, vector or operand's struct; name its type with type", who)
  end
  return element --[[@as cl.private.Element]]
end

--- False for an expression that plainly has only integers in it, which spares a build.
---@param formula cl.private.Formula
---@return boolean
local function may_be_fractional(formula)
  local mentions, is_whole = formula.mentions, setmetatable({}, { __index = WHOLE })
  for _, operand in ipairs(formula.operands) do
    is_whole[operand.name] = not operand.constant or types.of(operand.constant).kind ~= "float"
  end
  for _, names in ipairs { mentions.plain, mentions.called } do
    for name in pairs(names) do
      if not is_whole[name] then
        return true
      end
    end
  end
  return mentions.has_fraction
end

--- Warns if the expression is fractional and the result's type is not.
---@param who string
---@param formula cl.private.Formula
---@return boolean has_warned
function M.warn_of_truncation(who, formula)
  local result = formula.element
  local own = result.kind ~= "float" and not result.struct and may_be_fractional(formula) and ask(formula)
  if not own or own.kind ~= "float" or (own.lanes > 1 and own.lanes ~= result.lanes) then
    return false
  end
  expect.warn(
    ("%s drops the fractions of its results, because its operands make their type %s"):format(who, result.name),
    "the expression is a " .. own.name,
    ('to keep them, give the option type = "auto", or type = "%s" to accept the loss'):format(result.name)
  )
  return true
end

return M

-- One fused kernel for an expression over buffers and constants.
local cl = require "cl"
local expect = require "cl.private.expect"
local expression = require "cl.array.expression"
local facts = require "cl.private.facts"
local recent = require "cl.array.expression.recent"
local source = require "cl.array.expression.source"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

---@type cl.private.Use
local MAP = {
  who = "array.map",
  options = { "type", "into", "operand_types", "shape", "edge", "code" },
  gives = "elements",
}

-- Each of these types holds every whole number up to this one.
local WHOLE_UP_TO = { half = 1 << 11, float = 1 << 24 }

-- How many elements a GPU's work item makes, if they are small.
local ITEMS = 4

---@class cl.MapOptions: cl.ExpressionOptions
---@field type? cl.TypeName|"auto" The result's. `"auto"` is the expression's own.
---@field shape? cl.Shape The result's, to which the operands stretch.
---@field into? cl.Buffer

---@class cl.private.MapLaunch
---@field kernel cl.Kernel
---@field tiled cl.private.Tiled
---@field covered? integer The elements that its range must have room for, if they are more than the result's.

---@param formula cl.private.Formula
---@return cl.private.MapLaunch
local function build(formula)
  local largest, width = 0, formula.shape[1]
  for _, operand in ipairs(formula.operands) do
    largest = math.max(largest, operand.element and operand.element.size or 0)
  end
  local each = largest <= 16 and formula.element.size <= 8 and ITEMS or 1
  -- On a GPU, an item's elements lie below one another where they can, since those share most of their neighbours.
  local is_gpu = target.path().group > 1
  local down = is_gpu and formula.is_placed and width >= 32 and formula.count >= each * width
  local volume = is_gpu and formula.is_placed and (formula.shape[3] or 1) > 1
  local form = ("\n#define DOWN %d\n#define VOLUME %d\n"):format(down and 1 or 0, volume and 1 or 0)
  local tiled = target.tiled("map" .. form .. formula.key, function(group)
    local items, text, options = group == 1 and 1024 or each, source.write(formula)
    local file = formula.is_placed and "array/map_placed.cl" or "array/map.cl"
    return { file = file, text = text .. form .. "#define ITEMS " .. items, options = options, run = items }
  end)
  local covered = down and target.tiles(formula.count, each * width) * each * width or nil
  return { kernel = tiled.program.map, tiled = tiled, covered = covered }
end

--- As `build`, with advice if the compiler finds that the expression does not fit the default type.
---@param formula cl.private.Formula
---@return cl.private.MapLaunch
local function build_with_advice(formula)
  local ok, outcome = pcall(build, formula)
  if ok then
    return outcome
  end
  local problem = outcome --[[@as cl.Error]]
  if formula.has_default_type and cl.is_error(problem) and (problem.log or ""):find "incompatible result type" then
    local message = 'array.map makes %s, like its operands, and the expression is another type; give type = "auto"'
    error(cl.error { message = message:format(formula.element.name), code = problem.code, cause = problem })
  end
  error(problem, 0)
end

---@param formula cl.private.Formula
---@param operands table
---@param into? cl.Buffer
---@return cl.Buffer
local function run(formula, operands, into)
  local launch, element = formula.launch, formula.element
  ---@cast launch -nil
  local result = into
  for k = 1, #formula.indexed do
    -- An element must not be overwritten before its neighbours have read it.
    result = operands[formula.indexed[k]] ~= into and result or nil
  end
  if not result then
    result = target.scratch(element.struct or element.name, formula.shape)
    -- It is likely to be the next call's operand, and every result of one formula is alike.
    formula.result_facts = formula.result_facts or facts.of(result)
    facts.known[result] = formula.result_facts
  end
  local range = target.tiles(launch.covered or formula.count, launch.tiled.tile) * launch.tiled.group
  launch.kernel(range, result, formula.count, table.unpack(expression.arguments(formula, operands)))
  if into and not rawequal(result, into) then
    local temporary <close> = result
    into:copy_from(temporary)
  end
  return into or result
end

--- Evaluates an OpenCL C expression for each element, in one launch. Besides its operands it has `i`, the index;
--- `at` and `size`, int3s; `uv` and `uvw`; `b(x, y, z)`, any element of the operand `b`; and `sample(b, uv)`.
---@param text string such as `"x * a + y"` or `"h(at.x + 1, at.y) - h"`
---@param operands cl.Operands
---@param options? cl.MapOptions
---@param ... nil
---@return cl.Buffer
function M.map(text, operands, options, ...)
  expect.no_more(MAP.who, 3, ...)
  local known = recent.find(MAP.who, text, operands, options)
  if known then
    -- What raises here has queued nothing, and the checks below will say why in their own terms.
    local ok, result = pcall(run, known, operands, options and options.into)
    if ok then
      return result
    end
  end
  local formula, into = expression.prepare(MAP, text, operands, options), options and options.into
  if into then
    expect.result(MAP.who, into, formula.element.struct or formula.element.name, formula.shape)
  end
  formula.launch = build_with_advice(formula)
  local result = run(formula, operands, into)
  recent.remember(MAP.who, text, operands, options, formula)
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

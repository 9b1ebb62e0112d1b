-- Keeps the elements that pass a test: count each tile's, scan the counts, copy.
local expect = require "cl.private.expect"
local scan = require "cl.array.scan"
local target = require "cl.private.target"
local types = require "cl.private.types"
local values_of = require "cl.array.reduce.values"
local M = {}

local WHO = "array.compact"

---@type cl.private.Use
local TEST = { who = WHO, options = { "edge", "code", "operand_types" }, gives = "truth", leader = "x" }
local OPTIONS = { "into", "operands", table.unpack(TEST.options) }

---@class cl.CompactOptions: cl.ExpressionOptions
---@field operands? cl.Operands More for the expression, as for `map`.
---@field into? cl.Buffer

--- The script's operands, and the buffer as `x`.
---@param buffer cl.Buffer
---@param given any
---@return table
local function operands_with(buffer, given)
  if given ~= nil and type(given) ~= "table" then
    expect.fail("%s takes a table of operands by name, not %s", WHO, expect.show(given))
  end
  local operands = { x = buffer }
  for name, value in pairs(given or {}) do
    if name == "x" then
      expect.fail("%s cannot call an operand 'x', which is the element that it tests", WHO)
    end
    operands[name] = value
  end
  return operands
end

--- The elements `x`, at index `i`, for which an expression holds, in order. With `into`, the part of it that they fill.
---@param buffer cl.Buffer
---@param predicate string such as `"x > 0"`
---@param options? cl.CompactOptions
---@param ... nil
---@return cl.Buffer
function M.compact(buffer, predicate, options, ...)
  expect.no_more(WHO, 3, ...)
  options = expect.options(WHO, options, OPTIONS)
  local element = types.inside(WHO, "its input", buffer)
  local settings = { edge = options.edge, code = options.code, operand_types = options.operand_types }
  local tests = values_of.of_expression(TEST, predicate, operands_with(buffer, options.operands), settings, "scalars")
  local tiled = target.tiled("compact" .. tests.key, function(group)
    local run, text, flags = group == 1 and 4096 or 8, tests.write()
    text = ("%s%s#define RUN %d"):format(text, types.declare("ELEMENT", element), run)
    return { file = "array/compact.cl", text = text, options = flags, run = run }
  end)

  local tiles = math.max(target.tiles(#buffer, tiled.tile), 1)
  local program, range = tiled.program, target.groups(tiled, tiles)
  local ends <close> = target.scratch("ulong", tiles)
  program.count_kept(range, ends, #buffer, table.unpack(tests.arguments))
  local kept = scan.scan(ends, { into = ends }):get(tiles - 1)

  local into = options.into
  if into ~= nil then
    expect.buffer(WHO, "into", into)
    expect.result(WHO, into, buffer.type, math.max(#into, kept), buffer, table.unpack(tests.arguments))
  end
  local result = into and into:slice(0, kept) or target.scratch(buffer.type, kept)
  program.copy_kept(range, buffer, ends, result, #buffer, table.unpack(tests.arguments))
  return result
end

return M

-- Keeps the elements that pass a test: count each tile's, scan the counts, copy.
local expect = require "cl.private.expect"
local scan = require "cl.array.scan"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

--- The elements `x`, at index `i`, for which an expression holds, in order. With `into`, the part of it that they fill.
---@param buffer cl.Buffer
---@param predicate string such as `"x > 0"`
---@param options? { into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.compact(buffer, predicate, options, ...)
  expect.no_more("array.compact", 3, ...)
  options = expect.options("array.compact", options, { "into" })
  expect.expression("array.compact", predicate)
  local element = types.inside("array.compact", "its input", buffer)
  local text = types.declare("T", element) .. types.wrap("bool keeps(T x, long i)", predicate)
  local tiled = target.tiled("compact" .. text, function(group)
    local run = group == 1 and 4096 or 8
    local source = text .. "#define RUN " .. run
    return { file = "array/compact.cl", text = source, options = types.literals(text), run = run }
  end)

  local tiles = math.max(target.tiles(#buffer, tiled.tile), 1)
  local program, range = tiled.program, target.groups(tiled, tiles)
  local ends <close> = target.scratch("ulong", tiles)
  program.count_kept(range, buffer, #buffer, ends)
  local kept = scan.scan(ends, { into = ends }):get(tiles - 1)

  local into = options.into
  if into ~= nil then
    expect.buffer("array.compact", "into", into)
    expect.result("array.compact", into, buffer.type, math.max(#into, kept), buffer)
  end
  local result = into and into:slice(0, kept) or target.scratch(buffer.type, kept)
  program.copy_kept(range, buffer, #buffer, ends, result)
  return result
end

return M

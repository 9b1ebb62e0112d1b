-- The order that sorts each line of a buffer by itself.
local map = require "cl.array.map"
local radix = require "cl.array.sort.radix"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

-- Up to these lengths, it is quicker to compare each key with all of its line.
local SHORT_ON_CPU, SHORT_ON_GPU = 64, 256

--- For each place in the sorted lines, finds the key that belongs there.
---@param order cl.private.Order
---@param lines cl.private.Lines
---@param keys cl.Buffer not empty
---@param sources cl.Buffer gets uints: the keys' flat indices, or their coordinates
---@param as_coordinates boolean
function M.order(order, lines, keys, sources, as_coordinates)
  local program, count = target.build("array/sort_lines.cl", radix.declare(order.key)), #keys
  local range, layout = target.items(count), { count, lines.extent, lines.stride, as_coordinates }
  if lines.extent <= (target.path().group == 1 and SHORT_ON_CPU or SHORT_ON_GPU) then
    program.rank(range, layout, keys, -1 >> 64 - order.bits, order.descending, sources)
    return
  end
  -- Sort all the keys together, and then by their lines, which leaves those of each line in order.
  local indices <close> = map.range(count, { type = "uint" })
  do
    local sorted <close> = target.scratch(keys.type, count)
    radix.sort(order, keys, indices, sorted, indices)
  end
  local numbers <close> = target.scratch("uint", count)
  local bits = 1
  while 1 << bits < lines.count do
    bits = bits + 1
  end
  program.number_lines(range, layout, indices, numbers)
  radix.sort({ key = types.of "uint", bits = bits, descending = false }, numbers, indices, numbers, indices)
  program.lay_out(range, layout, indices, sources)
end

return M

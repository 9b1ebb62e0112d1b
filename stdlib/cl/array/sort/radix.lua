-- A stable radix sort, eight bits a pass: count each tile's digits, scan the counts, move each tile's elements.
local cl = require "cl"
local scan = require "cl.array.scan"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local INFINITIES = { half = "0x7c00", float = "0x7f800000", double = "0x7ff0000000000000" }

---@class cl.private.Order
---@field key cl.private.Element
---@field bits integer
---@field descending boolean

--- What <clhost/array/digit.h> needs to know of a type of key.
---@param key cl.private.Element
---@return string
function M.declare(key)
  local meaning = key.kind == "float" and "INFINITE " .. INFINITIES[key.scalar] or (key.kind == "signed" and "SIGNED")
  return ("#define KEY %s\n%s\n"):format(types.WORDS[key.size], meaning and "#define " .. meaning or "")
end

---@param key cl.private.Element
---@param value_size? integer
---@return cl.private.Tiled
local function build(key, value_size)
  local wide = math.max(key.size, value_size or 0) == 8
  local text = table.concat({
    M.declare(key),
    "#define WORD " .. (wide and "ulong" or "uint"),
    value_size and "#define VALUE " .. types.WORDS[value_size] or "",
  }, "\n")
  return target.tiled("sort" .. text, function(group)
    -- A group's tile must fit in local memory: 48 KiB on NVIDIA, and 32 KiB anywhere.
    local items = group == 1 and 32768 or (target.path().ptx and (wide and 12 or 28) or (wide and 6 or 12))
    local file = group == 1 and "array/sort_serial.cl" or "array/sort_grouped.cl"
    return { file = file, text = text .. "\n#define ITEMS " .. items, run = items }
  end)
end

--- The results may be the inputs: only the last pass writes them, and if it is also the first it takes a detour.
---@param order cl.private.Order
---@param keys cl.Buffer
---@param values cl.Buffer? of 1, 2, 4 or 8 bytes each
---@param sorted_keys cl.Buffer
---@param sorted_values cl.Buffer?
function M.sort(order, keys, values, sorted_keys, sorted_values)
  local tiled = build(order.key, values and types.of(values.type).size)
  local count, tiles = #keys, target.tiles(#keys, tiled.tile)
  local program, range = tiled.program, target.groups(tiled, tiles)
  local starts <close> = target.scratch("uint", 256 * tiles)
  local function pass(shift, from_keys, from_values, to_keys, to_values)
    local digit = { shift, (1 << math.min(8, order.bits - shift)) - 1, order.descending and 255 or 0, 0 }
    program.count_digits(range, from_keys, count, digit, starts)
    scan.scan(starts, { exclusive = true, into = starts })
    from_values, to_values = from_values or cl.null, to_values or cl.null
    program.move(range, from_keys, count, digit, starts, to_keys, from_values, to_values)
  end

  local last, held_keys, held_values = (order.bits - 1) // 8 * 8, nil, nil
  local in_place = sorted_keys == keys
    or (values and (sorted_keys == values or sorted_values == keys or sorted_values == values))
  local detour = last == 0 and in_place
  for shift = 0, last, 8 do
    local direct = shift == last and not detour
    local to_keys = direct and sorted_keys or target.scratch(keys.type, count)
    local to_values = values and (direct and sorted_values or target.scratch(values.type, count))
    local spent_keys <close> = held_keys
    local spent_values <close> = held_values
    pass(shift, spent_keys or keys, spent_values or values, to_keys, to_values)
    held_keys, held_values = to_keys, to_values
  end
  if detour then
    local only_keys <close> = held_keys
    local only_values <close> = held_values
    sorted_keys:copy_from(only_keys --[[@as cl.Buffer]])
    if sorted_values and only_values then
      sorted_values:copy_from(only_values)
    end
  end
end

return M

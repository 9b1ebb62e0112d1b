-- A stable radix sort, eight bits a pass: count each tile's digits, scan the counts, move each tile's elements.
local cl = require "cl"
local expect = require "cl.private.expect"
local indexing = require "cl.array.indexing"
local map = require "cl.array.map"
local scan = require "cl.array.scan"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local INFINITIES = { half = "0x7c00", float = "0x7f800000", double = "0x7ff0000000000000" }

---@class cl.private.Order
---@field key cl.private.Element
---@field bits integer
---@field descending boolean

---@param who string
---@param keys any
---@param options table
---@return cl.private.Order
local function order_of(who, keys, options)
  local key = types.inside(who, "its keys", keys, options.bits and "integers" or "scalars")
  if #keys >= 1 << 32 then
    expect.fail("%s takes fewer than 2^32 keys, not %d", who, #keys)
  end
  return {
    key = key,
    bits = expect.integer(who, "bits", options.bits or (8 * key.size), 1, 8 * key.size),
    descending = expect.flag(who, "descending", options.descending),
  }
end

---@param key cl.private.Element
---@param value_size? integer
---@return cl.private.Tiled
local function build(key, value_size)
  local wide = math.max(key.size, value_size or 0) == 8
  local text = table.concat({
    "#define KEY " .. types.WORDS[key.size],
    "#define WORD " .. (wide and "ulong" or "uint"),
    value_size and "#define VALUE " .. types.WORDS[value_size] or "",
    key.kind == "float" and "#define INFINITE " .. INFINITIES[key.scalar] or "",
    key.kind == "signed" and "#define SIGNED" or "",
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
local function radix_sort(order, keys, values, sorted_keys, sorted_values)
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

--- Sorts scalar keys, and values of any type along with them. Stable. -0 comes before 0, and NaNs after infinity.
---@param keys cl.Buffer
---@param options? { values?: cl.Buffer, descending?: boolean, bits?: integer, into?: cl.Buffer|cl.Buffer[] }
---@param ... nil
---@return cl.Buffer keys
---@return cl.Buffer values if any were given
function M.sort(keys, options, ...)
  expect.no_more("array.sort", 2, ...)
  options = expect.options("array.sort", options, { "values", "descending", "bits", "into" })
  local order, values = order_of("array.sort", keys, options), options.values
  local into = type(options.into) == "table" and options.into or { options.into }
  local sorted_keys = expect.result("array.sort", into[1], keys.type, keys.shape)
  if values == nil then
    radix_sort(order, keys, nil, sorted_keys, nil)
    return sorted_keys ---@diagnostic disable-line: missing-return-value
  end
  local size = types.inside("array.sort", "values", values).size
  if #values ~= #keys then
    expect.fail("array.sort needs a value for each of its %d keys, not %d", #keys, #values)
  end
  local sorted_values = expect.result("array.sort", into[2], values.type, values.shape, sorted_keys)
  if size <= 8 and types.WORDS[size] then
    radix_sort(order, keys, values, sorted_keys, sorted_values)
  else
    -- Large values move once, after their indices have made the passes.
    local indices <close> = map.range(#keys, { type = "uint" })
    local copy <close> = into[2] and values:clone() or nil
    radix_sort(order, keys, indices, sorted_keys, indices)
    indexing.gather(copy or values, indices, { into = sorted_values })
  end
  return sorted_keys, sorted_values
end

--- The indices, as uints from 0, that would sort the keys.
---@param keys cl.Buffer
---@param options? { descending?: boolean, bits?: integer, into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.argsort(keys, options, ...)
  expect.no_more("array.argsort", 2, ...)
  options = expect.options("array.argsort", options, { "descending", "bits", "into" })
  local order = order_of("array.argsort", keys, options)
  local indices = expect.result("array.argsort", options.into, "uint", keys.shape, keys)
  local sorted <close> = target.scratch(keys.type, #keys)
  radix_sort(order, keys, map.range(#keys, { into = indices }), sorted, indices)
  return indices
end

return M

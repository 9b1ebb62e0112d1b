-- Sorting: of the flat buffer, or of each line along an axis.
local expect = require "cl.private.expect"
local indexing = require "cl.array.indexing"
local lines = require "cl.array.sort.lines"
local map = require "cl.array.map"
local radix = require "cl.array.sort.radix"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

---@class cl.ArgsortOptions
---@field axis? cl.Axis Sort each line along it by itself.
---@field descending? boolean
---@field bits? integer Sort integers by their lowest so many bits.
---@field into? cl.Buffer

---@class cl.SortOptions: cl.ArgsortOptions
---@field values? cl.Buffer To move with the keys.
---@field into? cl.Buffer|cl.Buffer[] For the keys, or `{keys, values}`.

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

--- The lines along the option `axis`. Nil without it, or if they come to the same as the flat buffer.
---@param who string
---@param keys cl.Buffer
---@param axis any
---@return cl.private.Lines?
local function lines_of(who, keys, axis)
  local along = axis ~= nil and shapes.lines(keys.shape, shapes.axis(who, axis, keys.shape))
  return along and along.count > 1 and #keys > 0 and along or nil
end

---@param order cl.private.Order
---@param along cl.private.Lines
---@param keys cl.Buffer
---@param values? cl.Buffer
---@param sorted_keys cl.Buffer
---@param sorted_values? cl.Buffer
local function sort_lines(order, along, keys, values, sorted_keys, sorted_values)
  local sources <close> = target.scratch("uint", #keys)
  lines.order(order, along, keys, sources, false)
  -- A gather cannot work in place.
  local keys_copy <close> = (keys == sorted_keys or keys == sorted_values) and keys:clone() or nil
  local values_copy <close> = values and (values == sorted_keys or values == sorted_values) and values:clone() or nil
  indexing.gather(keys_copy or keys, sources, { into = sorted_keys })
  if values then
    indexing.gather(values_copy or values, sources, { into = sorted_values })
  end
end

--- Sorts scalar keys, and values of any type along with them. Stable. -0 comes before 0, and NaNs after infinity.
---@param keys cl.Buffer
---@param options? cl.SortOptions
---@param ... nil
---@return cl.Buffer keys
---@return cl.Buffer values if any were given
function M.sort(keys, options, ...)
  expect.no_more("array.sort", 2, ...)
  options = expect.options("array.sort", options, { "values", "descending", "bits", "axis", "into" })
  local order, values = order_of("array.sort", keys, options), options.values
  local along = lines_of("array.sort", keys, options.axis)
  local into = type(options.into) == "table" and options.into or { options.into }
  local sorted_keys = expect.result("array.sort", into[1], keys.type, keys.shape)
  if values == nil then
    if along then
      sort_lines(order, along, keys, nil, sorted_keys, nil)
    else
      radix.sort(order, keys, nil, sorted_keys, nil)
    end
    return sorted_keys ---@diagnostic disable-line: missing-return-value
  end
  local size = types.inside("array.sort", "values", values).size
  if #values ~= #keys then
    expect.fail("array.sort needs a value for each of its %d keys, not %d", #keys, #values)
  end
  local sorted_values = expect.result("array.sort", into[2], values.type, values.shape, sorted_keys)
  if along then
    sort_lines(order, along, keys, values, sorted_keys, sorted_values)
  elseif size <= 8 and types.WORDS[size] then
    radix.sort(order, keys, values, sorted_keys, sorted_values)
  else
    -- Large values move once, after their indices have made the passes.
    local indices <close> = map.range(#keys, { type = "uint" })
    local copy <close> = into[2] and values:clone() or nil
    radix.sort(order, keys, indices, sorted_keys, indices)
    indexing.gather(copy or values, indices, { into = sorted_values })
  end
  return sorted_keys, sorted_values
end

--- The indices, as uints from 0, that would sort the keys. With `axis`, they are coordinates along it.
---@param keys cl.Buffer
---@param options? cl.ArgsortOptions
---@param ... nil
---@return cl.Buffer
function M.argsort(keys, options, ...)
  expect.no_more("array.argsort", 2, ...)
  options = expect.options("array.argsort", options, { "descending", "bits", "axis", "into" })
  local order, along = order_of("array.argsort", keys, options), lines_of("array.argsort", keys, options.axis)
  local indices = expect.result("array.argsort", options.into, "uint", keys.shape, keys)
  if along then
    lines.order(order, along, keys, indices, true)
    return indices
  end
  local sorted <close> = target.scratch(keys.type, #keys)
  radix.sort(order, keys, map.range(#keys, { into = indices }), sorted, indices)
  return indices
end

return M

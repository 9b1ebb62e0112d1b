-- Reductions to one Lua value. Each is a tree whose shape depends only on the length, so floats repeat exactly.
local cl = require "cl"
local folds = require "cl.array.reduce.folds"
local target = require "cl.private.target"
local M = {}

--- The buffer in which each program's reductions end. Making one would take a tenth of a small reduction's time.
---@type table<cl.private.Tiled, cl.Buffer>
local answers = setmetatable({}, { __mode = "k" })

--- Reduces `count` elements to one accumulator, and reads it.
---@param tiled cl.private.Tiled
---@param accumulator cl.TypeName
---@param kernel cl.Kernel
---@param count integer
---@param ... any what the kernel reads
---@return any
local function level(tiled, accumulator, kernel, count, ...)
  local tiles = target.tiles(count, tiled.tile)
  if tiles == 1 then
    local answer = answers[tiled] or target.scratch(accumulator, 1)
    -- Until it is read it is this call's alone, since a reduction on another queue would have to wait for it.
    answers[tiled] = nil
    kernel(tiled.group, answer, count, ...)
    local value = answer:get(0)
    answers[tiled] = answer
    return value
  end
  local totals <close> = target.scratch(accumulator, tiles)
  kernel(tiles * tiled.group, totals, count, ...)
  return level(tiled, accumulator, tiled.program.merge, tiles, totals)
end

--- The accumulator of all the values, or a zero if there are none.
---@param values cl.private.Values
---@param fold cl.private.Fold
---@return any
function M.fold(values, fold)
  if values.count == 0 then
    local zero <close> = cl.buffer(fold.accumulator, 1)
    return zero:get(0)
  end
  local tiled = target.tiled(fold.name .. " of " .. values.key, function(group)
    local each, text, options = group == 1 and 4096 or 64, values.write()
    text = ("%s%s\n#define TILE %d"):format(text, fold.text, each * group)
    return { file = "array/reduce.cl", text = text, options = options, run = each }
  end)
  return level(tiled, fold.accumulator, tiled.program.reduce, values.count, table.unpack(values.arguments))
end

--- The sum as a list, of one for scalars.
---@param values cl.private.Values
---@param operation? string as for `folds.sum`
---@return number[]
function M.add_up_lanes(values, operation)
  local total = M.fold(values, folds.sum(values.element, operation))
  return values.element.lanes == 1 and { total } or total
end

---@param values cl.private.Values
---@return number[] means one for each lane
local function float_means(values)
  local means, shrunk = M.add_up_lanes(values), nil
  for lane, total in ipairs(means) do
    if total - total ~= 0 then
      -- The sum is infinite or NaN. If that is only because it overflowed, a sum of smaller terms will not be.
      shrunk = shrunk or M.add_up_lanes(values, " * 0x1p-40f")
      means[lane] = shrunk[lane] / values.count * 2.0 ^ 40
    else
      means[lane] = total / values.count
    end
  end
  return means
end

---@param bits integer
---@return number value of the ulong with these bits
local function unsigned_value(bits)
  return bits < 0 and bits + 2.0 ^ 64 or bits
end

---@param values cl.private.Values
---@return number[] means one for each lane
local function integer_means(values)
  local element = values.element
  local means, half = M.add_up_lanes(values), 4 * element.width
  -- A sum that may have wrapped is still right in its lowest 64 bits. The sum of the elements' upper halves does not
  -- wrap, and tells how many times it did.
  local may_wrap = element.width == 8 or values.count >= 1 << 64 - 8 * element.width
  local uppers = may_wrap and M.add_up_lanes(values, " >> " .. half)
  for lane, wrapped in ipairs(means) do
    local total = element.kind == "unsigned" and unsigned_value(wrapped) or wrapped
    if uppers then
      local upper = element.kind == "unsigned" and unsigned_value(uppers[lane]) or uppers[lane]
      local estimate = upper * 2.0 ^ half + unsigned_value(wrapped - (uppers[lane] << half))
      total = wrapped + math.floor((estimate - wrapped) / 2.0 ^ 64 + 0.5) * 2.0 ^ 64
    end
    means[lane] = total / values.count
  end
  return means
end

--- The mean, which is right even where the sum would wrap or overflow.
---@param values cl.private.Values not empty
---@return number|number[]
function M.mean(values)
  local means = values.element.kind == "float" and float_means(values) or integer_means(values)
  return values.element.lanes == 1 and means[1] or means
end

return M

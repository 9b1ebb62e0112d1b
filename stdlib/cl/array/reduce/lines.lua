-- Reductions along an axis. Each pass folds every line to a few parts, until there is one.
local expect = require "cl.private.expect"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

-- On a CPU, a work item takes about RUN neighbouring elements of rows, or DEPTH elements of each of COLUMNS columns.
-- On a GPU it takes DEPTH elements of one column. Of a row it takes a quarter as many, or half if the row is very long.
local RUN, DEPTH, COLUMNS_BYTES = 4096, 128, 8192

---@class cl.private.Ending How a line's accumulator becomes an element of the result.
---@field type string The result's.
---@field method "AS_IT_IS"|"DIVIDED"|"AS_COORDINATE" As reduce_lines.cl has them.

---@param count integer
---@return integer power of two, at least `count`
local function power_of_two(count)
  local power = 1
  while power < count do
    power = 2 * power
  end
  return power
end

--- How one pass shares out its lines.
---@param group integer
---@param lines cl.private.Lines
---@param extent integer what is left of each line
---@param columns integer how many a CPU's item takes
---@return integer items
---@return integer parts that each line is cut into
---@return integer together on a GPU, the parts that a group joins; on a CPU, the parts of rows that an item takes
---@return integer left of each line afterwards
local function share(group, lines, extent, columns)
  if lines.stride > 1 then
    local parts = target.tiles(extent, DEPTH)
    return lines.blocks * parts * target.tiles(lines.stride, group == 1 and columns or 1), parts, 1, parts
  elseif group == 1 then
    local parts, together = target.tiles(extent, RUN), math.max(RUN // extent, 1)
    return target.tiles(lines.blocks * parts, together), parts, together, parts
  end
  -- Up to a warp reads a row side by side even if that leaves little for each item, since memory comes in wide pieces.
  local parts = math.max(math.min(power_of_two(target.tiles(extent, 8)), 32), power_of_two(2 * extent // DEPTH))
  -- Twice as many items are quicker, as long as one group still has the whole row and no second pass is needed.
  if parts < group and 4 * extent // DEPTH > parts then
    parts = 2 * parts
  end
  local together = math.min(parts, group)
  return lines.blocks * parts, parts, together, parts // together
end

---@param values cl.private.Values
---@param fold cl.private.Fold
---@param ending cl.private.Ending
---@param columns integer how many a CPU's item takes
---@return cl.private.Tiled
local function build(values, fold, ending, columns)
  return target.tiled(fold.name .. " " .. ending.method .. ending.type .. " " .. values.key, function()
    local text, options_of_build = values.write()
    local element = types.of(ending.type)
    local own = "#define %s\n#define TO_RESULT convert_%s\n#define RUN %d\n#define DEPTH %d\n#define COLUMNS %d"
    own = types.declare("RESULT", element) .. own:format(ending.method, element.value, RUN, DEPTH, columns)
    return { file = "array/reduce_lines.cl", text = text .. fold.text .. own, options = options_of_build, run = 1 }
  end)
end

--- A buffer with the shape of the values, but for a side of 1 along the axis.
---@param who string
---@param values cl.private.Values
---@param options { axis: any, into: any }
---@param fold cl.private.Fold
---@param ending cl.private.Ending
---@return cl.Buffer
function M.fold(who, values, options, fold, ending)
  local axis, shape = shapes.axis(who, options.axis, values.shape), { table.unpack(values.shape) }
  local lines = shapes.lines(shape, axis)
  shape[axis] = 1
  local result = expect.result(who, options.into, ending.type, shape, table.unpack(values.arguments))
  if values.count == 0 then
    result:fill(0)
    return result
  end

  local columns = math.max(COLUMNS_BYTES // types.of(fold.accumulator).size, 1)
  local tiled = build(values, fold, ending, columns)
  ---@param kernel cl.Kernel
  ---@param extent integer
  ---@param ... any what the kernel reads
  local function pass(kernel, extent, ...)
    local items, parts, together, left = share(tiled.group, lines, extent, columns)
    local totals <close> = left > 1 and target.scratch(fold.accumulator, lines.count * left) or nil
    local range, finished_extent = target.tiles(items, tiled.group) * tiled.group, totals and 0 or lines.extent
    kernel(range, totals or result, lines.blocks, extent, lines.stride, parts, together, finished_extent, ...)
    if totals then
      pass(tiled.program.merge, left, totals)
    end
  end
  pass(tiled.program.reduce, lines.extent, table.unpack(values.arguments))
  return result
end

return M

-- The exact Euclidean distance transform: squared distances, as integers, one axis at a time.
local common = require "cl.filter.common"
local expect = require "cl.private.expect"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

-- Three squared sides must fit in a uint.
local LONGEST = 32768

-- A GPU has many more work items than a picture has columns, so each column is cut into bands.
local MOST_BANDS, SHORTEST_BAND = 32, 8

--- Sets `squares` to the squared distances within each row.
---@param program cl.Program
---@param mask cl.Buffer
---@param squares cl.Buffer
---@param wrap boolean
local function along_rows(program, mask, squares, wrap)
  local width = mask.shape[1]
  local rows, words = #mask // width, target.tiles(width, 32)
  local bits <close> = target.scratch("uint", rows * words)
  local before <close> = target.scratch("int", #bits)
  local after <close> = target.scratch("int", #bits)
  program.pack(target.items(#bits), mask, bits, #bits, width, words)
  program.link_words(target.items(rows), bits, before, after, rows, width, words, wrap)
  program.across(target.items(#squares), bits, before, after, squares, #squares, width, words)
end

--- Extends the squared distances to one more axis.
---@param program cl.Program
---@param squares cl.Buffer
---@param extent integer
---@param stride integer
---@param wrap boolean
local function along_axis(program, squares, extent, stride, wrap)
  local lines, margin = #squares // extent, wrap and extent // 2 or 0
  local reach = extent + 2 * margin
  local length = target.path().group == 1 and reach or math.max(target.tiles(reach, MOST_BANDS), SHORTEST_BAND)
  local bands = target.tiles(reach, length)
  local hulls <close> = target.scratch("int2", lines * bands * length)
  local spans <close> = target.scratch("int2", lines * bands)
  ---@param kernel cl.Kernel
  ---@param tasks integer for each line
  ---@param ... integer
  local function run(kernel, tasks, ...)
    kernel(target.items(lines * tasks), squares, hulls, spans, lines, stride, extent, margin, bands, length, ...)
  end
  run(program.gather, bands)
  local width = 1
  while width < bands do
    run(program.merge, (bands + width - 1) // (2 * width), width)
    width = 2 * width
  end
  run(program.spread, target.tiles(extent, length))
end

--- The distance, in elements, from each to the nearest that is not zero. With none, it is infinite.
---@param mask cl.Buffer
---@param options? cl.FilterOptions
---@param ... nil
---@return cl.Buffer
function M.distance_field(mask, options, ...)
  local who = "filter.distance_field"
  expect.no_more(who, 2, ...)
  options = expect.options(who, options, { "edge", "into" })
  local element, wrap = types.inside(who, "its mask", mask, "scalars"), common.wraps(who, options)
  if math.max(table.unpack(mask.shape)) > LONGEST then
    expect.fail("%s takes sides of at most %d, not %s", who, LONGEST, mask)
  end
  local result = expect.result(who, options.into, "float", mask.shape)
  local program, count = target.build("filter/distance.cl", types.declare("T", element)), #mask
  if count == 0 then
    return result
  end
  local squares <close> = target.scratch("uint", count)
  along_rows(program, mask, squares, wrap)
  for axis = 2, #mask.shape do
    along_axis(program, squares, mask.shape[axis], shapes.stride(mask.shape, axis), wrap)
  end
  program.root(target.items(count), squares, result, count)
  return result
end

return M

-- The exact Euclidean distance transform: squared distances, as integers, one axis at a time.
local cl = require "cl"
local common = require "cl.filter.common"
local expect = require "cl.private.expect"
local indexing = require "cl.array.indexing"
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
---@param inverted boolean
---@param squares cl.Buffer
---@param wrap boolean
---@param nearest? cl.Buffer
local function along_rows(program, mask, inverted, squares, wrap, nearest)
  local width = mask.shape[1]
  local rows, words = #mask // width, target.tiles(width, 32)
  local bits <close> = target.scratch("uint", rows * words)
  local before <close> = target.scratch("int", #bits)
  local after <close> = target.scratch("int", #bits)
  program.pack(target.items(#bits), mask, inverted, bits, #bits, width, words)
  program.link_words(target.items(rows), bits, before, after, rows, width, words, wrap)
  program.across(target.items(#squares), bits, before, after, squares, #squares, width, words, nearest or cl.null)
end

--- Extends the squared distances to one more axis.
---@param program cl.Program
---@param squares cl.Buffer
---@param extent integer
---@param stride integer
---@param wrap boolean
---@param nearest? cl.Buffer
local function along_axis(program, squares, extent, stride, wrap, nearest)
  local lines, margin = #squares // extent, wrap and extent // 2 or 0
  local reach = extent + 2 * margin
  local length = target.path().group == 1 and reach or math.max(target.tiles(reach, MOST_BANDS), SHORTEST_BAND)
  local bands = target.tiles(reach, length)
  local hulls <close> = target.scratch("int2", lines * bands * length)
  local spans <close> = target.scratch("int2", lines * bands)
  ---@param kernel cl.Kernel
  ---@param tasks integer for each line
  ---@param ... any
  local function run(kernel, tasks, ...)
    kernel(target.items(lines * tasks), squares, hulls, spans, lines, stride, extent, margin, bands, length, ...)
  end
  run(program.gather, bands)
  local width = 1
  while width < bands do
    run(program.merge, (bands + width - 1) // (2 * width), width)
    width = 2 * width
  end
  run(program.spread, target.tiles(extent, length), nearest or cl.null)
end

--- The squared distances to the mask, or if it is `inverted` to what is outside it.
---@param program cl.Program
---@param mask cl.Buffer not empty
---@param inverted boolean
---@param wrap boolean
---@param nearest cl.Buffer[] for each axis, if the program tracks where the distances come from
---@return cl.Buffer
local function squares_of(program, mask, inverted, wrap, nearest)
  local squares, shape = target.scratch("uint", #mask), mask.shape
  along_rows(program, mask, inverted, squares, wrap, nearest[1])
  for axis = 2, #shape do
    along_axis(program, squares, shape[axis], shapes.stride(shape, axis), wrap, nearest[axis])
  end
  return squares
end

---@param who string
---@param mask cl.Buffer
---@param tracks 0|1
---@return cl.Program
local function build(who, mask, tracks)
  local element = types.inside(who, "its mask", mask, "scalars")
  if math.max(table.unpack(mask.shape)) > LONGEST then
    expect.fail("%s takes sides of at most %d, not %s", who, LONGEST, mask)
  end
  return target.build("filter/distance.cl", types.declare("T", element) .. "#define TRACKS " .. tracks)
end

--- The distance, in elements, from each to the nearest that is not zero. With none, it is infinite.
--- If `signed`, those that are not zero get minus their distance to the nearest that is.
---@param mask cl.Buffer
---@param options? { signed?: boolean, edge?: cl.Edge, into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.distance_field(mask, options, ...)
  local who = "filter.distance_field"
  expect.no_more(who, 2, ...)
  options = expect.options(who, options, { "signed", "edge", "into" })
  local wrap, signed = common.wraps(who, options), expect.flag(who, "signed", options.signed)
  local program, count = build(who, mask, 0), #mask
  local result = expect.result(who, options.into, "float", mask.shape)
  if count > 0 then
    local squares <close> = squares_of(program, mask, false, wrap, {})
    local depths <close> = signed and squares_of(program, mask, true, wrap, {}) or nil
    program.root(target.items(count), squares, depths or squares, signed, result, count)
  end
  return result
end

--- Gives each element outside the mask the value of the nearest inside it, as a baked texture's islands are padded.
--- Those further away than `distance` keep their own.
---@param buffer cl.Buffer
---@param mask cl.Buffer
---@param options? { distance?: number, edge?: cl.Edge, into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.dilate(buffer, mask, options, ...)
  local who = "filter.dilate"
  expect.no_more(who, 3, ...)
  options = expect.options(who, options, { "distance", "edge", "into" })
  expect.buffer(who, "its input", buffer)
  local wrap, distance = common.wraps(who, options), options.distance or math.huge
  if distance ~= math.huge then
    expect.number(who, "distance", distance, 0)
  end
  local program, count = build(who, mask, 1), #mask
  if not shapes.agree(buffer.shape, mask.shape) then
    local message = "%s needs a mask of its input's shape, %s, not %s; filter.resize or mask:as(type, shape) gives one"
    expect.fail(message, who, shapes.show(buffer.shape), shapes.show(mask.shape))
  end
  local result = expect.result(who, options.into, buffer.type, buffer.shape, buffer)
  if count == 0 then
    return result
  end
  local rank, sources <close> = #mask.shape, target.scratch("long", count)
  local along_x <close> = target.scratch("ushort", count)
  local along_y <close> = rank > 1 and target.scratch("ushort", count) or nil
  local along_z <close> = rank > 2 and target.scratch("ushort", count) or nil
  local squares <close> = squares_of(program, mask, false, wrap, { along_x, along_y, along_z })
  -- The nudge lets math.sqrt(3) reach what is exactly that far, though its square rounds down.
  local limit, size = math.floor(math.min(distance ^ 2 * (1 + 1e-12), 3 * LONGEST ^ 2)), shapes.size(mask.shape)
  program.trace(target.items(count), squares, limit, along_x, along_y or cl.null, along_z or cl.null, size, sources)
  return indexing.gather(buffer, sources, { into = result })
end

return M

-- Scans and reductions under any associative operation. Operands keep their order, and the grouping is fixed.
local cl = require "cl"
local expect = require "cl.private.expect"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local CHAINED_TILE = 8192

---@class cl.private.Operation
---@field expression string
---@field neutral any

---@param element cl.private.Element
---@param operation cl.private.Operation
---@return string
local function declare(element, operation)
  return types.declare("T", element) .. types.wrap("T combine(T a, T b)", operation.expression)
end

---@param element cl.private.Element
---@param operation cl.private.Operation
---@return cl.private.Tiled
local function build(element, operation)
  local declared = declare(element, operation)
  return target.tiled("scan" .. declared, function(offered)
    -- A large value for each item might not fit in local memory.
    local text, group = declared, element.size > 64 and 1 or offered
    local run = group == 1 and (target.path().group == 1 and 1024 or 64) or 8
    if group == 1 and operation.expression == "a + b" and element.lanes == 1 and element.name == element.value then
      text = ("%s#define T8 %s8\n"):format(text, element.name)
    end
    text = ("%s#define RUN %d"):format(text, run)
    return { file = "array/scan.cl", text = text, options = types.literals(text), run = run, group = group }
  end)
end

--- The scan that takes one pass, if it suits the device and the elements.
---@param element cl.private.Element
---@param operation cl.private.Operation
---@return cl.private.Tiled?
local function build_chained(element, operation)
  local path = target.path()
  if not (path.chained and element.width == 4 and element.lanes == 1) then
    return nil
  end
  local declared = declare(element, operation)
  local tiled = target.once("chained scan" .. declared, function()
    local text = ("%s#define T4 %s4\n#define AS_T as_%s\n"):format(declared, element.name, element.name)
    local program = target.build("array/scan_chained.cl", text, types.literals(text))
    return { program = program, group = math.min(path.group, cl.info(program.scan).max_group), tile = CHAINED_TILE }
  end)
  -- It needs a warp for each level of its board, which a smaller group does not have.
  return tiled.group == path.group and tiled or nil
end

---@param source cl.Buffer
---@param operation cl.private.Operation
---@return cl.Buffer totals one for each tile
local function fold_tiles(source, operation)
  local element = types.of(source.type)
  local tiled = build(element, operation)
  local totals = target.scratch(element.value, math.max(target.tiles(#source, tiled.tile), 1))
  tiled.program.fold(target.groups(tiled, #totals), source, #source, operation.neutral, totals)
  return totals
end

---@param source cl.Buffer
---@param result cl.Buffer may be `source`
---@param operation cl.private.Operation
---@param exclusive boolean
local function scan(source, result, operation, exclusive)
  local element, count = types.of(source.type), #source
  local chained = build_chained(element, operation)
  if chained then
    local tiles = target.tiles(count, chained.tile)
    local board <close> = cl.buffer("ulong", tiles + tiles // 31 + 16)
    chained.program.scan(target.groups(chained, tiles), source, count, operation.neutral, board, exclusive, result)
    return
  end
  local tiled = build(element, operation)
  local carries <close> = count > tiled.tile and fold_tiles(source, operation) or nil
  if carries then
    scan(carries, carries, operation, true)
  end
  local range = target.groups(tiled, target.tiles(count, tiled.tile))
  tiled.program.scan(range, source, count, operation.neutral, carries or cl.null, exclusive, result)
end

--- Scans each line by itself: folds its parts, scans their totals, and then scans each part from its carry.
---@param source cl.Buffer not empty
---@param result cl.Buffer may be `source`
---@param lines cl.private.Lines
---@param operation cl.private.Operation
---@param exclusive boolean
local function scan_lines(source, result, lines, operation, exclusive)
  local element, is_cpu, extent, stride = types.of(source.type), target.path().group == 1, lines.extent, lines.stride
  -- A CPU's item takes neighbouring lines together, to use all of each cache line. A GPU's items do that between them,
  -- unless the lines are rows, whose parts must then be short.
  local across = is_cpu and stride > 1 and math.max(1024 // element.size, 1) or 1
  local length = is_cpu and 4096 or (stride > 1 and 128 or 16)
  local text = declare(element, operation) .. "#define ACROSS " .. across
  local program, parts = target.build("array/scan_lines.cl", text, types.literals(text)), target.tiles(extent, length)
  local items = lines.blocks * parts * target.tiles(stride, across)
  local range, layout = is_cpu and { items, group = { 1 } } or target.items(items), { items, extent, stride, length }
  local carries <close> = parts > 1 and target.scratch(element.value, lines.count * parts) or nil
  if carries then
    program.fold(range, source, layout, operation.neutral, carries)
    scan_lines(carries, carries, shapes.lines({ stride, parts, lines.blocks }, 2), operation, true)
  end
  program.scan(range, source, layout, operation.neutral, carries or cl.null, exclusive, result)
end

---@param who string
---@param expression any
---@param neutral any
---@return cl.private.Operation
local function operation_of(who, expression, neutral)
  expect.expression(who, expression)
  if neutral == nil then
    expect.fail("%s needs the neutral value of '%s': the one that leaves the other operand as it is", who, expression)
  end
  return { expression = expression, neutral = neutral }
end

--- Running totals in the buffer's own type, or the running results of `op`, an associative expression in `a` and `b`.
--- With `axis`, each line along it starts afresh.
---@param buffer cl.Buffer
---@param options? { exclusive?: boolean, op?: string, neutral?: any, axis?: cl.Axis, into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.scan(buffer, options, ...)
  expect.no_more("array.scan", 2, ...)
  options = expect.options("array.scan", options, { "exclusive", "op", "neutral", "axis", "into" })
  types.inside("array.scan", "its input", buffer, options.op == nil and "numbers" or nil)
  local operation = operation_of("array.scan", options.op or "a + b", options.neutral or (not options.op and 0 or nil))
  local exclusive = expect.flag("array.scan", "exclusive", options.exclusive)
  local shape = buffer.shape
  local lines = options.axis ~= nil and shapes.lines(shape, shapes.axis("array.scan", options.axis, shape))
  local result = expect.result("array.scan", options.into, buffer.type, shape)
  if lines and lines.count > 1 and lines.extent > 0 then
    scan_lines(buffer, result, lines, operation, exclusive)
  else
    scan(buffer, result, operation, exclusive)
  end
  return result
end

--- Folds a buffer, in order, with an associative expression in `a` and `b`. An empty one gives `neutral`.
---@param buffer cl.Buffer
---@param expression string such as `"a * b"`
---@param neutral any
---@param ... nil
---@return any
function M.reduce(buffer, expression, neutral, ...)
  expect.no_more("array.reduce", 3, ...)
  expect.buffer("array.reduce", "its input", buffer)
  local operation = operation_of("array.reduce", expression, neutral)
  local function level(source)
    local totals <close> = fold_tiles(source, operation)
    return #totals == 1 and totals:get(0) or level(totals)
  end
  return level(buffer)
end

return M

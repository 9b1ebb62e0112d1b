-- Filters that take one pass for each axis. Between passes the values stay floats, so integers round only once.
local common = require "cl.filter.common"
local expect = require "cl.private.expect"
local map = require "cl.array.map"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

---@alias cl.private.Pass fun(program: cl.Program, from: cl.Buffer, to: cl.Buffer, size: integer[], axis: integer)

-- The most terms that one work item adds up for `resize`.
local PART = 1024

--- How many elements a work item blurs: on a CPU, enough to fill two SIMD registers.
---@param real cl.private.Element
---@param paired boolean
---@return integer
local function run_of(real, paired)
  return target.path().group == 1 and not paired and math.max(64 // real.size, 1) or 1
end

---@param source cl.Buffer
---@param result cl.Buffer
---@param shape integer[] the result's
---@param terms integer[] how many the pass along each axis adds up for an element
---@param pass cl.private.Pass is given the size of `to`
local function each_axis(source, result, shape, terms, pass)
  local element, size = types.of(source.type), shapes.size(source.shape)
  local real, paired = common.real(element)
  local constants = ("#define RUN %d\n#define PART %d"):format(run_of(real, paired), PART)
  local function from_axis(axis, from)
    size[axis] = shape[axis]
    local between <close> = axis < #shape and target.scratch(real.name, shapes.count(size) * (paired and 2 or 1)) or nil
    local text = common.declare(element, terms[axis], axis == 1, not between) .. constants
    pass(target.build("filter/separable.cl", text), from, between or result, size, axis)
    if between then
      from_axis(axis + 1, between)
    end
  end
  from_axis(1, source)
end

--- The weights of a Gaussian, from its centre outwards, which add up to 1 over both sides.
---@param sigma number
---@param exactly boolean whether they must do so without even a double's rounding error, which would show in a long
---@return number[]
local function bell_of(sigma, exactly)
  local bell, total = { 1 }, 1
  for k = 1, math.ceil(4 * sigma) do
    bell[k + 1] = math.exp(-0.5 * (k / sigma) ^ 2)
    total = total + 2 * bell[k + 1]
  end
  for k = 1, #bell do
    bell[k] = bell[k] / total
  end
  if exactly then
    -- Adding 1 rounds a weight to a multiple of 2^-52, and those add up exactly. The centre takes what is left.
    bell[1] = 1
    for k = 2, #bell do
      bell[k] = (bell[k] + 1) - 1
      bell[1] = bell[1] - 2 * bell[k]
    end
  end
  return bell
end

--- Runs a kernel that makes each of `count` sums in parts, and then adds the parts up, as separable.cl describes.
---@param program cl.Program
---@param kernel cl.Kernel
---@param real cl.private.Element
---@param from cl.Buffer
---@param to cl.Buffer
---@param count integer
---@param terms integer in each sum
---@param ... any the kernel's own arguments
local function sum_in_parts(program, kernel, real, from, to, count, terms, ...)
  local parts = target.tiles(terms, PART)
  local partial <close> = parts > 1 and target.scratch(real.name, 2 * parts * count) or nil
  kernel(target.items(parts * count), from, partial or to, count, parts, ...)
  if partial then
    sum_in_parts(program, program.add_parts, real, partial, to, count, parts, parts)
  end
end

--- A Gaussian blur along every axis. `sigma` is in elements.
---@param buffer cl.Buffer
---@param sigma number
---@param options? cl.FilterOptions
---@param ... nil
---@return cl.Buffer
function M.blur(buffer, sigma, options, ...)
  local who = "filter.blur"
  expect.no_more(who, 3, ...)
  options = expect.options(who, options, { "edge", "into" })
  local element, wrap = types.inside(who, "its input", buffer, "numbers"), common.wraps(who, options)
  if expect.number(who, "sigma", sigma, 0) > 4096 then
    expect.fail("%s takes a sigma of at most 4096, not %g; blur a smaller copy", who, sigma)
  end
  local result = expect.result(who, options.into, buffer.type, buffer.shape, buffer)

  local real, paired = common.real(element)
  local bell, count = bell_of(sigma, paired), #buffer
  local weights <close> = common.upload_weights(element, bell, #bell)
  local range = target.items(target.tiles(count, run_of(real, paired)))
  each_axis(buffer, result, buffer.shape, { #bell, #bell, #bell }, function(program, from, to, size, axis)
    program.blur(range, from, to, count, size[axis], shapes.stride(size, axis), wrap, weights, #bell - 1)
  end)
  return result
end

--- Copies to each element the one that its centre falls in. Integers find that exactly.
---@param buffer cl.Buffer
---@param extents integer[]
---@param result cl.Buffer
---@return cl.Buffer result
local function resize_to_nearest(buffer, extents, result)
  local before, places = buffer.shape, {}
  local operands = { b = buffer } ---@type cl.Operands
  for axis, name in ipairs { table.unpack({ "x", "y", "z" }, 1, #before) } do
    places[axis], operands[name] = ("(2L * at.%s + 1) * %s / (2L * size.%s)"):format(name, name, name), before[axis]
  end
  map.map(("b(%s)"):format(table.concat(places, ", ")), operands, { into = result:as(result.type, extents) })
  return result
end

--- Resamples to another shape: linear interpolation when enlarging, and an average under a tent when shrinking.
--- The filter "nearest" copies elements, of any type, and so suits masks and labels.
---@param buffer cl.Buffer
---@param shape cl.Shape
---@param options? { filter?: "linear"|"nearest", edge?: cl.Edge, into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.resize(buffer, shape, options, ...)
  local who = "filter.resize"
  expect.no_more(who, 3, ...)
  options = expect.options(who, options, { "filter", "edge", "into" })
  local is_nearest = expect.choice(who, "filter", options.filter, { "linear", "nearest" }) == "nearest"
  local element = types.inside(who, "its input", buffer, not is_nearest and "numbers" or nil)
  local wrap, before = common.wraps(who, options), buffer.shape
  local extents, count = expect.shape(who, shape)
  if #extents ~= #before or (#buffer == 0 and count > 0) then
    expect.fail("%s cannot make %s from %s", who, table.concat(extents, " x "), buffer)
  end
  local result = expect.result(who, options.into, buffer.type, extents, buffer)
  if count == 0 then
    return result
  elseif is_nearest then
    return resize_to_nearest(buffer, extents, result)
  end
  local real, paired = common.real(element)
  -- A tent covers twice the ratio of the extents, and may catch one more element at each foot.
  local terms = {}
  for axis, extent in ipairs(extents) do
    terms[axis] = 2 * math.max(before[axis], extent) // extent + 2
  end
  each_axis(buffer, result, extents, terms, function(program, from, to, size, axis)
    local means, extent, stride = shapes.count(size), size[axis], shapes.stride(size, axis)
    if paired or terms[axis] > common.MOST_PLAIN_TERMS then
      local kernel = program.resize_parts
      sum_in_parts(program, kernel, real, from, to, means, terms[axis], extent, stride, wrap, before[axis])
    else
      program.resize(target.items(means), from, to, means, extent, stride, wrap, before[axis])
    end
  end)
  return result
end

return M

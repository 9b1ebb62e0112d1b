-- Filters that take one pass for each axis. Between passes the values stay floats, so integers round only once.
local common = require "cl.filter.common"
local expect = require "cl.private.expect"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

---@alias cl.private.Pass fun(program: cl.Program, from: cl.Buffer, to: cl.Buffer, size: integer[], axis: integer)

--- How many elements a work item blurs: on a CPU, enough to fill two SIMD registers.
---@param real cl.private.Element
---@return integer
local function run_of(real)
  return target.path().group == 1 and math.max(64 // real.size, 1) or 1
end

---@param source cl.Buffer
---@param result cl.Buffer
---@param shape integer[] the result's
---@param pass cl.private.Pass is given the size of `to`
local function each_axis(source, result, shape, pass)
  local real, size = common.real(types.of(source.type)), common.size(source.shape)
  local function from_axis(axis, from)
    size[axis] = shape[axis]
    local between <close> = axis < #shape and target.scratch(real.name, size) or nil
    local to = between or result
    local text = common.declare(types.of(from.type), types.of(to.type)) .. "\n#define RUN " .. run_of(real)
    pass(target.build("filter/separable.cl", text), from, to, size, axis)
    if between then
      from_axis(axis + 1, between)
    end
  end
  from_axis(1, source)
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
  local real = common.real(types.inside(who, "its input", buffer, "numbers"))
  local wrap = common.wraps(who, options)
  if expect.number(who, "sigma", sigma, 0) > 4096 then
    expect.fail("%s takes a sigma of at most 4096, not %g; blur a smaller copy", who, sigma)
  end
  local result = expect.result(who, options.into, buffer.type, buffer.shape, buffer)

  local radius, bell, total = math.ceil(4 * sigma), { 1 }, 1
  for k = 1, radius do
    bell[k + 1] = math.exp(-0.5 * (k / sigma) ^ 2)
    total = total + 2 * bell[k + 1]
  end
  for k = 1, #bell do
    bell[k] = bell[k] / total
  end
  local weights <close> = target.scratch(real.scalar, #bell)
  weights:write(bell)
  each_axis(buffer, result, buffer.shape, function(program, from, to, size, axis)
    local range = target.items(target.tiles(#to, run_of(real)))
    program.blur(range, from, to, #to, size[axis], common.stride(size, axis), wrap, weights, radius)
  end)
  return result
end

--- Resamples to another shape: linear interpolation when enlarging, and an average under a tent when shrinking.
---@param buffer cl.Buffer
---@param shape cl.Shape
---@param options? cl.FilterOptions
---@param ... nil
---@return cl.Buffer
function M.resize(buffer, shape, options, ...)
  local who = "filter.resize"
  expect.no_more(who, 3, ...)
  options = expect.options(who, options, { "edge", "into" })
  types.inside(who, "its input", buffer, "numbers")
  local wrap, before = common.wraps(who, options), buffer.shape
  local extents, count = expect.shape(who, shape)
  if #extents ~= #before or (#buffer == 0 and count > 0) then
    expect.fail("%s cannot make %s from %s", who, table.concat(extents, " x "), buffer)
  end
  local result = expect.result(who, options.into, buffer.type, extents, buffer)
  if count > 0 then
    each_axis(buffer, result, extents, function(program, from, to, size, axis)
      program.resize(target.items(#to), from, to, #to, size[axis], common.stride(size, axis), wrap, before[axis])
    end)
  end
  return result
end

return M

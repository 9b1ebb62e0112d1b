-- The steps that transform a buffer of some shape. A short axis takes one pass. A long one takes several, each of which
-- joins the transforms that the one before made. One with a large prime factor becomes a convolution, by Bluestein's
-- method, which transforms of a more convenient length then carry out.
local expect = require "cl.private.expect"
local factors = require "cl.fft.factors"
local passes = require "cl.fft.passes"
local roots = require "cl.fft.roots"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local M = {}

-- Kernels index with uints, and twice a length must fit in one.
local MOST_ELEMENTS = (1 << 31) - 1

---@class cl.private.Plan
---@field complex string The type of its elements.
---@field count integer
---@field terms integer The elements that each of the result's is a sum of.
---@field steps { run: cl.private.FftRun, needs_room: boolean }[] One that needs room cannot write what it reads.

--- Carries out a plan.
---@param plan cl.private.Plan
---@param source cl.Buffer
---@param result cl.Buffer may be `source`
---@param sign number as for `cl.private.FftRun`, like the scales
---@param scale_re number
---@param scale_im number
function M.run(plan, source, result, sign, scale_re, scale_im)
  local steps, room = plan.steps, nil
  for k = 1, #steps do
    -- The last step of an axis never needs room, so each axis ends in the result.
    local step, to = steps[k], result
    if step.needs_room and source == result then
      room = room or target.scratch(plan.complex, plan.count)
      to = room
    end
    step.run(source, to, k == 1 and sign or 1, k == #steps and scale_re or 1, k == #steps and scale_im or 1)
    source = to
  end
  if room then
    room:release()
  end
end

---@param plan cl.private.Plan
---@param real string
---@param lines cl.private.Lines whose extent has only small prime factors
local function add_passes(plan, real, lines)
  local extent, span = lines.extent, 1
  for _, length in ipairs(passes.lengths(real, lines)) do
    local from_stride, to_stride = lines.stride * extent // length, lines.stride * span
    local run = passes.prepare {
      real = real,
      length = length,
      lines = plan.count // length,
      from_stride = from_stride,
      to_stride = to_stride,
      span = span,
    }
    table.insert(plan.steps, { run = run, needs_room = from_stride ~= to_stride })
    span = span * length
  end
end

--- With c(n) = e^(-pi i n^2 / N), a transform of length N is c times the convolution of c x with the conjugate of c.
---@param who string
---@param plan cl.private.Plan
---@param real string
---@param lines cl.private.Lines
local function add_convolution(who, plan, real, lines)
  local complex, extent, stride = plan.complex, lines.extent, lines.stride
  local length, run = factors.convenient(2 * extent - 1), target.side_by_side()
  local inner = M.make(who, real, { stride, length, lines.blocks }, { 2 })
  local text = ("#define REAL %s\n#define COMPLEX %s\n#define RUN %d"):format(real, complex, run)
  local program = target.build("fft/chirp.cl", text)

  local chirp, spectrum = target.scratch(complex, extent), target.scratch(complex, length)
  program.write_chirp(target.items(length), chirp, spectrum, extent, length, roots.all(complex, 2 * extent))
  M.run(M.make(who, real, { length }, { 1 }), spectrum, spectrum, 1, 1 / length, 1 / length)

  ---@param source cl.Buffer
  ---@param from integer its extent
  ---@param result cl.Buffer
  ---@param to integer its extent
  ---@param ... any the factors, then the sign and the scales
  local function multiply(source, from, result, to, ...)
    local count = lines.count * to
    program.multiply(target.items(target.tiles(count, run)), source, result, { count, from, to, stride }, ...)
  end
  local function convolve(source, result, sign, scale_re, scale_im)
    local padded <close> = target.scratch(complex, inner.count)
    multiply(source, extent, padded, length, chirp, sign, 1, 1)
    M.run(inner, padded, padded, 1, 1, 1)
    multiply(padded, length, padded, length, spectrum, 1, 1, 1)
    M.run(inner, padded, padded, -1, 1, -1)
    multiply(padded, length, result, extent, chirp, 1, scale_re, scale_im)
  end
  table.insert(plan.steps, { run = convolve, needs_room = false })
end

---@param who string
---@param real string "float" or "double"
---@param shape integer[]
---@param axes integer[]
---@return cl.private.Plan
function M.make(who, real, shape, axes)
  local plan = { complex = real .. "2", count = shapes.count(shape), terms = 1, steps = {} }
  if plan.count > MOST_ELEMENTS then
    local message = "%s takes fewer than 2^31 elements, not %d; a side with a prime factor over 13 counts about twice"
    expect.fail(message, who, plan.count)
  end
  for _, axis in ipairs(plan.count > 0 and axes or {}) do
    local lines = shapes.lines(shape, axis)
    plan.terms = plan.terms * lines.extent
    if not factors.radices(lines.extent) then
      add_convolution(who, plan, real, lines)
    elseif lines.extent > 1 then
      add_passes(plan, real, lines)
    end
  end
  return plan
end

return M

-- Fourier transforms of any size, in one to three dimensions, with NumPy's signs and scaling.
local expect = require "cl.private.expect"
local facts = require "cl.private.facts"
local map = require "cl.array.map"
local plans = require "cl.fft.plans"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local fft = {}

---@class cl.FftOptions
---@field axes? string Those to transform, such as `"x"` or `"xy"`; all by default.
---@field into? cl.Buffer It may be the input.

local OPTIONS = { "axes", "into" }
local ALL_AXES = { "x", "xy", "xyz" }

-- A plan holds tables on the device, so only this many are kept.
local MOST_PLANS = 32

---@return { count: integer, by_key: table<string, cl.private.Plan> }
local function no_plans()
  return { count = 0, by_key = {} }
end

---@param who string
---@param real string
---@param buffer cl.private.Facts
---@param axes any
---@return cl.private.Plan
local function plan_for(who, real, buffer, axes)
  local known = target.once("fft plans", no_plans)
  local key = buffer.kind .. (type(axes) == "string" and " " .. axes or "")
  local plan = known.by_key[key]
  if not plan then
    plan = plans.make(who, real, buffer.shape, shapes.axes(who, axes, buffer.shape))
    if known.count == MOST_PLANS then
      known.count, known.by_key = 0, {}
    end
    known.count = known.count + 1
    known.by_key[key] = plan
  end
  return plan
end

---@param who string
---@param buffer cl.Buffer
---@param options any
---@param is_inverse boolean
---@return cl.Buffer
local function transform(who, buffer, options, is_inverse)
  options = expect.options(who, options, OPTIONS)
  local element, known = types.inside(who, "its input", buffer, "numbers"), facts.of(buffer)
  ---@cast known -nil
  if element.lanes > 2 then
    expect.fail("%s takes real numbers, or complex ones as float2 or double2, not %s", who, element.name)
  end
  local real = element.scalar == "double" and "double" or "float"
  local plan = plan_for(who, real, known, options.axes or ALL_AXES[#known.shape])
  local result = expect.result(who, options.into, plan.complex, known.shape)
  if element.name ~= plan.complex or #plan.steps == 0 then
    local form = element.lanes == 2 and "convert_%s2(x)" or "(%s2)(x, 0)"
    buffer = map.map(form:format(real), { x = buffer }, { into = result })
  end
  -- The inverse is the conjugate of the forward transform of the conjugate.
  local scale = is_inverse and 1 / plan.terms or 1
  plans.run(plan, buffer, result, is_inverse and -1 or 1, scale, is_inverse and -scale or scale)
  return result
end

--- The spectrum of real or complex numbers, as float2s, or double2s for doubles. It is not scaled.
---@param buffer cl.Buffer
---@param options? cl.FftOptions
---@param ... nil
---@return cl.Buffer
function fft.forward(buffer, options, ...)
  expect.no_more("fft.forward", 2, ...)
  return transform("fft.forward", buffer, options, false)
end

--- Undoes `forward`, dividing by the number of elements that each sum has. The result is complex.
---@param buffer cl.Buffer
---@param options? cl.FftOptions
---@param ... nil
---@return cl.Buffer
function fft.inverse(buffer, options, ...)
  expect.no_more("fft.inverse", 2, ...)
  return transform("fft.inverse", buffer, options, true)
end

return fft

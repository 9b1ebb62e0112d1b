-- Buffers of random numbers from Philox4x32-10. Kernels get the same streams from <clhost/random.h>.
local expect = require "cl.private.expect"
local target = require "cl.private.target"
local types = require "cl.private.types"
local random = {}

---@alias cl.RandomOptions { seed?: integer, into?: cl.Buffer }

---@param kind "bits"|"uniform"|"normal"
---@param name cl.TypeName
---@param shape cl.Shape
---@param options? cl.RandomOptions
---@return cl.Buffer
local function generate(kind, name, shape, options)
  local who = "random." .. kind
  options = expect.options(who, options, { "seed", "into" })
  local seed = expect.integer(who, "seed", options.seed or 0, math.mininteger, math.maxinteger)
  local element = types.of(name)
  if element.struct or (element.kind == "float") == (kind == "bits") then
    expect.fail("%s makes %s, not %s", who, kind == "bits" and "integers" or "floats", element.name)
  end
  local result = expect.result(who, options.into, element.name, shape)
  local scalar = types.of(kind == "bits" and "uchar" or element.scalar --[[@as string]])
  local run, text = target.side_by_side(), "%s#define %s\n#define SIZE %d\n#define RUN %d"
  text = text:format(types.declare("T", scalar), kind:upper(), scalar.size, run)
  local count, per_counter = result.bytes // scalar.size, scalar.size == 2 and 4 or 16 // scalar.size
  local range = target.items(target.tiles(count, per_counter * run))
  target.build("private/random.cl", text).generate(range, result, count, seed)
  return result
end

--- Integers over their type's whole range: the bytes of Philox's words for counters 0, 1, 2 and so on.
---@param type cl.TypeName
---@param shape cl.Shape
---@param options? cl.RandomOptions
---@param ... nil
---@return cl.Buffer
function random.bits(type, shape, options, ...)
  expect.no_more("random.bits", 3, ...)
  return generate("bits", type, shape, options)
end

--- Floats from 0 up to but not including 1.
---@param type cl.TypeName
---@param shape cl.Shape
---@param options? cl.RandomOptions
---@param ... nil
---@return cl.Buffer
function random.uniform(type, shape, options, ...)
  expect.no_more("random.uniform", 3, ...)
  return generate("uniform", type, shape, options)
end

--- Normally distributed floats, of mean 0 and standard deviation 1.
---@param type cl.TypeName
---@param shape cl.Shape
---@param options? cl.RandomOptions
---@param ... nil
---@return cl.Buffer
function random.normal(type, shape, options, ...)
  expect.no_more("random.normal", 3, ...)
  return generate("normal", type, shape, options)
end

return random

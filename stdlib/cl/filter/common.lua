-- What the filters share: edges, sizes, and the conversions to and from the floats that they compute in.
local cl = require "cl"
local exact = require "cl.private.exact"
local expect = require "cl.private.expect"
local target = require "cl.private.target"
local types = require "cl.private.types"
local common = {}

---@alias cl.Edge "clamp"|"wrap"
---@alias cl.FilterOptions { edge?: cl.Edge, into?: cl.Buffer }

--- The rounding error of a plain sum grows with its length, so longer ones than this are compensated.
common.MOST_PLAIN_TERMS = 256

--- The value that is white in a picture of these scalars, if they are what a picture loads as with no `type`.
common.WHITE = { uchar = 255, ushort = 65535 }
common.LOAD_AS_FLOAT = 'a picture that is loaded with type = "float" spans 0 to 1'

---@param who string
---@param options table
---@return boolean
function common.wraps(who, options)
  return expect.choice(who, "edge", options.edge, { "clamp", "wrap" }) == "wrap"
end

--- Whether these are integers with more bits than a float holds.
---@param element cl.private.Element
---@return boolean
function common.is_wide_integer(element)
  return element.kind ~= "float" and element.width >= 4
end

--- The type that these elements are computed in.
---@param element cl.private.Element
---@return cl.private.Element real
---@return boolean paired whether it takes two of them to hold an element
function common.real(element)
  local wide = common.is_wide_integer(element)
  local doubles = element.scalar == "double" or (wide and cl.device():has "cl_khr_fp64")
  return types.of((doubles and "double" or "float") .. element.suffix), wide and (element.width == 8 or not doubles)
end

--- Uploads weights in the form that the kernels take for these elements.
---@param element cl.private.Element
---@param weights number[]
---@param shape cl.Shape
---@return cl.Buffer
function common.upload_weights(element, weights, shape)
  local real, paired = common.real(element)
  local split = {}
  if paired then
    for k, weight in ipairs(weights) do
      local high = real.scalar == "float" and exact.as_float(weight) or weight + 0.0
      split[k] = { high, weight - high }
    end
  end
  local buffer = target.scratch(real.scalar .. (paired and "2" or ""), shape)
  buffer:write(paired and split or weights)
  return buffer
end

--- What <clhost/filter/pair.h> needs.
---@param real cl.private.Element
---@return string
local function declare_pairs(real)
  local bits, mask = "uint", "0xfffff000U"
  if real.scalar == "double" then
    bits, mask = "ulong", "0xfffffffff8000000UL"
  end
  local text = "#define AS_REAL as_%s\n#define AS_BITS as_%s%s\n#define HEAD_MASK %s\n"
  return text:format(real.name, bits, real.suffix, mask)
end

--- What <clhost/filter/arithmetic.h> needs to turn integers into pairs and back.
---@param element cl.private.Element
---@param real cl.private.Element
---@return string
local function declare_paired(element, real)
  local signed = element.kind == "signed"
  local bits = 8 * element.width - (signed and 1 or 0)
  return table.concat {
    ("#define PAIRED\n#define WEIGHT2 %s2\n"):format(real.scalar),
    ("#define WIDEN convert_%s%s\n"):format(signed and "long" or "ulong", element.suffix),
    ("#define LEAST %s\n"):format(signed and ("-0x1p%df"):format(bits) or "0.0f"),
    ("#define GREATEST 0x1.fffffep%df\n"):format(bits - 1),
  }
end

--- What <clhost/filter/arithmetic.h> needs for one pass of a filter. Between passes, values are reals or pairs of them.
---@param element cl.private.Element of the filter's input and result
---@param terms integer how many the pass adds up for each element
---@param first boolean whether it reads the input
---@param last boolean whether it writes the result
---@return string
function common.declare(element, terms, first, last)
  local real, paired = common.real(element)
  local from, to = first and element or real, last and element or real
  local text = table.concat {
    (first or not paired) and types.declare("FROM", from) or "",
    (last or not paired) and types.declare("TO", to) or "",
    ("#define REAL %s\n#define WEIGHT %s\n#define TO_REAL convert_%s\n"):format(real.name, real.scalar, real.name),
    ("#define TO_RESULT convert_%s%s\n"):format(to.value, to.kind == "float" and "" or "_sat_rte"),
  }
  if paired then
    return text .. declare_pairs(real) .. declare_paired(element, real)
  elseif terms > common.MOST_PLAIN_TERMS then
    return text .. declare_pairs(real) .. "#define COMPENSATED\n"
  end
  return text
end

return common

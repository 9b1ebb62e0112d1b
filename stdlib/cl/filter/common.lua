-- What the filters share: edges, sizes, and the conversions to and from the floats that they compute in.
local expect = require "cl.private.expect"
local types = require "cl.private.types"
local common = {}

---@alias cl.Edge "clamp"|"wrap"
---@alias cl.FilterOptions { edge?: cl.Edge, into?: cl.Buffer }

---@param who string
---@param options table
---@return boolean
function common.wraps(who, options)
  return expect.choice(who, "edge", options.edge, { "clamp", "wrap" }) == "wrap"
end

---@param shape integer[]
---@return integer[] size with all three extents
function common.size(shape)
  return { shape[1], shape[2] or 1, shape[3] or 1 }
end

--- The distance in memory between neighbours along an axis.
---@param size integer[]
---@param axis integer
---@return integer
function common.stride(size, axis)
  return (axis > 1 and size[1] or 1) * (axis > 2 and size[2] or 1)
end

--- The type that sums of these elements are kept in.
---@param element cl.private.Element
---@return cl.private.Element
function common.real(element)
  return types.of((element.scalar == "double" and "double" or "float") .. element.suffix)
end

--- Defines REAL, `READ(pointer, i)`, and `WRITE(pointer, i, value)`, which rounds and saturates integers.
---@param from cl.private.Element
---@param to cl.private.Element
---@return string
function common.declare(from, to)
  local real, rounding = common.real(from), to.kind == "float" and "" or "_sat_rte"
  return table.concat({
    types.declare("FROM", from) .. types.declare("TO", to),
    ("#define REAL %s\n#define WEIGHT %s"):format(real.name, real.scalar),
    ("#define READ(p, i) convert_%s(FROM_LOAD(p, i))"):format(real.name),
    ("#define WRITE(p, i, v) TO_STORE(p, i, convert_%s%s(v))"):format(to.value, rounding),
  }, "\n")
end

return common

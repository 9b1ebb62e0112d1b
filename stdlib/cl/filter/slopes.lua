-- Gradients of a 2D buffer of scalars.
local common = require "cl.filter.common"
local expect = require "cl.private.expect"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

-- For each type of lane that a normal map can have, the number that stands for 1. Floats hold the vector as it is.
local WHITE = { uchar = 255, ushort = 65535, half = false, float = false }

--- What slopes.cl needs to store a normal.
---@param normal cl.private.Element
---@return string
local function declare_normal(normal)
  local white, lanes = WHITE[normal.scalar], ("xyzw"):sub(1, normal.lanes)
  local encoded = white
    and ("convert_%s_sat_rte((v).%s * %.1ff + %.1ff)"):format(normal.name, lanes, white / 2, white / 2)
  return ("%s#define ENCODED(v) %s\n"):format(types.declare("NORMAL", normal), encoded or ("(v)." .. lanes))
end

---@param who string
---@param options table
---@return cl.private.Element
local function normal_type(who, options)
  local normal = types.of(options.type or (expect.is_buffer(options.into) and options.into.type) or "uchar4")
  if WHITE[normal.scalar] == nil or normal.lanes < 2 or normal.lanes > 4 then
    expect.fail("%s makes 2, 3 or 4 lanes of uchar, ushort, half or float, such as uchar4, not %s", who, normal.name)
  end
  return normal
end

---@param who string
---@param buffer cl.Buffer
---@param normal cl.private.Element the type of a normal map
---@return cl.Program
local function build(who, buffer, normal)
  local element = types.inside(who, "its input", buffer, "scalars")
  if #buffer.shape ~= 2 then
    expect.fail("%s takes a two-dimensional buffer, not %s", who, buffer)
  end
  local form = common.is_wide_integer(element) and "#define WIDE " .. (element.kind == "signed" and "long" or "ulong")
    or "#define REAL " .. common.real(element).name
  return target.build("filter/slopes.cl", types.declare("T", element) .. declare_normal(normal) .. form)
end

--- The rise per element along x and y, as float2s, by Sobel's operator.
---@param buffer cl.Buffer
---@param options? cl.FilterOptions
---@param ... nil
---@return cl.Buffer
function M.sobel(buffer, options, ...)
  local who = "filter.sobel"
  expect.no_more(who, 2, ...)
  options = expect.options(who, options, { "edge", "into" })
  local program, wrap = build(who, buffer, types.of "uchar4"), common.wraps(who, options)
  local result = expect.result(who, options.into, "float2", buffer.shape, buffer)
  program.sobel(target.items(#buffer), buffer, result, shapes.size(buffer.shape), wrap)
  return result
end

--- A tangent-space normal map, as uchar4s. A height of 1 stands `strength` elements tall; green points up the picture.
--- Another `type` of integers spans its range likewise, and one of floats holds the unit vectors themselves.
---@param height cl.Buffer
---@param options? { strength?: number, flip_green?: boolean, type?: string, edge?: cl.Edge, into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.normal_map(height, options, ...)
  local who = "filter.normal_map"
  expect.no_more(who, 2, ...)
  options = expect.options(who, options, { "strength", "flip_green", "type", "edge", "into" })
  local normal = normal_type(who, options)
  local program, wrap = build(who, height, normal), common.wraps(who, options)
  local strength = expect.number(who, "strength", options.strength or 1)
  local white = common.WHITE[height.type]
  if white and white * math.abs(strength) > 2 * math.max(height.shape[1], height.shape[2]) then
    local detail = ("at strength %g, %d stands %g elements tall"):format(strength, white, white * strength)
    expect.warn(
      ("%s takes a %s as a number, and not as a pixel"):format(who, height.type),
      detail,
      common.LOAD_AS_FLOAT
    )
  end
  local tilt = { -strength, expect.flag(who, "flip_green", options.flip_green) and -strength or strength }
  local result = expect.result(who, options.into, normal.name, height.shape, height)
  program.normal_map(target.items(#height), height, result, shapes.size(height.shape), wrap, tilt)
  return result
end

return M

-- Gradients of a 2D buffer of scalars.
local common = require "cl.filter.common"
local expect = require "cl.private.expect"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

---@param who string
---@param buffer cl.Buffer
---@return cl.Program
local function build(who, buffer)
  local element = types.inside(who, "its input", buffer, "scalars")
  if #buffer.shape ~= 2 then
    expect.fail("%s takes a two-dimensional buffer, not %s", who, buffer)
  end
  local form = common.is_wide_integer(element) and "#define WIDE " .. (element.kind == "signed" and "long" or "ulong")
    or "#define REAL " .. common.real(element).name
  return target.build("filter/slopes.cl", types.declare("T", element) .. form)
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
  local program, wrap = build(who, buffer), common.wraps(who, options)
  local result = expect.result(who, options.into, "float2", buffer.shape, buffer)
  program.sobel(target.items(#buffer), buffer, result, shapes.size(buffer.shape), wrap)
  return result
end

--- A tangent-space normal map, as uchar4s. A height of 1 stands `strength` elements tall; green points up the picture.
---@param height cl.Buffer
---@param options? { strength?: number, flip_green?: boolean, edge?: cl.Edge, into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.normal_map(height, options, ...)
  local who = "filter.normal_map"
  expect.no_more(who, 2, ...)
  options = expect.options(who, options, { "strength", "flip_green", "edge", "into" })
  local program, wrap = build(who, height), common.wraps(who, options)
  local strength = expect.number(who, "strength", options.strength or 1)
  local tilt = { -strength, expect.flag(who, "flip_green", options.flip_green) and -strength or strength }
  local result = expect.result(who, options.into, "uchar4", height.shape, height)
  program.normal_map(target.items(#height), height, result, shapes.size(height.shape), wrap, tilt)
  return result
end

return M

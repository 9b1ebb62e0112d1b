-- Turns scalars into colours.
local cl = require "cl"
local common = require "cl.filter.common"
local exact = require "cl.private.exact"
local expect = require "cl.private.expect"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local WHO = "filter.colormap"
local NAMES = { "gray", "heat", "terrain", "signed" }
local PALETTES = {
  gray = { { 0, 0, 0 }, { 1, 1, 1 } },
  heat = { { 0, 0, 0 }, { 0.35, 0.05, 0.45 }, { 0.85, 0.2, 0.2 }, { 1, 0.65, 0.1 }, { 1, 1, 0.85 } },
  terrain = { { 0.05, 0.15, 0.4 }, { 0.2, 0.55, 0.3 }, { 0.65, 0.65, 0.35 }, { 0.45, 0.35, 0.3 }, { 1, 1, 1 } },
  signed = { { 0.15, 0.3, 0.75 }, { 1, 1, 1 }, { 0.75, 0.15, 0.15 } },
}

---@param colors any
---@return number[][] stops with alpha
local function stops_of(colors)
  if type(colors) ~= "table" then
    colors = PALETTES[expect.choice(WHO, "colors", colors, NAMES)]
  end
  local stops = {}
  for k = 1, math.max(#colors, 1) do
    local color = colors[k]
    if type(color) ~= "table" or #color < 3 or #color > 4 then
      expect.fail("%s takes a list of {r, g, b} or {r, g, b, a} as colors", WHO)
    end
    stops[k] = { color[1], color[2], color[3], color[4] or 1 }
  end
  return stops
end

--- A value of the buffer's type near `low`, which the kernel can subtract without loss, and how far `low` is above it.
---@param low number
---@param element cl.private.Element
---@return number origin
---@return number rest
local function origin_of(low, element)
  if element.kind ~= "float" then
    local whole, origin = exact.whole(exact.number(low), math.floor, element)
    return origin, exact.difference(exact.number(low), whole)
  end
  local origin = element.value == "float" and exact.as_float(low) or low
  return origin, low - origin
end

--- Colours, as uchar4s, blended between evenly spaced stops over `range`, which is 0 to 1 by default.
---@param buffer cl.Buffer
---@param options? { colors?: "gray"|"heat"|"terrain"|"signed"|number[][], range?: number[], into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.colormap(buffer, options, ...)
  expect.no_more(WHO, 2, ...)
  options = expect.options(WHO, options, { "colors", "range", "into" })
  local element, range = types.inside(WHO, "its input", buffer, "scalars"), options.range or { 0, 1 }
  if type(range) ~= "table" or #range ~= 2 or range[1] == range[2] then
    expect.fail("%s takes two different numbers as range", WHO)
  end
  if common.WHITE[element.name] and not options.range then
    local advice = ("give range = {0, %d}, or {0, 1} if that is meant; "):format(common.WHITE[element.name])
    local problem = ("%s spreads its colours over 0 to 1, even for a %s"):format(WHO, element.name)
    expect.warn(problem, "all above that get the last one", advice .. common.LOAD_AS_FLOAT)
  end
  local low, high = expect.number(WHO, "range", range[1]), expect.number(WHO, "range", range[2])
  local stops <close> = cl.upload("float4", stops_of(options.colors))
  local result = expect.result(WHO, options.into, "uchar4", buffer.shape)
  local form = element.kind == "float" and "#define REAL T" or "#define REAL float\n#define INTEGERS"
  local program = target.build("filter/colormap.cl", types.declare("T", element) .. form)
  local origin, rest = origin_of(low, element)
  local scale = 1 / exact.difference(exact.number(high), exact.number(low))
  program.colormap(target.items(#buffer), buffer, result, #buffer, origin, rest, scale, stops, #stops - 1)
  return result
end

return M

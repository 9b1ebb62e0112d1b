-- Turns scalars into colours.
local cl = require "cl"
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
  local low, high = expect.number(WHO, "range", range[1]), expect.number(WHO, "range", range[2])
  local stops <close> = cl.upload("float4", stops_of(options.colors))
  local result = expect.result(WHO, options.into, "uchar4", buffer.shape)
  local program = target.build("filter/colormap.cl", types.declare("T", element))
  program.colormap(target.items(#buffer), buffer, result, #buffer, low, 1 / (high - low), stops, #stops - 1)
  return result
end

return M

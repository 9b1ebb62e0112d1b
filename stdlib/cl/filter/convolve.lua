-- Convolution with any small set of weights.
local common = require "cl.filter.common"
local expect = require "cl.private.expect"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local WHO = "filter.convolve"

--- Uploads a list of numbers, of rows, or of layers of rows.
---@param weights table
---@param element cl.private.Element of the input
---@return cl.Buffer
local function upload(weights, element)
  local shape, flat, first = {}, {}, weights
  while type(first) == "table" and #shape < 3 do
    table.insert(shape, 1, #first)
    first = first[1]
  end
  local function add(item, axis)
    if axis == 0 then
      flat[#flat + 1] = expect.number(WHO, "a weight", item)
    elseif type(item) ~= "table" or #item ~= shape[axis] then
      expect.fail("%s needs rows of weights that are all of one length", WHO)
    else
      for _, inner in ipairs(item) do
        add(inner, axis - 1)
      end
    end
  end
  add(weights, #shape)
  return common.upload_weights(element, flat, shape)
end

--- Convolves with weights, given as rows of numbers or as a buffer. A lone 1 in the input becomes a copy of them.
---@param buffer cl.Buffer
---@param weights number[]|number[][]|number[][][]|cl.Buffer
---@param options? cl.FilterOptions
---@param ... nil
---@return cl.Buffer
function M.convolve(buffer, weights, options, ...)
  expect.no_more(WHO, 3, ...)
  options = expect.options(WHO, options, { "edge", "into" })
  local element, wrap = types.inside(WHO, "its input", buffer, "numbers"), common.wraps(WHO, options)
  local uploaded <close> = type(weights) == "table" and upload(weights, element) or nil
  local taps = uploaded or weights --[[@as cl.Buffer]]
  local tap = uploaded and types.of(taps.type) or types.inside(WHO, "its weights", taps, "scalars")
  if #taps == 0 or #taps.shape > #buffer.shape then
    expect.fail("%s needs at least one weight, in no more dimensions than its input has", WHO)
  end
  local result = expect.result(WHO, options.into, buffer.type, buffer.shape, buffer, taps)
  local form = uploaded and "#define UPLOADED\n" or (tap.kind == "float" and "#define FLOAT_TAPS\n" or "")
  local text = types.declare("TAP", tap) .. form .. common.declare(element, #taps, true, true)
  local program = target.build("filter/convolve.cl", text)
  local size, span = shapes.size(buffer.shape), shapes.size(taps.shape)
  program.convolve(target.items(#buffer), buffer, result, size, wrap, taps, span)
  return result
end

return M

-- Filters for buffers of one to three dimensions. Inputs are left unchanged, and `into` names a buffer to reuse.
local distance = require "cl.filter.distance"
local separable = require "cl.filter.separable"
local slopes = require "cl.filter.slopes"

return {
  blur = separable.blur,
  resize = separable.resize,
  convolve = require("cl.filter.convolve").convolve,
  sobel = slopes.sobel,
  normal_map = slopes.normal_map,
  distance_field = distance.distance_field,
  dilate = distance.dilate,
  colormap = require("cl.filter.colormap").colormap,
}

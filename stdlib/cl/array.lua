-- Whole-buffer operations. Inputs are left unchanged, and `into` names a buffer to reuse for the result.
local indexing = require "cl.array.indexing"
local map = require "cl.array.map"
local rearrange = require "cl.array.rearrange"
local reduce = require "cl.array.reduce"
local scan = require "cl.array.scan"
local sort = require "cl.array.sort"

return {
  map = map.map,
  range = map.range,
  sum = reduce.sum,
  min = reduce.min,
  max = reduce.max,
  mean = reduce.mean,
  count = reduce.count,
  dot = reduce.dot,
  argmin = reduce.argmin,
  argmax = reduce.argmax,
  percentile = require("cl.array.percentile").percentile,
  reduce = scan.reduce,
  scan = scan.scan,
  sort = sort.sort,
  argsort = sort.argsort,
  compact = require("cl.array.compact").compact,
  gather = indexing.gather,
  scatter = indexing.scatter,
  transpose = rearrange.transpose,
  flip = rearrange.flip,
  roll = rearrange.roll,
  histogram = require("cl.array.histogram").histogram,
}

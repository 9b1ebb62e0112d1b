-- Conway's life on a torus. Edit the rule in kernels/life.cl while it runs, and the cells carry on under the new one.
--   clhost scripts/life.lua --watch --out out
local cl = require "cl"

local life = cl.program "kernels/life.cl"
local size = cl.param("size", 256, { min = 16, max = 4096, help = "Cells along a side" })
local seed = cl.param("seed", 42, { min = 0, max = 9999, help = "Picks the first generation" })

local grid = cl.keep("grid", function()
  local cells = cl.buffer("uchar", { size, size })
  life.seed(cells, cells, seed)
  return { now = cells, next = cells:clone(), glow = cl.buffer("float", cells.shape) }
end, size, seed)

local picture = cl.buffer("uchar4", { size, size })

cl.on_frame(function()
  life.advance(grid.now, { src = grid.now, dst = grid.next })
  life.paint(picture, { before = grid.now, after = grid.next, glow = grid.glow, picture = picture })
  grid.now, grid.next = grid.next, grid.now
  cl.output("cells", grid.now, { range = { 0, 1 } })
  cl.output("picture", picture, { tolerance = { abs = 1, outliers = 0.002 } })
end, { frames = 200 })

-- A flock that keeps flying while you edit its rules. Change the Boid struct in kernels/boids.cl and it starts anew.
--   clhost scripts/boids.lua --watch --out out
local array = require "cl.array"
local cl = require "cl"
local spatial = require "cl.spatial"

local SIGHT = 0.11 -- how far a boid sees, in an arena of radius 1
local program = cl.program("kernels/boids.cl", { defines = { SIGHT = SIGHT } })
local Boid = cl.type(program, "Boid")

local count = cl.param("count", 1500, { min = 1, max = 50000, help = "Boids in the flock" })
local size = cl.param("size", 768, { min = 16, max = 4096, help = "Pixels along a side of the picture" })
cl.param("cohesion", 1.0, { min = 0, max = 5, live = true, help = "The pull towards neighbours" })
cl.param("separation", 1.0, { min = 0, max = 5, live = true, help = "The push away from those too close" })
cl.param("alignment", 1.0, { min = 0, max = 5, live = true, help = "The urge to fly as neighbours do" })

local flock = cl.keep("flock", function()
  local boids = cl.buffer(Boid, count)
  program.hatch(boids, boids)
  return { now = boids, next = boids:clone() }
end, count, Boid)

local ink = cl.keep("ink", function()
  return cl.buffer("uint4", { size, size })
end, size)

local picture = cl.buffer("uchar4", { size, size })

cl.on_frame(function(frame)
  local positions = array.map("boid.position", { boid = flock.now }, { type = "float2" })
  program.fly(count, {
    src = flock.now,
    grid = spatial.grid(positions, SIGHT),
    dst = flock.next,
    cohesion = frame.params.cohesion,
    separation = frame.params.separation,
    alignment = frame.params.alignment,
  })
  flock.now, flock.next = flock.next, flock.now
  program.draw(count, flock.now, ink, ink.shape)
  program.paint(picture, ink, picture)
  cl.output("boids", flock.now, { range = { -1.2, 1.2 } })
  cl.output("picture", picture, { tolerance = { abs = 1, outliers = 0.002 } })
end, { frames = 200 })

-- Two ripples that cross. Run `clhost main.lua --preview`, then edit this file or ripples.cl, and save.
local cl = require "cl"

local ripples = cl.program "ripples.cl"

-- A param is a control in the preview, and `--set NAME=VALUE` on the command line.
local size = cl.param("size", 512, { min = 16, max = 2048, help = "Pixels along a side" })
cl.param("rings", 14.0, { min = 1, max = 60, live = true, help = "Waves across the picture" })
cl.param("tint", "#2f9fd0", { type = "color", live = true, help = "The water's colour" })

local height = cl.buffer("float", { size, size })
local picture = cl.buffer("uchar4", { size, size })

cl.on_frame(function(frame)
  local mouse = frame.mouse
  -- A launch takes its range, here a buffer's shape, and then the kernel's arguments, by name or in order.
  ripples.wave(height, {
    height = height,
    source = mouse.inside and { mouse.u, mouse.v } or { 0.65, 0.6 },
    rings = frame.params.rings,
    time = frame.time,
  })
  ripples.paint(picture, height, picture, frame.params.tint)

  -- `clhost test` compares these with snapshots/main.case. After a change that you mean, run `clhost test --update`.
  cl.output("height", height, { range = { -1, 1 }, view = "signed", tolerance = 1e-3 })
  cl.output("picture", picture, { tolerance = 1 })
end, { frames = 60 })

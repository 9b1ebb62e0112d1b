-- An ocean that tiles and loops, as flipbooks of displacement, normals and foam. Its waves are a wind's spectrum,
-- turned into a surface by the FFT.
--   clhost scripts/ocean.lua --preview
--   clhost scripts/ocean.lua --out out
local array = require "cl.array"
local cl = require "cl"
local fft = require "cl.fft"
local random = require "cl.random"

local ocean = cl.program "kernels/ocean.cl"
local size = cl.param("size", 256, { min = 16, max = 2048, help = "Pixels along a side of a frame" })
local across = cl.param("across", 8, { min = 1, max = 16, help = "Frames along a side of a flipbook" })
local period = cl.param("period", 8.0, { min = 2, max = 60, help = "Seconds until it repeats" })
local metres = cl.param("metres", 80.0, { min = 5, max = 1000, help = "Along a side of the tile" })
local wind = cl.param("wind", 9.0, { min = 1, max = 30, help = "Metres a second" })
local heading = cl.param("heading", 30.0, { min = 0, max = 360, help = "Where the wind blows to, in degrees from +x" })
local seed = cl.param("seed", 1, { min = 0, max = 9999 })
cl.param("chop", 1.6, { min = 0, max = 2.5, live = true, help = "How much the crests sharpen" })
cl.param("foaming", 0.5, { min = 0, max = 1, live = true, help = "How readily crests break" })

local FOAM_SECONDS = 2
local shape, frames = { size, size }, across * across

local amplitudes = random.normal("float2", shape, { seed = seed })
ocean.weigh(shape, amplitudes, metres, wind, { math.cos(math.rad(heading)), math.sin(math.rad(heading)) })

-- Two layers of complex numbers, which the transform turns into the height, and into the shift along x and y.
local waves, foam = cl.buffer("float2", { size, size, 2 }), cl.buffer("float", shape)
local normals, picture = cl.buffer("float3", shape), cl.buffer("uchar4", shape)

---@param options table
---@return table options for an output whose frames go on one sheet
local function flipbook(options)
  options.sequence, options.sheet = true, { across, across }
  return options
end

-- Foam is gone after FOAM_SECONDS, so from then on it loops as the waves do.
local timing = { frames = frames, dt = period / frames, warmup = math.ceil(FOAM_SECONDS / period * frames) }

cl.on_frame(function(frame)
  ocean.advance(shape, amplitudes, waves, metres, period, frame.time / period % 1)
  fft.forward(waves, { axes = "xy", into = waves })
  -- In metres: along the picture's x, along its y, and up.
  local displacement = array.map(
    "(float3)(chop * w(at.x, at.y, 1), w(at.x, at.y, 0).x)",
    { w = waves, chop = frame.params.chop },
    { shape = shape, type = "float3" }
  )
  ocean.measure(shape, displacement, metres / size, frame.params.foaming, frame.dt / FOAM_SECONDS, normals, foam)
  ocean.paint(shape, displacement, normals, foam, wind, picture)

  cl.output("picture", picture, { tolerance = { abs = 2, outliers = 0.002 } })
  cl.output("displacement", displacement, flipbook { format = "exr", bits = 16, tolerance = 1e-4 })
  cl.output("normals", normals, flipbook { format = "png", bits = 8, range = { -1, 1 }, tolerance = 1e-3 })
  cl.output("foam", foam, flipbook { format = "png", bits = 8, range = { 0, 1 }, tolerance = 1e-3 })
end, timing)

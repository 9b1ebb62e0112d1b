-- Height, normal and occlusion maps from one photograph of a surface, on the guess that darker is deeper.
--   clhost scripts/material.lua --input photo=bricks.jpg --out out
local array = require "cl.array"
local cl = require "cl"
local filter = require "cl.filter"
local noise = require "cl.noise"

local material = cl.program "kernels/material.cl"

---Something to try the sliders on, when no photograph is given.
---@return cl.Buffer
local function cobbles()
  local shape = { 768, 768 }
  local stones = noise.worley(shape, { frequency = 8 })
  local grit = noise.simplex(shape, { frequency = 12, octaves = 6 })
  return array.map("0.15f + 0.6f * exp(-2.5f * x * x) + 0.07f * y", { x = stones, y = grit }, { type = "float4" })
end

local photo = cl.input("photo", { type = "float4", default = cobbles })
local largest = cl.param("largest", 0.04, {
  min = 0.005,
  max = 0.25,
  help = "The largest feature, as a fraction of the photo; anything broader counts as lighting",
})
local detail = cl.param("detail", 0.6, { min = 0.1, max = 1.5, help = "The weight of each scale against the last" })
local relief = cl.param("relief", 0.015, { min = 0, max = 0.2, help = "Depth, as a fraction of the photo" })
local invert = cl.param("invert", false, { help = "Take lighter as deeper, as with pale mortar" })
local flip_green = cl.param("flip_green", false, { help = "Normals for DirectX, in place of OpenGL" })

local SCALES = 6
local shape = { photo.shape[1], photo.shape[2] or 1 }
local side = math.max(shape[1], shape[2])
local radius = largest * side -- so that resolution does not change the look

---@param map cl.Buffer
---@param sigma number in pixels
---@return cl.Buffer
local function blur(map, sigma)
  if sigma <= 6 then
    return filter.blur(map, sigma)
  end
  -- A wide blur looks the same on a smaller copy, and costs far less.
  local half = filter.resize(map, { (map.shape[1] + 1) // 2, (map.shape[2] + 1) // 2 })
  return filter.resize(blur(half, sigma / 2), map.shape)
end

---The range that holds nearly all of a map, so that a few glints or holes do not set the contrast.
---@param map cl.Buffer
---@return number low
---@return number high
local function usual_range(map)
  local sorted, outliers = array.sort(map:as("float", #map)), #map // 100
  return sorted:get(outliers), sorted:get(#map - 1 - outliers)
end

local brightness = cl.buffer("float", shape)
material.brightness(shape, photo, brightness)

-- Lighting multiplies the surface's own shade, so dividing by it evens out shadows and exposure alike.
local even = cl.buffer("float", shape)
material.remove_lighting(shape, brightness, blur(brightness, radius), even)

-- The difference of two blurs holds the features of one size. Broad ones stand taller than fine ones.
local bumps = cl.buffer("float", shape)
local broad = blur(even, radius)
for scale = 1, SCALES do
  local fine = blur(even, radius / 2.2 ^ scale)
  local band = { sum = bumps, fine = fine, broad = broad, weight = detail ^ (scale - 1) * (invert and -1 or 1) }
  array.map("sum + weight * (fine - broad)", band, { into = bumps })
  broad = fine
end

local height = cl.buffer("float", shape)
material.stretch(shape, bumps, height, usual_range(bumps))

local normal = filter.normal_map(height, { strength = relief * side, flip_green = flip_green })
local occlusion = cl.buffer("float", shape)
material.occlude(shape, height, occlusion, relief, largest)

cl.output("height", height, { range = { 0, 1 }, tolerance = 1e-4 })
cl.output("normal", normal, { tolerance = { abs = 1, outliers = 0.002 } })
cl.output("occlusion", occlusion, { range = { 0, 1 }, tolerance = 1e-4 })

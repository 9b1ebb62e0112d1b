-- Height, normal and occlusion maps from one photograph of a surface, on the guess that darker is deeper.
--   clhost scripts/material.lua --input photo=bricks.jpg --out out
local cl = require "cl"

local material = cl.program "kernels/material.cl"
local normals = cl.program "kernels/normals.cl"

local photo = cl.input("photo", { type = "float4" })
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
local radius = largest * math.max(shape[1], shape[2]) -- so that resolution does not change the look

---@param map cl.Buffer
---@param sigma number in pixels
---@return cl.Buffer
local function blur(map, sigma)
  local result = cl.buffer("float", map.shape)
  if sigma > 6 then -- a wide blur looks the same on a smaller copy, and costs far less
    local half = cl.buffer("float", { (map.shape[1] + 1) // 2, (map.shape[2] + 1) // 2 })
    material.resize(half, map, map.shape, half)
    material.resize(result, blur(half, sigma / 2), half.shape, result)
  else
    local across = cl.buffer("float", map.shape)
    material.blur(map, map, across, sigma, { 1, 0 })
    material.blur(map, across, result, sigma, { 0, 1 })
  end
  return result
end

---The range that holds nearly all of a map, so that a few glints or holes do not set the contrast.
---@param map cl.Buffer
---@return number low
---@return number high
local function usual_range(map)
  local samples = cl.buffer("float", { math.min(shape[1], 200), math.min(shape[2], 200) })
  material.resize(samples, map, shape, samples)
  local values = samples:read()
  table.sort(values)
  local outliers = #values // 100
  return values[1 + outliers], values[#values - outliers]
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
  material.add_band(shape, bumps, fine, broad, detail ^ (scale - 1) * (invert and -1 or 1))
  broad = fine
end

local height = cl.buffer("float", shape)
material.stretch(shape, bumps, height, usual_range(bumps))

local normal, occlusion = cl.buffer("uchar4", shape), cl.buffer("float", shape)
normals.normals(shape, height, normal, relief, flip_green)
material.occlude(shape, height, occlusion, relief, largest)

cl.output("height", height, { range = { 0, 1 } })
cl.output("normal", normal)
cl.output("occlusion", occlusion, { range = { 0, 1 } })

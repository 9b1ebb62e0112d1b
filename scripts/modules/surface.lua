-- The shape of a surface from one photograph of it, on the guess that darker is deeper.
local array = require "cl.array"
local cl = require "cl"
local filter = require "cl.filter"
local noise = require "cl.noise"
local surface = {}

local material = cl.program "../kernels/material.cl"

local SCALES = 6

---Something to try the sliders on, when no photograph is given.
---@return cl.Buffer
function surface.cobbles()
  local shape = { 768, 768 }
  local stones = noise.worley(shape, { frequency = 8 })
  local grit = noise.simplex(shape, { frequency = 12, octaves = 6 })
  local grey = "(float4)((float3)(0.15f + 0.6f * exp(-2.5f * x * x) + 0.07f * y), 1.0f)"
  return array.map(grey, { x = stones, y = grit }, { type = "float4" })
end

---@alias surface.Settings { largest: number, detail: number, relief: number, invert: boolean }

---Declares the params that the other functions go by.
---@return surface.Settings
function surface.params()
  local largest = cl.param("largest", 0.04, {
    min = 0.005,
    max = 0.25,
    help = "The largest feature, as a fraction of the photo; anything broader counts as lighting",
  })
  local detail = cl.param("detail", 0.6, { min = 0.1, max = 1.5, help = "The weight of each scale against the last" })
  local relief = cl.param("relief", 0.015, { min = 0, max = 0.2, help = "Depth, as a fraction of the photo" })
  local invert = cl.param("invert", false, { help = "Take lighter as deeper, as with pale mortar" })
  return { largest = largest, detail = detail, relief = relief, invert = invert }
end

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

---@param photo cl.Buffer of float4
---@param settings surface.Settings
---@return cl.Buffer height from 0 to 1
---@return cl.Buffer lighting the broad changes of brightness, which are taken to be no part of the surface
function surface.height(photo, settings)
  local shape = { photo.shape[1], photo.shape[2] or 1 }
  local radius = settings.largest * math.max(shape[1], shape[2]) -- so that resolution does not change the look

  local brightness = cl.buffer("float", shape)
  material.brightness(shape, photo, brightness)

  -- Lighting multiplies the surface's own shade, so dividing by it evens out shadows and exposure alike.
  local lighting, even = blur(brightness, radius), cl.buffer("float", shape)
  material.remove_lighting(shape, brightness, lighting, even)

  -- The difference of two blurs holds the features of one size. Broad ones stand taller than fine ones.
  local bumps = cl.buffer("float", shape)
  local broad = blur(even, radius)
  for scale = 1, SCALES do
    local fine = blur(even, radius / 2.2 ^ scale)
    local weight = settings.detail ^ (scale - 1) * (settings.invert and -1 or 1)
    local band = { sum = bumps, fine = fine, broad = broad, weight = weight }
    array.map("sum + weight * (fine - broad)", band, { into = bumps })
    broad = fine
  end

  local height = cl.buffer("float", shape)
  material.stretch(shape, bumps, height, usual_range(bumps))
  return height, lighting
end

---@param height cl.Buffer
---@param settings surface.Settings
---@param flip_green boolean for DirectX, in place of OpenGL
---@return cl.Buffer
function surface.normal(height, settings, flip_green)
  local side = math.max(height.shape[1], height.shape[2])
  return filter.normal_map(height, { strength = settings.relief * side, flip_green = flip_green })
end

---@param height cl.Buffer
---@param settings surface.Settings
---@return cl.Buffer occlusion 1 where a pixel sees the whole sky
function surface.occlusion(height, settings)
  local occlusion = cl.buffer("float", height.shape)
  material.occlude(height.shape, height, occlusion, settings.relief, settings.largest)
  return occlusion
end

return surface

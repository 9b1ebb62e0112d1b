-- Eroded terrain, from noise or from your own height map. Each step is a stage, so an edit redoes only what follows it.
--   clhost scripts/terrain.lua --out out [--set seed=2] [--input heightmap=sketch.png]
local array = require "cl.array"
local cl = require "cl"
local filter = require "cl.filter"

local noise = cl.program "kernels/terrain/noise.cl"
local erosion = cl.program "kernels/terrain/erosion.cl"
local shading = cl.program "kernels/terrain/shade.cl"
local camera = cl.program "kernels/terrain/view.cl"

local size = cl.param("size", 1024, { min = 16, max = 8192, help = "Cells along a side, when there is no heightmap" })
local seed = cl.param("seed", 1, { min = 0, max = 9999, help = "Picks the landscape" })
local steps = cl.param("erosion", 60, { min = 0, max = 1000, help = "Iterations of erosion at each scale" })
local sea = cl.param("sea", 0.12, { min = 0, max = 1, help = "The height of the sea" })
local relief = cl.param("relief", 0.16, { min = 0.01, max = 0.5, help = "How tall a height of 1 is, in map widths" })
local sun = {
  cl.param("sun_bearing", 245.0, { min = 0, max = 360, help = "Degrees clockwise from north" }),
  cl.param("sun_elevation", 20.0, { min = 1, max = 89, help = "Degrees above the horizon" }),
}

local COARSEST = 128

---Wears the land down at one scale.
---@param land cl.Buffer float4 cells, as erosion.cl describes them; used up
---@param depth number the deepest hollow to fill first
---@param distance integer the widest, in cells
---@return cl.Buffer land
local function weather(land, depth, distance)
  local level, spare = cl.buffer("float", land.shape), cl.buffer("float", land.shape)
  erosion.flood(land, land, level, depth)
  for _ = 1, distance do
    erosion.drain(land, land, level, spare, sea)
    level, spare = spare, level
  end
  erosion.silt_up(land, land, level)

  local share, worn = spare, land:clone()
  local label = ("Eroding at %d x %d"):format(land.shape[1], land.shape[2])
  for step = 1, steps do
    erosion.route(land, land, share, sea)
    erosion.erode(land, land, share, worn, sea)
    land, worn = worn, land
    cl.progress(step, steps, label)
  end
  return land
end

---Water moves one cell a step, so valleys are cut on a small copy of the map first, and gullies on ever larger ones.
---@param height cl.Buffer
---@return cl.Buffer land
local function erode(height)
  local w, h = height.shape[1], height.shape[2]
  local land = cl.buffer("float4", height.shape)
  if steps == 0 or math.max(w, h) <= COARSEST then
    erosion.begin(land, height, land)
    return steps == 0 and land or weather(land, 1, 2 * math.max(w, h))
  end
  local coarse = cl.buffer("float", { (w + 1) // 2, (h + 1) // 2 })
  erosion.shrink(coarse, height, height.shape, coarse)
  erosion.refine(land, erode(coarse), coarse, coarse.shape, height, land)
  return weather(land, 0.002, 16)
end

local is_given = true
local bedrock = cl.input("heightmap", {
  type = "float",
  default = function()
    is_given = false
    return cl.stage("noise", function()
      local height = cl.buffer("float", { size, size })
      noise.mountains(height, height, seed)
      return height
    end)
  end,
})
local shape = bedrock.shape
assert(#shape == 2, "the heightmap must be two-dimensional")
if is_given then
  -- Bytes that are taken for floats give numbers of every size.
  local wild =
    array.sum(array.map("!(fabs(h) < 1e6f) || (h != 0 && fabs(h) < 1e-30f)", { h = bedrock }, { type = "int" }))
  if wild > #bedrock // 100 then
    error "the heightmap's values cannot be heights; if it is a .raw file of bytes, add --input heightmap.bits=8"
  end
end

local height, flow = cl.stage("erosion", function()
  local eroded, drainage = cl.buffer("float", shape), cl.buffer("float", shape)
  erosion.finish(shape, erode(bedrock), eroded, drainage)
  return eroded, drainage
end)

local normal = cl.stage("normal", function()
  return filter.normal_map(height, { strength = relief * math.max(shape[1], shape[2]) })
end)

local color, lit = cl.stage("color", function()
  local map, light = cl.buffer("uchar4", shape), cl.buffer("float4", shape)
  shading.shade(shape, height, flow, light, map, relief, sea, sun)
  return map, light
end)

local view = cl.stage("view", function()
  local width = math.max(shape[1], shape[2], 16)
  local picture = cl.buffer("uchar4", { width, width // 2 })
  camera.render(picture, height, lit, shape, picture, relief, sea, sun)
  return picture
end)

cl.output("height", height, { range = { 0, 1 }, view = "terrain", tolerance = 5e-4 })
cl.output("normal", normal, { tolerance = { abs = 1, outliers = 0.002 } })
cl.output("color", color, { tolerance = { abs = 1, outliers = 0.002 } })
cl.output("view", view, { view = "picture", tolerance = { abs = 1, outliers = 0.002 } })

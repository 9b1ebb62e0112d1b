-- An engine's textures from a photograph of a surface: colour, normals, packed occlusion and roughness, and height.
--   clhost scripts/texture_set.lua --each 'photo=in/*.jpg' --out 'out/{photo}' [--set engine=unity --set format=png]
local array = require "cl.array"
local cl = require "cl"
local filter = require "cl.filter"
local surface = require "modules.surface"

local photo = cl.input("photo", { type = "float4", srgb = true, default = surface.cobbles })
local engine = cl.param("engine", "godot", {
  choices = { "godot", "unity", "unreal" },
  help = "Sets which way green points in the normals, and what each lane of the packed map is",
})
local format = cl.param("format", "dds", {
  choices = { "dds", "png" },
  help = "DDS is compressed and has mips; from PNG the engine makes its own",
})
local size = cl.param("size", 1024, {
  choices = { 32, 64, 128, 256, 512, 1024, 2048, 4096 },
  help = "Pixels along a side. The largest square in the middle of the photo is used",
})
local settings = surface.params()
local evenness =
  cl.param("even", 0.5, { min = 0, max = 1, help = "How much of the lighting to take out of the colour" })
local roughness = cl.param("roughness", 0.7, { min = 0, max = 1, help = "Of the surface as a whole" })
local wear = cl.param("wear", 0.4, { min = 0, max = 1, help = "How much smoother the high places are than the low" })
local metallic = cl.param("metallic", 0.0, { min = 0, max = 1 })

local square = cl.stage("square", function()
  assert(#photo.shape == 2, "the photo must be a picture")
  local width, height = photo.shape[1], photo.shape[2]
  local side = math.min(width, height)
  local middle = photo:clone { origin = { (width - side) // 2, (height - side) // 2 }, size = { side, side } }
  return filter.resize(middle, { size, size })
end)

local height, lighting, occlusion = cl.stage("shape", function()
  local heights, light = surface.height(square, settings)
  return heights, light, surface.occlusion(heights, settings)
end)

local color = array.map(
  "(float4)(photo.xyz * pow((usual + 0.004f) / (light + 0.004f), evenness), photo.w)",
  { photo = square, light = lighting, usual = array.mean(lighting), evenness = evenness }
)

-- Unity's mask map has metal, occlusion, detail and smoothness. The others have occlusion, roughness and metal.
local packing = engine == "unity" and "(float4)(metal, open, 0.0f, 1.0f - %s)" or "(float4)(open, %s, metal, 1.0f)"
local packed = array.map(
  packing:format "clamp(rough + wear * (0.5f - height), 0.0f, 1.0f)",
  { open = occlusion, height = height, rough = roughness, wear = wear, metal = metallic },
  { type = "float4" }
)

---@param options cl.OutputOptions
---@return cl.OutputOptions options for the chosen format
local function texture(options)
  options.format = format
  if format ~= "dds" then
    options.mips, options.compress = nil, nil
  end
  return options
end

cl.output("color", color, texture { srgb = true, mips = true, compress = "bc7", tolerance = 1e-4 })
cl.output(
  "normal",
  surface.normal(height, settings, engine == "unreal"),
  texture { mips = { normal = true }, compress = "bc5", tolerance = { abs = 1, outliers = 0.002 } }
)
-- Its fourth lane is no alpha, so the others are not weighted by it.
cl.output("packed", packed, texture { mips = { weighted = false }, compress = "bc7", tolerance = 1e-3 })
cl.output("height", height, { format = "png", bits = 16, tolerance = 1e-3 })

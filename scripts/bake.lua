-- Occlusion, thickness and tangent-space normals from a detailed mesh, on the UVs of a simple one.
-- It refines as you watch.
--   clhost scripts/bake.lua --preview
--   clhost scripts/bake.lua --input detailed=sculpt.obj --input simple=game.glb --set size=2048 --out out
local array = require "cl.array"
local cl = require "cl"
local filter = require "cl.filter"
local mesh = require "cl.mesh"
local ring = require "modules.ring"

local bake = cl.program "kernels/bake.cl"
local detailed = cl.input("detailed", { type = "mesh", default = ring.detailed })
local simple = cl.input("simple", { type = "mesh", tangents = true, default = ring.simple })
local size = cl.param("size", 512, { min = 16, max = 8192, help = "Texels along a side" })
local rays = cl.param("rays", 64, { min = 1, max = 4096, help = "For each texel. More make less noise" })
local reach = cl.param("reach", 0.03, {
  min = 0.001,
  max = 0.5,
  help = "How far the detailed mesh may be from the simple one, as a part of its diagonal",
})
local distance = cl.param("distance", 0.25, {
  min = 0.01,
  max = 1,
  help = "How far a ray looks, and the thickness that is white, as a part of the diagonal",
})
local green =
  cl.param("green", "up", { choices = { "up", "down" }, help = "Up for Unity, Godot and Blender; down for Unreal" })

local RAYS_A_FRAME = 4
local shape = { size, size }

local bvh, diagonal, gap = cl.stage("hierarchy", function()
  local low, high = table.unpack(mesh.bounds(detailed))
  local squares, furthest = 0, 0
  for axis = 1, 3 do
    squares, furthest = squares + (high[axis] - low[axis]) ^ 2, math.max(furthest, high[axis], -low[axis])
  end
  assert(squares > 0, "the detailed mesh has no size")
  -- Floats are coarser far from the origin.
  return mesh.bvh(detailed), math.sqrt(squares), 1e-5 * math.sqrt(squares) + 1e-6 * furthest
end)

local surface = cl.stage("surface", function()
  -- Only what is needed, since each buffer becomes a picture.
  local texels = mesh.rasterize({
    positions = simple.positions,
    triangles = simple.triangles,
    normals = simple.normals or mesh.normals(simple),
    tangents = simple.tangents,
    uvs = simple.uvs,
  }, shape)
  local points, normals, facings = cl.buffer("float3", shape), cl.buffer("float3", shape), cl.buffer("float3", shape)
  bake.project(shape, {
    bvh = bvh,
    triangles = detailed.triangles,
    vertex_points = detailed.positions,
    vertex_normals = detailed.normals or mesh.normals(detailed),
    covered = texels.triangle,
    simple_points = texels.positions,
    simple_normals = texels.normals,
    reach = reach * diagonal,
    points = points,
    normals = normals,
    facings = facings,
  })
  local map = cl.buffer("float3", shape)
  bake.to_tangent_space(shape, normals, texels.normals, texels.tangents, green == "up" and 1 or -1, map)
  local mask = array.map("dot(f, f) > 0", { f = facings }, { type = "uchar" })
  -- Filtering and mips read beyond an island's edge, so the texels there take the nearest island's values.
  return { points = points, normals = normals, facings = facings, mask = mask, map = filter.dilate(map, mask) }
end)

-- The normal map is right only with these tangents, so the engine should get this mesh.
cl.output("simple", simple, { format = "glb", tolerance = 1e-4 })
cl.output(
  "normals",
  surface.map,
  { format = "png", bits = 8, range = { -1, 1 }, tolerance = { abs = 0.01, outliers = 0.01 } }
)

local sums, done = cl.buffer("float2", shape), 0
cl.on_frame(function()
  local count = math.min(RAYS_A_FRAME, rays - done)
  bake.gather(shape, bvh, surface.points, surface.normals, surface.facings, done, count, gap, distance * diagonal, sums)
  done = done + count
  local filled <close> = filter.dilate(sums, surface.mask)
  for name, lane in pairs { occlusion = "x", thickness = "y" } do
    local mean <close> = array.map(("sum.%s / n"):format(lane), { sum = filled, n = done }, { type = "float" })
    local view = name == "occlusion" and "picture" or nil
    cl.output(
      name,
      mean,
      { format = "png", bits = 8, range = { 0, 1 }, view = view, tolerance = { abs = 0.01, outliers = 0.02 } }
    )
  end
  if done == rays then
    cl.stop()
  end
end, { frames = math.ceil(rays / RAYS_A_FRAME) })

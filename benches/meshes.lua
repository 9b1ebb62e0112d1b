-- Times the mesh routines on a bumpy torus and a gyroid. Prints `name seconds` for each repeat, and saves what
-- meshes.py checks. Usage: clhost meshes.lua -- FOLDER RAYS SIDE_OF_THE_FIELD
local array = require "cl.array"
local cl = require "cl"
local measure = require "measure"
local mesh = require "cl.mesh"

local folder, rays, side = arg[1], math.tointeger(tonumber(arg[2])), math.tointeger(tonumber(arg[3]))

local torus
for _, kind in ipairs { "obj", "glb" } do
  measure("load_" .. kind, function()
    torus = cl.load(("%s/torus.%s"):format(folder, kind))
  end)
  assert(#torus.triangles == 1 << 20 and #torus.positions == 1 << 19)
end

local bvh
measure("build", function()
  bvh = mesh.bvh(torus)
end)

local origins = cl.load(folder .. "/origins.npy", { type = "float3" }):slice(0, rays)
local directions = cl.load(folder .. "/directions.npy", { type = "float3" }):slice(0, rays)
local hits
measure("rays", function()
  -- Their memory goes back to the pool now, as it would in a frame loop, and not when Lua next collects.
  for _, buffer in pairs(hits or {}) do
    buffer:release()
  end
  hits = mesh.raycast(bvh, origins, directions)
end)
cl.save(folder .. "/distances.npy", hits.distance)

local field, bounds
measure("distance_field", function()
  field, bounds = mesh.distance_field(torus, { side, side, side }, { into = field })
end)
cl.save(folder .. "/field.npz", { field = field, bounds = cl.upload("float3", bounds) })

local waves = "dot(sinpi(8 * uvw), cospi(8 * uvw.yzx))"
local gyroid, surface = array.map(waves, {}, { shape = { 256, 256, 256 }, type = "float" }), nil
measure("surface", function()
  for _, buffer in pairs(surface or {}) do
    buffer:release()
  end
  surface = mesh.from_volume(gyroid, { cap = false })
end)
cl.save(folder .. "/gyroid.npy", gyroid)
cl.save(folder .. "/surface.npz", surface)

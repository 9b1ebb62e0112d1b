-- A rock for an engine: noise in a volume, the surface of that, and its colours, as a GLB file.
--   clhost scripts/rock.lua --preview
--   clhost scripts/rock.lua --each seed=1..8 --out 'out/{seed}'
local cl = require "cl"
local mesh = require "cl.mesh"

local kernels = cl.program "kernels/rock.cl"
local seed = cl.param("seed", 1, { min = 0, max = 9999 })
local size = cl.param(
  "size",
  112,
  { min = 8, max = 512, help = "Cells along a side. Twice as many make four times the triangles" }
)
local cuts = cl.param("cuts", 22, { min = 0, max = 64, help = "Flat faces" })
local wear = cl.param("wear", 0.06, { min = 0.01, max = 0.4, help = "How round their edges are" })
local roughness = cl.param("roughness", 0.5, { min = 0, max = 1 })
local cracks = cl.param("cracks", 0.6, { min = 0, max = 1 })
local stone = cl.param("stone", { 0.68, 0.65, 0.61 }, { type = "color" })
local moss = cl.param("moss", 0.5, { min = 0, max = 1 })

local field, rock, bvh = cl.stage("shape", function()
  local planes, volume = cl.buffer("float4", cuts), cl.buffer("float", { size, size, size })
  kernels.choose_cuts(planes, seed, planes)
  kernels.carve(volume, planes, cuts, seed, wear, roughness, cracks, volume)
  local surface = mesh.from_volume(volume, { bounds = { { -1, -1, -1 }, { 1, 1, 1 } } })
  return volume, surface, mesh.bvh(surface)
end)

local colors = cl.buffer("float4", #rock.positions)
kernels.paint(colors, bvh, rock.positions, rock.normals, seed, { stone[1], stone[2], stone[3] }, moss, 2 / size, colors)

local painted = { positions = rock.positions, triangles = rock.triangles, normals = rock.normals, colors = colors }
cl.output("rock", painted, { tolerance = { abs = 2e-3, outliers = 0.02 } })
cl.output("field", field, { view = "signed", tolerance = 1e-4 })

-- A mesh's per-vertex buffers at points of its surface: the texels of its UVs, or points at random.
local bvh = require "cl.mesh.bvh"
local cl = require "cl"
local expect = require "cl.private.expect"
local given = require "cl.mesh.given"
local map = require "cl.array.map"
local measures = require "cl.mesh.measures"
local queries = require "cl.mesh.queries"
local reduce = require "cl.array.reduce"
local scan = require "cl.array.scan"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

--- Each per-vertex buffer of a mesh at some points. Floats are interpolated, and other types take the nearest corner's.
---@param mesh cl.Mesh
---@param triangle cl.Buffer of each point; with -1, its values are zeros
---@param weights cl.Buffer
---@return table<string, cl.Buffer>
local function sample(mesh, triangle, weights)
  local record = {}
  for name, values in pairs(mesh) do
    if name ~= "triangles" and expect.is_buffer(values) and #values == #mesh.positions then
      local element = types.of(values.type)
      local text = ("%s#define BLENDS %d"):format(types.declare("T", element), element.kind == "float" and 1 or 0)
      record[name] = cl.buffer(values.type, triangle.shape)
      local range = target.items(#triangle)
      target
        .build("mesh/blend.cl", text)
        .blend(range, values, mesh.triangles, triangle, weights, #triangle, record[name])
    end
  end
  return record
end

---@param who string
---@param mesh cl.Mesh
---@param what string
---@param values any
---@param name string
local function expect_per_vertex(who, mesh, what, values, name)
  given.buffer_of(who, what, values, name)
  if #values ~= #mesh.positions then
    expect.fail("%s needs one of %s for each of %d vertices, not %d", who, what, #mesh.positions, #values)
  end
end

--- Pictures of a mesh in the space of its UVs: each per-vertex buffer at the centre of each texel, and `triangle`,
--- which is -1 where there is none. Where triangles overlap, the first is taken.
---@param mesh cl.Mesh
---@param shape integer[]
---@param ... nil
---@return table<string, cl.Buffer>
function M.rasterize(mesh, shape, ...)
  local who = "mesh.rasterize"
  expect.no_more(who, 2, ...)
  local _, triangles = given.mesh(who, mesh)
  if mesh.uvs == nil then
    expect.fail("%s needs a mesh with `uvs`; unwrap it in a modelling tool, and export its UVs", who)
  end
  expect_per_vertex(who, mesh, "the uvs", mesh.uvs, "float2")
  shape = given.shape(who, "its shape", shape, 2)
  local flat <close> = map.map("(float3)(p * sides, 0.0f)", { p = mesh.uvs, sides = shape }, { type = "float3" })
  local low, high = table.unpack(measures.bounds { positions = flat })
  if high[1] > low[1] and (high[1] <= 0 or high[2] <= 0 or low[1] >= shape[1] or low[2] >= shape[2]) then
    local detail = ("they start at %g, %g"):format(low[1] / shape[1], low[2] / shape[2])
    expect.warn(who .. " finds no UVs between 0 and 1", detail, "subtract whole numbers to bring a tile there")
  end
  -- A ray through each texel leaves no gap between triangles, and costs the same however large or small they are.
  local tree <close> = bvh.over(who, flat, triangles)
  local centres <close> = map.map("(float3)(at.x + 0.5f, at.y + 0.5f, 0.0f)", {}, { shape = shape, type = "float3" })
  local hits = queries.raycast(tree, centres, { 0, 0, 1 })
  local _ <close> = hits.distance
  local weights <close> = hits.weights
  local pictures = sample(mesh, hits.triangle, weights)
  pictures.triangle = hits.triangle
  return pictures
end

--- The running sum of the triangles' shares of the points, as integers, which add up exactly. Nil if it is 0.
---@param program cl.Program
---@param mesh cl.Mesh
---@param density cl.Buffer|userdata
---@return cl.Buffer?
local function add_up_shares(program, mesh, density)
  local count = #mesh.triangles
  local shares <close> = target.scratch("float", count)
  program.weigh(target.items(count), mesh.positions, #mesh.positions, mesh.triangles, count, density, shares)
  local most = count > 0 and reduce.max(shares) or 0
  if most < 1e-37 then
    return nil
  end
  local whole = map.map("share / most * 0x1p34f", { share = shares, most = most }, { type = "ulong" })
  return scan.scan(whole, { into = whole })
end

--- Points spread evenly over a mesh's area, with normals and the mesh's other per-vertex buffers.
---@param mesh cl.Mesh
---@param count integer
---@param options? { seed?: integer, density?: cl.Buffer } `density` is a float for each vertex
---@param ... nil
---@return cl.Mesh points with no `triangles`
function M.scatter(mesh, count, options, ...)
  local who = "mesh.scatter"
  expect.no_more(who, 3, ...)
  options = expect.options(who, options, { "seed", "density" })
  local positions, triangles = given.mesh(who, mesh)
  count = expect.integer(who, "its count", count, 0, given.MOST_VERTICES)
  local seed = expect.integer(who, "seed", options.seed or 0, math.mininteger, math.maxinteger)
  if options.density ~= nil then
    expect_per_vertex(who, mesh, "the densities", options.density, "float")
  end
  if mesh.normals ~= nil then
    expect_per_vertex(who, mesh, "the normals", mesh.normals, "float3")
  end
  local program, density = target.build("mesh/scatter.cl", ""), options.density or cl.null
  local totals <close> = add_up_shares(program, mesh, density)
  if not totals and count > 0 then
    cl.warn(who .. " gives no points, because no triangle has any area, or any density")
    count = 0
  end

  local chosen <close> = target.scratch("int", count)
  local weights <close> = target.scratch("float3", count)
  local facing = target.scratch("float3", count)
  local range = target.items(count)
  program.choose(
    range,
    positions,
    triangles,
    #triangles,
    density,
    totals or cl.null,
    count,
    seed,
    chosen,
    weights,
    facing
  )
  local points = sample(mesh, chosen, weights)
  points.normals = points.normals and map.map("normalize(n)", { n = points.normals }, { into = facing }) or facing
  return points
end

return M

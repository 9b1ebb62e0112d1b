-- Meshes of a volume's level surface, and of a picture of heights.
local cl = require "cl"
local cubes = require "cl.mesh.cubes"
local expect = require "cl.private.expect"
local given = require "cl.mesh.given"
local scan = require "cl.array.scan"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

local SAMPLES_A_WORD = 32

---@param vertices integer
---@param triangles integer
---@return cl.Mesh
local function room_for_mesh(vertices, triangles)
  return {
    positions = target.scratch("float3", vertices),
    normals = target.scratch("float3", vertices),
    triangles = target.scratch("uint3", triangles),
  }
end

--- The surface at which a volume has some value, with normals. Inside is below the level, and a NaN is outside.
--- The surface is closed where it meets the bounds, unless `cap` is false.
---@param volume cl.Buffer of scalars, with a value for the centre of each cell
---@param options? { level?: number, bounds?: cl.Bounds, cap?: boolean } by default 0, and from 0 to the shape
---@param ... nil
---@return cl.Mesh
function M.from_volume(volume, options, ...)
  local who = "mesh.from_volume"
  expect.no_more(who, 2, ...)
  options = expect.options(who, options, { "level", "bounds", "cap" })
  local element, size =
    types.inside(who, "its volume", volume, "scalars"), given.shape(who, "a volume", volume.shape, 3)
  local level = expect.number(who, "level", options.level or 0)
  local rim = (options.cap == nil or expect.flag(who, "cap", options.cap)) and 1 or 0
  if math.min(table.unpack(size)) + rim < 2 then
    return room_for_mesh(0, 0)
  end
  local low, sides = given.box(who, options.bounds or { { 0, 0, 0 }, size })
  local program = target.build("mesh/volume.cl", types.declare("T", element))
  local cases <close> = cl.upload("ushort", target.once("mesh cubes", cubes.tabulate))

  local words = { target.tiles(size[1] + 2 * rim, SAMPLES_A_WORD), size[2] + 2 * rim, size[3] + 2 * rim }
  local count = shapes.count(words)
  local bits <close> = target.scratch("uint", count)
  local edges <close> = target.scratch("uint4", count)
  local starts <close> = target.scratch("ulong2", count + 1)
  program.classify(target.items(count), volume, size, rim, words, level, bits)
  program.count(target.items(count + 1), cases, bits, size, rim, words, edges, starts)
  local vertices, triangles = table.unpack(scan.scan(starts, { exclusive = true, into = starts }):get(count))
  if vertices > given.MOST_VERTICES then
    expect.fail("%s makes at most 2^30 vertices, and this surface has %d", who, vertices)
  end

  local mesh, range = room_for_mesh(vertices, triangles), target.items(count)
  local cell, positions, normals =
    { sides[1] / size[1], sides[2] / size[2], sides[3] / size[3] }, mesh.positions, mesh.normals
  program.make_vertices(range, volume, size, rim, words, level, bits, edges, starts, low, cell, positions, normals)
  program.make_triangles(range, cases, bits, size, rim, words, edges, starts, mesh.triangles)
  return mesh
end

--- A grid with a vertex for each element, and normals and UVs. Rows run along x and follow along z; y is up.
--- The outermost vertices are on the bounds, whose y are those of the heights 0 and 1.
---@param heights cl.Buffer of scalars
---@param options? { bounds?: cl.Bounds } by default, vertices are 1 apart and heights are as they stand
---@param ... nil
---@return cl.Mesh
function M.from_heights(heights, options, ...)
  local who = "mesh.from_heights"
  expect.no_more(who, 2, ...)
  options = expect.options(who, options, { "bounds" })
  local element = types.inside(who, "its heights", heights, "scalars")
  local size = given.shape(who, "a picture of heights", heights.shape, 2)
  local across, along = size[1] - 1, size[2] - 1
  if across < 1 or along < 1 or #heights > given.MOST_VERTICES then
    expect.fail("%s takes from 2 x 2 up to 2^30 heights, not %s", who, shapes.show(size))
  end
  local low, sides = given.box(who, options.bounds or { { 0, 0, 0 }, { across, 1, along } })
  local mesh, scale = room_for_mesh(#heights, 2 * across * along), { sides[1] / across, sides[2], sides[3] / along }
  mesh.uvs = target.scratch("float2", #heights)
  local program = target.build("mesh/heights.cl", types.declare("T", element))
  program.make_grid(
    target.items(#heights),
    heights,
    size,
    low,
    scale,
    mesh.positions,
    mesh.normals,
    mesh.uvs,
    mesh.triangles
  )
  return mesh
end

return M

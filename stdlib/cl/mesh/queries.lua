-- Rays, closest points and signed distances, for whole buffers at once.
local bvh = require "cl.mesh.bvh"
local cl = require "cl"
local expect = require "cl.private.expect"
local given = require "cl.mesh.given"
local measures = require "cl.mesh.measures"
local shapes = require "cl.private.shapes"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

-- Windows resets a GPU whose launch takes two seconds, so a field is found in parts.
local CELLS_A_LAUNCH = 1 << 21
-- Rays differ greatly in their cost, and a group keeps its place on a GPU until its slowest is done.
local RAYS_A_GROUP = 64
-- The cells that a field's default bounds leave on each side of the mesh.
local MARGIN = 2

---@class cl.Hits What was found for each ray or point.
---@field distance cl.Buffer Floats, which are infinite where nothing was.
---@field triangle cl.Buffer Ints, which are -1 there.
---@field weights cl.Buffer Of the triangle's three corners, as float3.
---@field positions? cl.Buffer The points that `closest` found.

--- Each has a program of its own, so that using one does not build the others.
---@param name string
---@return cl.Kernel
local function kernel(name)
  return target.build("mesh/queries.cl", "#define " .. name:upper())[name]
end

--- Checks the arguments that `raycast` and `closest` share.
---@param who string
---@param tree any
---@param options any
---@return number limit
local function limit_of(who, tree, options)
  local limit = expect.options(who, options, { "limit" }).limit or math.huge
  if not expect.is_buffer(tree) or types.of(tree.type).name ~= "clhost_bvh" then
    expect.fail("%s takes what mesh.bvh gives as its first argument, not %s", who, expect.show(tree))
  end
  return limit == math.huge and limit or expect.number(who, "limit", limit, 0)
end

---@param shape integer[]
---@return cl.Hits
local function room_for_hits(shape)
  return {
    distance = target.scratch("float", shape),
    triangle = target.scratch("int", shape),
    weights = target.scratch("float3", shape),
  }
end

---@param what string
---@param value any
---@return cl.Buffer
local function vectors(what, value)
  if type(value) == "table" then
    return cl.upload("float3", { given.vector("mesh.raycast", "all its " .. what, value) })
  end
  given.buffer_of("mesh.raycast", "its " .. what, value, "float3")
  return value
end

--- Where each ray first meets the mesh, from either side.
---@param tree cl.Buffer from `mesh.bvh`
---@param origins cl.Buffer|number[] float3s, or one `{x, y, z}` for all the rays
---@param directions cl.Buffer|number[] the same; they may have any length
---@param options? { limit?: number } the greatest distance to look
---@param ... nil
---@return cl.Hits
function M.raycast(tree, origins, directions, options, ...)
  expect.no_more("mesh.raycast", 4, ...)
  local limit = limit_of("mesh.raycast", tree, options)
  local from, towards = vectors("origins", origins), vectors("directions", directions)
  if #from ~= #towards and #from ~= 1 and #towards ~= 1 then
    expect.fail("mesh.raycast needs a direction for each of its %d origins, or one for all, not %d", #from, #towards)
  end
  local hits = room_for_hits((#from == 1 and towards or from).shape)
  local count, from_step, towards_step = #hits.distance, #from == 1 and 0 or 1, #towards == 1 and 0 or 1
  local raycast, distance, triangle, weights = kernel "raycast", hits.distance, hits.triangle, hits.weights
  local range = { count, group = math.min(RAYS_A_GROUP, cl.info(raycast).max_group), round_up = true }
  raycast(range, tree, from, from_step, towards, towards_step, count, limit, distance, triangle, weights)
  return hits
end

--- The point of the mesh that is nearest to each of these.
---@param tree cl.Buffer from `mesh.bvh`
---@param points cl.Buffer of float3
---@param options? { limit?: number } the greatest distance to look
---@param ... nil
---@return cl.Hits
function M.closest(tree, points, options, ...)
  expect.no_more("mesh.closest", 3, ...)
  local limit = limit_of("mesh.closest", tree, options)
  given.buffer_of("mesh.closest", "its points", points, "float3")
  local hits, range = room_for_hits(points.shape), target.items(#points)
  hits.positions = target.scratch("float3", points.shape)
  kernel "closest"(range, tree, points, #points, limit, hits.distance, hits.triangle, hits.positions, hits.weights)
  return hits
end

--- Bounds around a mesh in which the cells are cubes.
---@param mesh cl.Mesh
---@param shape integer[]
---@return cl.Bounds
local function bounds_around(mesh, shape)
  local low, high = table.unpack(measures.bounds(mesh))
  local cell, bounds = 0, { {}, {} }
  for axis = 1, 3 do
    cell = math.max(cell, (high[axis] - low[axis]) / math.max(shape[axis] - 2 * MARGIN, 1))
  end
  for axis = 1, 3 do
    local middle, reach = (low[axis] + high[axis]) / 2, (cell > 0 and cell or 1) * math.max(shape[axis], 1) / 2
    bounds[1][axis], bounds[2][axis] = middle - reach, middle + reach
  end
  return bounds
end

--- The distance to a mesh from the centre of each cell of a volume, negative inside.
---@param mesh cl.Mesh
---@param shape integer[]
---@param options? { bounds?: cl.Bounds, into?: cl.Buffer } by default, cubic cells with two to spare on each side
---@param ... nil
---@return cl.Buffer field of floats
---@return cl.Bounds bounds
function M.distance_field(mesh, shape, options, ...)
  local who = "mesh.distance_field"
  expect.no_more(who, 3, ...)
  options = expect.options(who, options, { "bounds", "into" })
  local positions, triangles = given.mesh(who, mesh)
  shape = given.shape(who, "its shape", shape, 3)
  local bounds = options.bounds or bounds_around(mesh, shape)
  local low, sides = given.box(who, bounds)
  local field, count = expect.result(who, options.into, "float", shape), shapes.count(shape)
  local cell = { sides[1] / shape[1], sides[2] / shape[2], sides[3] / shape[3] }
  local tree <close> = bvh.over(who, positions, triangles)
  for first = 0, count - 1, CELLS_A_LAUNCH do
    local cells = math.min(CELLS_A_LAUNCH, count - first)
    kernel "distances"(target.items(cells), tree, shape, first, first + cells, low, cell, field)
  end
  return field, bounds
end

return M

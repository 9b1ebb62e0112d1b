-- A mesh's bounds and its smooth normals.
local cl = require "cl"
local expect = require "cl.private.expect"
local given = require "cl.mesh.given"
local reduce = require "cl.array.reduce"
local target = require "cl.private.target"
local M = {}

local CORNERS = { code = "#include <clhost/mesh/corners.h>" }

--- The box around a mesh's vertices, but for any that are not finite. With none, both corners are the origin.
---@param mesh cl.Mesh
---@param ... nil
---@return cl.Bounds
function M.bounds(mesh, ...)
  expect.no_more("mesh.bounds", 1, ...)
  local positions = given.points("mesh.bounds", mesh)
  if #positions > 0 then
    -- One program finds both, since the least of the negated points is the negated greatest.
    local least = "is_usable(p) ? way * p : (float3)(FLT_MAX)"
    local low = reduce.min(least, { p = positions, way = 1.0 }, CORNERS) --[[@as number[] ]]
    local high = reduce.min(least, { p = positions, way = -1.0 }, CORNERS) --[[@as number[] ]]
    if low[1] <= -high[1] then
      return { low, { 0 - high[1], 0 - high[2], 0 - high[3] } }
    end
  end
  return { { 0.0, 0.0, 0.0 }, { 0.0, 0.0, 0.0 } }
end

--- Smooth normals, as a buffer of float3. Vertices at one position get the same, so a seam in the UVs does not show.
---@param mesh cl.Mesh
---@param options? { into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.normals(mesh, options, ...)
  expect.no_more("mesh.normals", 2, ...)
  options = expect.options("mesh.normals", options, { "into" })
  local positions, triangles = given.mesh("mesh.normals", mesh)
  local count, program = #positions, target.build("mesh/normals.cl", "")
  local normals = expect.result("mesh.normals", options.into, "float3", positions.shape, positions)
  local slots = 1
  while slots < 2 * count do
    slots = 2 * slots
  end
  local hashed <close> = cl.buffer("uint", slots)
  local leaders <close> = target.scratch("uint", count)
  local sums <close> = cl.buffer("uint", 6 * count)
  program.weld(target.items(count), positions, count, hashed, slots - 1, leaders)
  program.add_up(target.items(#triangles), positions, count, triangles, #triangles, leaders, sums)
  program.finish(target.items(count), leaders, sums, count, normals)
  return normals
end

return M

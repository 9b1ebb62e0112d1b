-- The meshes that bake.lua falls back on: a ring of twisted cord, and a plain one of about its shape.
local array = require "cl.array"
local cl = require "cl"
local mesh = require "cl.mesh"
local ring = {}

-- `turn` goes from 0 to 1 around the ring and around its tube.
local PLACE = [[
  float3 place(float2 turn, float detail) {
    float strand = fabs(sinpi(5 * turn.y + 9 * turn.x)), fibre = fabs(sinpi(30 * turn.y - 50 * turn.x));
    float relief = 0.3f * sqrt(strand + 0.01f) + 0.03f * fibre - 0.25f;
    float tube = (0.3f + 0.1f * cospi(2 * turn.x)) * (1 + detail * relief);
    float out = 1 + tube * cospi(2 * turn.y);
    return (float3)(out * cospi(2 * turn.x), tube * sinpi(2 * turn.y), out * sinpi(2 * turn.x));
  }]]

--- A flat grid, rolled up.
---@param around integer quads around the ring
---@param across integer quads around its tube
---@param detail number
---@return cl.Mesh
local function rolled(around, across, detail)
  local grid = mesh.from_heights(cl.buffer("float", { around + 1, across + 1 }))
  -- The remainder gives both sides of a seam the very same points, so that they share their normals.
  local turn = "place(fmod(p.xz, quads) / quads, detail)"
  grid.positions = array.map(
    turn,
    { p = grid.positions, quads = { around, across }, detail = detail },
    { code = PLACE }
  )
  grid.normals = mesh.normals(grid)
  return grid
end

---@return cl.Mesh
function ring.detailed()
  return rolled(480, 192, 1.0)
end

---@return cl.Mesh
function ring.simple()
  local simple = rolled(40, 16, 0.0)
  local along = "(float4)(normalize(cross(n, cross((float3)(-p.z, 0, p.x), n))), 1)"
  simple.tangents = array.map(along, { p = simple.positions, n = simple.normals }, { type = "float4" })
  return simple
end

return ring

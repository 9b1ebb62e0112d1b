-- Checks on the meshes, vectors and boxes that a script passes.
local expect = require "cl.private.expect"
local types = require "cl.private.types"
local given = {}

--- The least and the greatest corner of a box, each as `{x, y, z}`.
---@alias cl.Bounds number[][]

--- A hierarchy has 27 bits for a triangle's place, and a vertex's index must be an `int`.
given.MOST_TRIANGLES, given.MOST_VERTICES = 1 << 27, 1 << 30

---@param who string
---@param what string
---@param buffer any
---@param name string
function given.buffer_of(who, what, buffer, name)
  local element = types.inside(who, what, buffer)
  if element.name ~= name then
    local message = "%s takes a buffer of %s as %s, not of %s; array.map makes one, with { type = %q }"
    expect.fail(message, who, name, what, element.name, name)
  end
end

--- A mesh that may be only points.
---@param who string
---@param mesh any
---@return cl.Buffer positions
function given.points(who, mesh)
  if type(mesh) ~= "table" or mesh.positions == nil then
    expect.fail("%s takes a mesh, which is a table with `positions`, not %s", who, expect.show(mesh))
  end
  given.buffer_of(who, "a mesh's positions", mesh.positions, "float3")
  if #mesh.positions > given.MOST_VERTICES then
    expect.fail("%s takes at most 2^30 vertices, not %d", who, #mesh.positions)
  end
  return mesh.positions
end

---@param who string
---@param mesh any
---@return cl.Buffer positions
---@return cl.Buffer triangles
function given.mesh(who, mesh)
  local positions = given.points(who, mesh)
  if mesh.triangles == nil then
    expect.fail("%s needs a mesh with `triangles`, and this one is only points", who)
  end
  given.buffer_of(who, "a mesh's triangles", mesh.triangles, "uint3")
  if #mesh.triangles > given.MOST_TRIANGLES then
    expect.fail("%s takes at most 2^27 triangles, not %d", who, #mesh.triangles)
  end
  return positions, mesh.triangles
end

---@param who string
---@param what string
---@param value any
---@return number[]
function given.vector(who, what, value)
  if type(value) ~= "table" or #value ~= 3 then
    expect.fail("%s takes {x, y, z} as %s, not %s", who, what, expect.show(value))
  end
  local vector = {}
  for axis = 1, 3 do
    vector[axis] = expect.number(who, "each coordinate of " .. what, value[axis])
  end
  return vector
end

--- The option `bounds`.
---@param who string
---@param bounds any
---@return number[] low
---@return number[] sides each greater than 0
function given.box(who, bounds)
  if type(bounds) ~= "table" or #bounds ~= 2 then
    expect.fail("%s takes {low, high} as bounds, each of them {x, y, z}, not %s", who, expect.show(bounds))
  end
  local low, high = given.vector(who, "the low corner", bounds[1]), given.vector(who, "the high corner", bounds[2])
  local sides = {}
  for axis, name in ipairs { "x", "y", "z" } do
    sides[axis] = high[axis] - low[axis]
    if sides[axis] <= 0 then
      expect.fail(
        "%s needs bounds that rise along each axis, and %s runs from %g to %g",
        who,
        name,
        low[axis],
        high[axis]
      )
    end
  end
  return low, sides
end

--- The shape of a picture or of a volume.
---@param who string
---@param what string
---@param shape any
---@param dimensions 2|3
---@return integer[]
function given.shape(who, what, shape, dimensions)
  local sides = expect.shape(who, shape)
  if #sides ~= dimensions then
    expect.fail("%s needs %s to have %d sides, not %s", who, what, dimensions, table.concat(sides, " x "))
  elseif math.max(table.unpack(sides)) > 1 << 24 then
    expect.fail("%s takes sides of up to 2^24, not %s", who, table.concat(sides, " x "))
  end
  return sides
end

return given

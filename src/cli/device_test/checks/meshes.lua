-- Meshes. The subject is an octahedron, |x| + |y| + |z| = 1, with each face cut into many triangles.
local cl = require "cl"
local compare = require "compare"
local mesh = require "cl.mesh"
local grid, list, same = compare.grid, compare.list, compare.same

local CUTS, ROOT_3 = compare.LONG > 10000 and 8 or 2, math.sqrt(3)

---@return cl.Mesh
local function octahedron()
  local positions, triangles = {}, {}
  for octant = 0, 7 do
    local x, y, z = 1 - 2 * (octant & 1), 1 - (octant & 2), 1 - (octant & 4) // 2
    local function add(...)
      for _, at in ipairs { ... } do
        positions[#positions + 1] = { x * at[1] / CUTS, y * at[2] / CUTS, z * (CUTS - at[1] - at[2]) / CUTS }
      end
      local last = #positions - 1
      triangles[#triangles + 1] = x * y * z > 0 and { last - 2, last - 1, last } or { last - 2, last, last - 1 }
    end
    for i = 0, CUTS - 1 do
      for j = 0, CUTS - 1 - i do
        add({ i, j }, { i + 1, j }, { i, j + 1 })
        if i + j < CUTS - 1 then
          add({ i + 1, j }, { i + 1, j + 1 }, { i, j + 1 })
        end
      end
    end
  end
  return { positions = cl.upload("float3", positions), triangles = cl.upload("uint3", triangles) }
end

---@param p number[]
---@return number
local function sum_of_sizes(p)
  return math.abs(p[1]) + math.abs(p[2]) + math.abs(p[3])
end

--- Points whose coordinates are each between 0.3 and 0.42 from 0, so that each is nearest to the inside of a face.
---@return number[][]
local function near_faces()
  local numbers = compare.integers(3 * 99, -120, 120)
  return list(99, function(index)
    return list(3, function(axis)
      local number = numbers[3 * index + axis + 1]
      return (number < 0 and -0.3 or 0.3) + number / 1000
    end)
  end)
end

cl.action("mesh.bounds", function()
  same("the bounds", mesh.bounds(octahedron()), { { -1, -1, -1 }, { 1, 1, 1 } })
end)

cl.action("mesh.normals", function()
  local subject = octahedron()
  local positions = subject.positions:read()
  -- On an edge or at a tip, the faces that meet there count alike.
  local expected = list(#positions, function(index)
    local signs = list(3, function(axis)
      local at = positions[index + 1][axis + 1]
      return at > 0 and 1 or at < 0 and -1 or 0
    end)
    local length = math.sqrt(sum_of_sizes(signs))
    return { signs[1] / length, signs[2] / length, signs[3] / length }
  end)
  same("the normals", mesh.normals(subject), expected, 1e-5)
end)

---@param directions number[][]
local function check_rays_from_the_middle(directions)
  local hits = mesh.raycast(mesh.bvh(octahedron()), { 0, 0, 0 }, cl.upload("float3", directions))
  local expected = list(#directions, function(index)
    local d = directions[index + 1]
    return math.sqrt(d[1] ^ 2 + d[2] ^ 2 + d[3] ^ 2) / sum_of_sizes(d)
  end)
  same("the distances", hits.distance, expected, 1e-5)
end

-- A ray at each vertex finds any triangle that the hierarchy has lost, and any gap between two.
cl.action("mesh.bvh", function()
  check_rays_from_the_middle(octahedron().positions:read())
end)

cl.action("mesh.raycast", function()
  check_rays_from_the_middle(near_faces())
end)

cl.action("mesh.closest", function()
  local points = near_faces()
  local expected = list(#points, function(index)
    return math.abs(sum_of_sizes(points[index + 1]) - 1) / ROOT_3
  end)
  same("the distances", mesh.closest(mesh.bvh(octahedron()), cl.upload("float3", points)).distance, expected, 1e-5)
end)

cl.action("mesh.distance_field", function()
  local expected = grid({ 4, 3, 2 }, function(x, y, z)
    return (0.75 + (x + 0.5) * 0.05 + (y + 0.5) * 0.07 + (z + 0.5) * 0.1 - 1) / ROOT_3
  end)
  local bounds = { { 0.25, 0.25, 0.25 }, { 0.45, 0.46, 0.45 } }
  same("the field", (mesh.distance_field(octahedron(), { 4, 3, 2 }, { bounds = bounds })), expected, 1e-5)
end)

cl.action("mesh.from_volume", function()
  local shape = { 37, 5, 4 }
  local slope = grid(shape, function(_, y)
    return y - 2.25
  end)
  local sheet = mesh.from_volume(cl.upload("float", slope, { shape = shape }), { cap = false })
  local positions, area = sheet.positions:read(), 0
  for _, corners in ipairs(sheet.triangles:read()) do
    local a, b, c = positions[corners[1] + 1], positions[corners[2] + 1], positions[corners[3] + 1]
    area = area + ((b[3] - a[3]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[3] - a[3])) / 2
  end
  local expected = grid({ 37, 4 }, function(x, z)
    return { x + 0.5, 2.75, z + 0.5 }
  end)
  same("the positions", positions, expected, 1e-5)
  same("the area that faces up", area, 36 * 3, 1e-3)
end)

--- A slope of 9 x 5 vertices, whose height is x + 2z.
---@return cl.Mesh
local function ramp()
  local heights = grid({ 9, 5 }, function(x, z)
    return x + 2 * z
  end)
  return mesh.from_heights(cl.upload("float", heights, { shape = { 9, 5 } }))
end

cl.action("mesh.from_heights", function()
  local expected = grid({ 9, 5 }, function(x, z)
    return { x, x + 2 * z, z }
  end)
  same("the positions", ramp().positions, expected, 1e-5)
  same("the last triangle", ramp().triangles:get(63), { 35, 43, 44 })
end)

cl.action("mesh.rasterize", function()
  local expected = grid({ 18, 10 }, function(column, row)
    local x, z = column / 2 - 0.25, row / 2 - 0.25
    return x > 0 and x < 8 and z > 0 and z < 4 and { x, x + 2 * z, z } or { 0, 0, 0 }
  end)
  same("the positions", mesh.rasterize(ramp(), { 18, 10 }).positions, expected, 1e-4)
end)

cl.action("mesh.scatter", function()
  local octants = list(8, function()
    return 0
  end)
  for _, p in ipairs(mesh.scatter(octahedron(), 400).positions:read()) do
    same("a point's |x| + |y| + |z|", sum_of_sizes(p), 1, 1e-5)
    local octant = 1 + (p[1] < 0 and 1 or 0) + (p[2] < 0 and 2 or 0) + (p[3] < 0 and 4 or 0)
    octants[octant] = octants[octant] + 1
  end
  same("the points on each face", octants, { 50, 50, 50, 50, 50, 50, 50, 50 }, 1.5)
end)

-- cl.mesh at its edges: rays that must not escape, meshes that are no surface, and mistakes.
-- tests/python/mesh_calls.py compares its results with brute force.
local array, check, cl = require "cl.array", require "check", require "cl"
local mesh, support = require "cl.mesh", require "support.stdlib"

local is_slow = support.simulated or check.device.platform == "rusticl"
local NAN = 0 / 0

local function of(positions, triangles)
  return { positions = cl.upload("float3", positions), triangles = cl.upload("uint3", triangles) }
end

local function one_triangle()
  local subject = of({ { 0, 0, 0 }, { 1, 0, 0 }, { 0, 1, 0 } }, { { 0, 1, 2 } })
  subject.uvs = cl.upload("float2", { { 0, 0 }, { 1, 0 }, { 0, 1 } })
  return subject
end

local escapes = cl.source [[
  #include <clhost/bvh.h>
  #include <clhost/random.h>
  // A quarter each: any way; at a vertex; at a point of an edge; and along an axis, level with a vertex.
  kernel void escapes(global const clhost_bvh *bvh, global const float3 *positions, global const uint3 *triangles,
                      uint count, float3 middle, float radius, global uint *escaped) {
    uint i = get_global_id(0);
    float4 draw = clhost_random_uniform(1, i), more = clhost_random_uniform(2, i);
    uint3 corners = triangles[(uint)(more.w * count) % count];
    float3 a = positions[corners.x], b = positions[corners.y], origin = middle + radius * (2 * draw.xyz - 1);
    float3 direction = i % 4 == 0 ? more.xyz - 0.5f : mix(a, b, i % 4 == 2 ? draw.w : 0.0f) - origin;
    if (i % 4 == 3 && all(fabs(a - middle).xz < radius)) origin.xz = a.xz, direction = (float3)(0, a.y - origin.y, 0);
    bool is_met = i & 4 ? clhost_occluded(bvh, origin, direction, INFINITY)
                        : clhost_ray(bvh, origin, direction, INFINITY).triangle >= 0;
    if (!is_met) atomic_inc(escaped);
  }]]

check.case("no ray escapes from a closed mesh, wherever that is and however small", function()
  local side = support.simulated and 6 or 24
  local bumpy = "length(uvw - 0.5f) - 0.36f + 0.06f * sin(31 * uvw.x) * sin(23 * uvw.y) * sin(29 * uvw.z)"
  local volume = array.map(bumpy, {}, { shape = { side, side, side }, type = "float" })
  local is_repeat = check.imitated or os.getenv "CLHOST_QUIRKS"
  local rays = support.simulated and 200 or (is_slow or is_repeat) and 50000 or 2500000
  for _, place in ipairs { { 0, 1 }, { 0.37, 1e-4 }, { -5000, 3 }, { 1e6, 1e7 } } do
    local at, size = table.unpack(place)
    local ball =
      mesh.from_volume(volume, { bounds = { { at - size, -size, at - size }, { at + size, size, at + size } } })
    local escaped = cl.buffer("uint", 1)
    escapes.escapes(
      rays,
      mesh.bvh(ball),
      ball.positions,
      ball.triangles,
      #ball.triangles,
      { at, 0, at },
      size / 4,
      escaped
    )
    check.equal(escaped:get(0), 0, ("at %g, of size %g"):format(at, size))
  end
end)

check.case("an empty mesh is met by nothing", function()
  local empty = of({}, {})
  empty.uvs = cl.buffer("float2", 0)
  check.equal(mesh.bounds(empty), { { 0, 0, 0 }, { 0, 0, 0 } })
  check.equal(#mesh.normals(empty), 0)
  local hits = mesh.raycast(mesh.bvh(empty), { 0, 0, 0 }, { 1, 0, 0 })
  check.equal({ hits.distance:get(0), hits.triangle:get(0) }, { math.huge, -1 })
  check.equal(mesh.closest(mesh.bvh(empty), cl.buffer("float3", 1)).triangle:get(0), -1)
  check.equal(mesh.distance_field(empty, { 1, 1, 2 }):read(), { math.huge, math.huge })
  check.equal(mesh.rasterize(empty, { 2, 1 }).triangle:read(), { -1, -1 })
  check.equal(#support.warns(function()
    return mesh.scatter(empty, 5).positions
  end, "gives no points"), 0)
  for _, shape in ipairs { { 0, 3, 3 }, { 3, 3, 3 } } do
    check.equal(#mesh.from_volume(cl.buffer("float", shape)).triangles, 0)
  end
  check.equal(#mesh.from_volume(cl.buffer("float", { 4, 1, 4 }), { level = 1, cap = false }).positions, 0)
  check.equal(#mesh.raycast(mesh.bvh(one_triangle()), cl.buffer("float3", 0), { 0, 0, 1 }).distance, 0)
end)

check.case("triangles with no area, with NaNs or with no such vertex are no obstacle to the rest", function()
  local positions =
    { { 0, 0, 0 }, { 4, 0, 0 }, { 0, 4, 0 }, { NAN, 0, 1 }, { 1, 1, math.huge }, { 2, 0, 0 }, { 9, 9, 9 } }
  local flawed = of(positions, { { 0, 1, 3 }, { 6, 6, 6 }, { 0, 5, 1 }, { 4, 1, 2 }, { 0, 1, 2 }, { 0, 1, 7 } })
  check.equal(mesh.bounds(flawed), { { 0, 0, 0 }, { 9, 9, 9 } })
  local tree = support.warns(function()
    return mesh.bvh(flawed)
  end, "triangle 5 is {0, 1, 7}, and there are 7 vertices")
  local origins = cl.upload("float3", { { 1, 1, 5 }, { NAN, 1, 5 }, { 1, 1, 5 }, { 1, 1, 5 }, { 9, 9, 10 } })
  local directions = cl.upload("float3", { { 0, 0, -2 }, { 0, 0, -1 }, { 0, 0, 0 }, { 0, NAN, -1 }, { 0, 0, -1 } })
  check.equal(mesh.raycast(tree, origins, directions).triangle:read(), { 4, -1, -1, -1, -1 })
  check.equal(mesh.closest(tree, origins).triangle:read(), { 4, -1, 4, 4, 1 })
  support.near(mesh.normals(flawed):read { count = 4 }, { { 0, 0, 1 }, { 0, 0, 1 }, { 0, 0, 1 }, { 0, 1, 0 } }, 1e-6)
  check.equal(array.max("fabs(p.z) + fmax(p.x + p.y - 4.001f, 0.0f)", { p = mesh.scatter(flawed, 50).positions }), 0)
end)

check.case("a million coincident triangles are as quick as one", function()
  local count = is_slow and 300 or 1000000
  local pile = {
    positions = array.map("(float3)(i % 3 == 1, i % 3 == 2, 0)", {}, { shape = 3 * count, type = "float3" }),
    triangles = array.map("(uint)(3 * i) + (uint3)(0, 1, 2)", {}, { shape = count, type = "uint3" }),
  }
  local tree = mesh.bvh(pile)
  check.equal(#tree, #mesh.bvh(one_triangle()))
  check.equal(mesh.raycast(tree, { 0.2, 0.2, 1 }, { 0, 0, -1 }).triangle:get(0), 0)
  support.near(mesh.normals(pile):get(3 * count - 1), { 0, 0, 1 }, 1e-6)
end)

check.case("the deepest hierarchy fits a search's stack", function()
  -- Each is half as far out as the one before, and each covers the origin, so no child is ever passed over.
  local positions, triangles = {}, {}
  for k = 0, 59 do
    local at = { 0, 0, 0 }
    at[k % 3 + 1] = 0.5 ^ (k // 3)
    for copy = 1, support.simulated and 1 or 20 do
      local reach, first = 4 + copy / 8, #positions
      for _, corner in ipairs { { -1, -1, -1 }, { 1, 1, -1 }, { -1, 1, 1 } } do
        positions[#positions + 1] = { at[1] + reach * corner[1], at[2] + reach * corner[2], at[3] + reach * corner[3] }
      end
      triangles[#triangles + 1] = { first, first + 1, first + 2 }
    end
  end
  local tree = mesh.bvh(of(positions, triangles))
  -- The planes are x - y + z = the same of `at`, less the reach. The nearest has `at` {1, 0, 0} or {0, 0, 1}.
  support.near(mesh.closest(tree, cl.buffer("float3", 1)).distance:get(0), 3.125 / math.sqrt(3), 1e-5)
end)

check.case("a limit ends a search, and an expression can make one", function()
  local tree, above = mesh.bvh(one_triangle()), cl.upload("float3", { { 0.25, 0.25, 1 }, { 0.25, 0.25, 3 } })
  check.equal(mesh.raycast(tree, above, { 0, 0, -8 }, { limit = 2 }).triangle:read(), { 0, -1 })
  check.equal(mesh.closest(tree, above, { limit = 2 }).triangle:read(), { 0, -1 })
  local facing = array.map("clhost_closest(b, p, 2).normal", { b = tree, p = above })
  support.near(facing:read(), { { 0, 0, 1 }, { 0, 0, 0 } }, 1e-6)
end)

check.case("mistakes are explained", function()
  local subject, volume = one_triangle(), cl.buffer("float", { 2, 2, 2 })
  local function with(name, value)
    local changed = one_triangle()
    changed[name] = value
    return changed
  end
  for cause, call in pairs {
    ["takes a mesh, which is a table with `positions`"] = { mesh.bvh, subject.positions },
    ["this one is only points"] = { mesh.normals, with("triangles", nil) },
    ["a buffer of uint3 as a mesh's triangles, not of int"] = { mesh.bvh, with("triangles", cl.buffer("int", 3)) },
    ["takes what mesh.bvh gives"] = { mesh.raycast, subject, { 0, 0, 0 }, { 0, 0, 1 } },
    ["each of its 3 origins, or one for all, not 2"] = {
      mesh.raycast,
      mesh.bvh(subject),
      subject.positions,
      cl.buffer("float3", 2),
    },
    ["needs a mesh with `uvs`"] = { mesh.rasterize, with("uvs", nil), { 4, 4 } },
    ["to have 3 sides, not 4 x 4"] = { mesh.distance_field, subject, { 4, 4 } },
    ["y runs from 1 to 0"] = { mesh.from_volume, volume, { bounds = { { 0, 1, 0 }, { 1, 0, 1 } } } },
    ["did you mean 'level'"] = { mesh.from_volume, volume, { levels = 1 } },
    ["from 2 x 2"] = { mesh.from_heights, cl.buffer("float", { 5, 1 }) },
    ["for each of 3 vertices, not 1"] = { mesh.scatter, subject, 5, { density = cl.buffer("float", 1) } },
  } do
    check.raises(function()
      call[1](table.unpack(call, 2))
    end, cause)
  end
  check.raises(function()
    escapes.escapes(1, subject.positions, subject.positions, subject.triangles, 1, { 0, 0, 0 }, 1, cl.buffer("uint", 1))
  end, "clhost_bvh")
  support.warns(function()
    return mesh.rasterize(with("uvs", cl.upload("float2", { { 1, 0 }, { 2, 0 }, { 1, 1 } })), { 2, 2 })
  end, "finds no UVs between 0 and 1")
end)

check.done()

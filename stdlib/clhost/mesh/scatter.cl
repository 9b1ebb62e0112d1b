// Chooses points on triangles. `density` has a value for each vertex, or is null.
#include <clhost/mesh/corners.h>
#include <clhost/random.h>

// What is negative or not finite counts as 0.
float3 densities_of(global const float *density, uint3 triangle) {
  if (!density) return (float3)(1.0f);
  float3 given = (float3)(density[triangle.x], density[triangle.y], density[triangle.z]);
  return given > 0.0f && given <= FLT_MAX ? given : (float3)(0.0f);
}

kernel void weigh(MESH, uint count, global const float *density, global float *shares) {
  uint i = get_global_id(0);
  if (i >= count) return;
  Corners t;
  shares[i] = 0.0f;
  if (!read_corners(positions, vertex_count, triangles, i, &t)) return;
  float3 densities = densities_of(density, triangles[i]) / 3.0f;
  shares[i] = min(length(cross(t.b - t.a, t.c - t.a)) * (densities.x + densities.y + densities.z), 1e37f);
}

// `totals` is the running sum of the triangles' shares. Each point falls somewhere in its own equal part of the whole.
kernel void choose(global const float3 *positions, global const uint3 *triangles, uint triangle_count,
                   global const float *density, global const ulong *totals, uint count, ulong seed, global int *chosen,
                   global float3 *weights, global float3 *normals) {
  uint i = get_global_id(0), low = 0;
  if (i >= count) return;
  uint4 bits = clhost_random_bits(seed, 2 * (ulong)i);
  ulong part = ULONG_MAX / count,
        place = mul_hi(totals[triangle_count - 1], i * part + mul_hi(part, as_ulong(bits.xy)));
  for (uint high = triangle_count - 1; low < high;) {
    uint middle = (low + high) / 2;
    if (totals[middle] <= place) low = middle + 1;
    else high = middle;
  }
  uint3 triangle = triangles[low];
  // Three exponential draws, over their sum, are uniform on a triangle. With a fourth added to one of them, the chance
  // rises evenly towards that corner, and any linear density is a mixture of those three.
  float4 draws = 0x1p-20f - log(1.0f - clhost_random_uniform(seed, 2 * (ulong)i + 1));
  float3 densities = densities_of(density, triangle) / 3.0f;
  float pick = clhost_random_to_uniform(bits).z * (densities.x + densities.y + densities.z);
  int corner = pick < densities.x ? 0 : pick < densities.x + densities.y ? 1 : 2;
  float3 shares = draws.xyz + draws.w * (float3)(corner == 0, corner == 1, corner == 2);
  chosen[i] = low, weights[i] = shares / (shares.x + shares.y + shares.z);
  float3 a = positions[triangle.x];
  normals[i] = normalize(cross(positions[triangle.y] - a, positions[triangle.z] - a));
}

// Bakes a detailed mesh onto the texels of a simple one. Each kernel runs once for each texel.
#include <clhost/bvh.h>
#include <clhost/random.h>

#include "hemisphere.h"

size_t texel(void) { return get_global_id(1) * get_global_size(0) + get_global_id(0); }

float3 blend(global const float3 *values, uint3 corners, float3 weights) {
  return weights.x * values[corners.x] + weights.y * values[corners.y] + weights.z * values[corners.z];
}

// Finds each texel's point on the detailed mesh, by looking inwards from `reach` outside the simple one.
// `facings` gets the normal of the triangle there, and stays zero for a texel of no triangle.
kernel void project(global const clhost_bvh *bvh, global const uint3 *triangles, global const float3 *vertex_points,
                    global const float3 *vertex_normals, global const int *covered, global const float3 *simple_points,
                    global const float3 *simple_normals, float reach, global float3 *points, global float3 *normals,
                    global float3 *facings) {
  size_t i = texel();
  if (covered[i] < 0) return;
  float3 outwards = normalize(simple_normals[i]);
  clhost_hit hit = clhost_ray(bvh, simple_points[i] + reach * outwards, -outwards, 2 * reach);
  // The ray has missed, or has started inside.
  if (dot(hit.normal, outwards) <= 0) hit = clhost_closest(bvh, simple_points[i], INFINITY);
  if (hit.triangle < 0) return;
  normals[i] = normalize(blend(vertex_normals, triangles[hit.triangle], hit.weights));
  // A little way in from the edges, or in a sharp crease its rays could start behind the next triangle.
  points[i] = blend(vertex_points, triangles[hit.triangle], mix(hit.weights, (float3)(1.0f / 3), 0.05f));
  facings[i] = hit.normal;
}

// The inverse of what a MikkTSpace shader does, which is to mix the interpolated vectors without normalising them
// first.
kernel void to_tangent_space(global const float3 *normals, global const float3 *simple_normals,
                             global const float4 *tangents, float green, global float3 *map) {
  size_t i = texel();
  float3 n = simple_normals[i], t = tangents[i].xyz, b = copysign(1.0f, tangents[i].w) * cross(n, t),
         wanted = normals[i];
  float3 parts = (float3)(dot(cross(b, n), wanted), green * dot(cross(n, t), wanted), dot(cross(t, b), wanted));
  map[i] = dot(parts, parts) > 0 ? normalize(parts) * copysign(1.0f, tangents[i].w) : (float3)(0, 0, 1);
}

// Adds some rays to each texel's sums: how many get out, and how far those the opposite way go through the mesh.
// `gap` keeps a ray from meeting the triangle that it starts on.
kernel void gather(global const clhost_bvh *bvh, global const float3 *points, global const float3 *normals,
                   global const float3 *facings, int first, int count, float gap, float distance, global float2 *sums) {
  size_t i = texel();
  if (dot(facings[i], facings[i]) == 0) return;
  float2 shift = clhost_random_uniform(0, i).xy, sum = sums[i];
  for (int n = first; n < first + count; n++) {
    float3 direction = around(normals[i], n, shift);
    // Near a crease, a smooth normal sends some rays through their own triangle. These are mirrored back out.
    direction -= 2 * fmin(dot(direction, facings[i]), 0.0f) * facings[i];
    sum.x += !clhost_occluded(bvh, points[i] + gap * facings[i], direction, distance);
    sum.y += fmin(clhost_ray(bvh, points[i] - gap * facings[i], -direction, distance).distance / distance, 1.0f);
  }
  sums[i] = sum;
}

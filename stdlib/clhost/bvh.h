// Asks questions of a mesh's triangles, through the bounding volume hierarchy that `mesh.bvh` has made of them.
// A kernel takes that as `global const clhost_bvh *`. Each `limit` is the greatest distance to look, and may be
// INFINITY.
#pragma once
#include <clhost/mesh/closest.h>
#include <clhost/mesh/ray.h>
#include <clhost/mesh/winding.h>

// A point on the mesh. If none was found, `triangle` is -1, `distance` is infinite, and the rest is zero.
typedef struct {
  float3 position;
  float3 normal;   // of the triangle, on the side from which its corners run counter-clockwise
  float3 weights;  // of its three corners, which add up to 1
  float distance;
  int triangle;
} clhost_hit;

CLHOST_INLINE clhost_hit clhost_bvh_hit(global const clhost_bvh *bvh, clhost_bvh_found found) {
  clhost_hit hit;
  hit.position = hit.normal = hit.weights = (float3)(0.0f), hit.distance = INFINITY, hit.triangle = -1;
  if (found.triangle == CLHOST_BVH_NONE) return hit;
  float3 x = clhost_bvh_floats(bvh, found.at).xyz, y = clhost_bvh_floats(bvh, found.at + 1).xyz;
  float3 z = clhost_bvh_floats(bvh, found.at + 2).xyz, a = (float3)(x.x, y.x, z.x);
  float3 to_b = (float3)(x.y, y.y, z.y) - a, to_c = (float3)(x.z, y.z, z.z) - a;
  hit.position = a + found.weights.y * to_b + found.weights.z * to_c;
  hit.normal = normalize(cross(to_b, to_c));
  hit.weights = found.weights, hit.distance = found.distance, hit.triangle = found.triangle;
  return hit;
}

// Where a ray first meets the mesh, from either side. The direction may have any length.
CLHOST_INLINE clhost_hit clhost_ray(global const clhost_bvh *bvh, float3 origin, float3 direction, float limit) {
  return clhost_bvh_hit(bvh, clhost_bvh_trace(bvh, origin, direction, limit, false));
}

// Whether it meets the mesh at all, which is quicker to find.
CLHOST_INLINE bool clhost_occluded(global const clhost_bvh *bvh, float3 origin, float3 direction, float limit) {
  return clhost_bvh_trace(bvh, origin, direction, limit, true).triangle != CLHOST_BVH_NONE;
}

// The point of the mesh that is nearest to p.
CLHOST_INLINE clhost_hit clhost_closest(global const clhost_bvh *bvh, float3 p, float limit) {
  return clhost_bvh_hit(bvh, clhost_bvh_nearest(bvh, p, limit));
}

// Whether the mesh wraps more than half way around p. Small holes, and parts that overlap, do not mislead it.
CLHOST_INLINE bool clhost_inside(global const clhost_bvh *bvh, float3 p) {
  return fabs(clhost_bvh_winding(bvh, p)) > 0.5f;
}

// A ray through a hierarchy. Triangles are tested as by Woop, Benthin and Wald (2013): the corners are sheared so that
// the ray is the z axis, and two triangles then agree exactly on which side of their common edge it passes.
#pragma once
#include <clhost/mesh/tree.h>

// A box is left this much later than is computed, which covers the rounding of both the box's test and the triangle's.
#define CLHOST_BVH_SLACK (1.0f + 0x1p-19f)

// A GPU's items go in step, so one that has come to a leaf waits while the others visit up to this many nodes.
#define CLHOST_BVH_NODES_A_TURN 3

typedef struct {
  uint3 axes;     // z is the one along which the ray moves fastest
  float3 origin;  // along those axes
  float3 shear;
} clhost_bvh_sheared_ray;

CLHOST_INLINE clhost_bvh_sheared_ray clhost_bvh_shear(float3 origin, float3 direction) {
  clhost_bvh_sheared_ray ray;
  float3 speed = fabs(direction);
  ray.axes = (uint3)(0, 1, 2), ray.origin = origin;
  if (speed.x >= speed.y && speed.x >= speed.z) {
    ray.axes = (uint3)(1, 2, 0), ray.origin = origin.yzx, direction = direction.yzx;
  } else if (speed.y >= speed.z) {
    ray.axes = (uint3)(2, 0, 1), ray.origin = origin.zxy, direction = direction.zxy;
  }
  ray.shear = (float3)(direction.xy, 1.0f) / direction.z;
  return ray;
}

CLHOST_INLINE bool clhost_bvh_has_both_signs(float3 v) {
  return min(min(v.x, v.y), v.z) <= 0.0f && max(max(v.x, v.y), v.z) >= 0.0f;
}

CLHOST_INLINE void clhost_bvh_meet(global const clhost_bvh *bvh, uint at, const clhost_bvh_sheared_ray *ray,
                                   clhost_bvh_found *found) {
  float3 z = clhost_bvh_floats(bvh, at + ray->axes.z).xyz - ray->origin.z;
  float3 x = (clhost_bvh_floats(bvh, at + ray->axes.x).xyz - ray->origin.x) - ray->shear.x * z;
  float3 y = (clhost_bvh_floats(bvh, at + ray->axes.y).xyz - ray->origin.y) - ray->shear.y * z;
  // The products are compared, not subtracted: a fused multiply-add would round an edge's two directions differently.
  float3 left = x.yzx * y.zxy, right = y.yzx * x.zxy;
  int3 is_before = left<right, is_after = left> right;
  if ((is_before.x | is_before.y | is_before.z) & (is_after.x | is_after.y | is_after.z)) return;
  // Rounding can put the ray on the line through a sliver, far beyond its ends.
  if (!clhost_bvh_has_both_signs(x) || !clhost_bvh_has_both_signs(y)) return;
  float3 weights = fabs(left - right);
  float total = weights.x + weights.y + weights.z;
  if (!(total >= FLT_MIN)) return;
  weights /= total;
  float distance = (weights.x * z.x + weights.y * z.y + weights.z * z.z) * ray->shear.z;
  if (distance >= 0.0f) clhost_bvh_offer(found, bvh, at, fabs(distance), weights);
}

// The nearest triangle along a ray, or with `takes_any` the first that is found.
CLHOST_INLINE clhost_bvh_found clhost_bvh_trace(global const clhost_bvh *bvh, float3 origin, float3 direction,
                                                float limit, bool takes_any) {
  clhost_bvh_found found = clhost_bvh_nothing_within(limit);
  float size = fabs(direction.x) + fabs(direction.y) + fabs(direction.z);
  if (!(size > 1e-36f && size < 1e36f && limit >= 0.0f && clhost_bvh_is_in_reach(origin))) return found;
  direction /= size;
  direction /= sqrt(direction.x * direction.x + direction.y * direction.y + direction.z * direction.z);
  clhost_bvh_sheared_ray ray = clhost_bvh_shear(origin, direction);
  // A finite reciprocal makes no NaN with a box's side that passes through the origin.
  float3 inverse = 1.0f / (fabs(direction) < 1e-20f ? (float3)(1e-20f) : direction);
  uint enter_x = inverse.x < 0.0f, enter_y = 2 + (inverse.y < 0.0f), enter_z = 4 + (inverse.z < 0.0f);

  uint2 stack[CLHOST_BVH_STACK];
  int waiting = 0;
  for (uint link = CLHOST_BVH_ROOT; link != CLHOST_BVH_NONE;) {
    for (int nodes = 0; nodes < CLHOST_BVH_NODES_A_TURN && link < CLHOST_BVH_LEAF; nodes++) {
      global const clhost_bvh *node = bvh + link;
      uint4 links = node[CLHOST_BVH_LINKS].bvh_words;
      float4 enter = max(max((clhost_bvh_floats(node, enter_x) - origin.x) * inverse.x,
                             (clhost_bvh_floats(node, enter_y) - origin.y) * inverse.y),
                         max((clhost_bvh_floats(node, enter_z) - origin.z) * inverse.z, (float4)(0.0f)));
      float4 leave = min(min((clhost_bvh_floats(node, enter_x ^ 1) - origin.x) * inverse.x,
                             (clhost_bvh_floats(node, enter_y ^ 1) - origin.y) * inverse.y),
                         min((clhost_bvh_floats(node, enter_z ^ 1) - origin.z) * inverse.z, (float4)(found.distance)));
      int4 is_met = enter <= leave * CLHOST_BVH_SLACK;
      link = clhost_bvh_descend(bvh, links, enter, is_met, stack, &waiting, found.distance * CLHOST_BVH_SLACK);
    }
    if (link < CLHOST_BVH_LEAF || link == CLHOST_BVH_NONE) continue;
    CLHOST_BVH_EACH_TRIANGLE (bvh, link, at) clhost_bvh_meet(bvh, at, &ray, &found);
    if (takes_any && found.triangle != CLHOST_BVH_NONE) break;
    link = clhost_bvh_resume(stack, &waiting, found.distance * CLHOST_BVH_SLACK);
  }
  return found;
}

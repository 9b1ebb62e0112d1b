// The nearest point in a hierarchy. Until the end, a distance here is the square of one.
#pragma once
#include <clhost/mesh/tree.h>

// Tries the three edges, one in each lane, and then the face. Each gives a true point of the triangle, however thin it
// is.
CLHOST_INLINE void clhost_bvh_approach(global const clhost_bvh *bvh, uint at, float3 p, clhost_bvh_found *found) {
  float3 x = clhost_bvh_floats(bvh, at).xyz, y = clhost_bvh_floats(bvh, at + 1).xyz,
         z = clhost_bvh_floats(bvh, at + 2).xyz;
  float3 edge_x = x.yzx - x, edge_y = y.yzx - y, edge_z = z.yzx - z;
  x -= p.x, y -= p.y, z -= p.z;

  float3 squares = max(edge_x * edge_x + edge_y * edge_y + edge_z * edge_z, (float3)(FLT_MIN));
  float3 along = min(max(-(x * edge_x + y * edge_y + z * edge_z) / squares, (float3)(0.0f)), (float3)(1.0f));
  float3 gap_x = x + along * edge_x, gap_y = y + along * edge_y, gap_z = z + along * edge_z;
  float3 gaps = gap_x * gap_x + gap_y * gap_y + gap_z * gap_z;
  float distance = min(min(gaps.x, gaps.y), gaps.z);
  float3 weights = distance == gaps.x   ? (float3)(1.0f - along.x, along.x, 0.0f)
                   : distance == gaps.y ? (float3)(0.0f, 1.0f - along.y, along.y)
                                        : (float3)(along.z, 0.0f, 1.0f - along.z);

  float normal_x = edge_y.x * edge_z.y - edge_z.x * edge_y.y, normal_y = edge_z.x * edge_x.y - edge_x.x * edge_z.y;
  float normal_z = edge_x.x * edge_y.y - edge_y.x * edge_x.y;
  float3 sides = (y * edge_z - z * edge_y) * normal_x + (z * edge_x - x * edge_z) * normal_y +
                 (x * edge_y - y * edge_x) * normal_z;
  if (sides.x > 0.0f && sides.y > 0.0f && sides.z > 0.0f) {
    float3 inner = sides.yzx / (sides.x + sides.y + sides.z);
    float3 gap = (float3)(x.x, y.x, z.x) + inner.y * (float3)(edge_x.x, edge_y.x, edge_z.x) -
                 inner.z * (float3)(edge_x.z, edge_y.z, edge_z.z);
    float square = gap.x * gap.x + gap.y * gap.y + gap.z * gap.z;
    if (square < distance) distance = square, weights = inner;
  }
  clhost_bvh_offer(found, bvh, at, distance, weights);
}

// How far `at` is outside each child's box, along the axis whose sides are the two elements from `sides`.
CLHOST_INLINE float4 clhost_bvh_gap(global const clhost_bvh *sides, float at) {
  return max(max(clhost_bvh_floats(sides, 0) - at, at - clhost_bvh_floats(sides, 1)), (float4)(0.0f));
}

CLHOST_INLINE clhost_bvh_found clhost_bvh_nearest(global const clhost_bvh *bvh, float3 p, float limit) {
  clhost_bvh_found found = clhost_bvh_nothing_within(min(limit * limit, FLT_MAX));
  if (!(limit >= 0.0f && clhost_bvh_is_in_reach(p))) return found;
  uint2 stack[CLHOST_BVH_STACK];
  int waiting = 0;
  for (uint link = CLHOST_BVH_ROOT; link != CLHOST_BVH_NONE;) {
    while (link < CLHOST_BVH_LEAF) {
      global const clhost_bvh *node = bvh + link;
      uint4 links = node[CLHOST_BVH_LINKS].bvh_words;
      float4 x = clhost_bvh_gap(node, p.x), y = clhost_bvh_gap(node + 2, p.y), z = clhost_bvh_gap(node + 4, p.z);
      float4 squares = x * x + y * y + z * z;
      link = clhost_bvh_descend(bvh, links, squares, squares <= found.distance, stack, &waiting, found.distance);
    }
    if (link == CLHOST_BVH_NONE) break;
    CLHOST_BVH_EACH_TRIANGLE (bvh, link, at) clhost_bvh_approach(bvh, at, p, &found);
    link = clhost_bvh_resume(stack, &waiting, found.distance);
  }
  found.distance = sqrt(found.distance);
  return found;
}

// How a bounding volume hierarchy is laid out, and how a search walks it.
#pragma once
#include <clhost/private/inline.h>

// A hierarchy is a buffer of these: a header, the nodes, a block of moments for each node, and the triangles.
typedef struct {
  uint4 bvh_words;
} clhost_bvh;

// The header's x is where the triangles begin, and its y how far each node's moments are from the node.
#define CLHOST_BVH_ROOT 8

// A node has four children, one in each lane. Its elements are their least x, their greatest x, the same for y and z,
// and then their links. The moments are their centres' x, y and z, the same of their summed area vectors, and the
// squares of their radii. A missing child is an empty leaf whose box is inside out.
#define CLHOST_BVH_NODE_SIZE 8
#define CLHOST_BVH_LINKS 6
#define CLHOST_BVH_FAR 1e30f

// A link is where a node is; or it is this bit, a count in the next three, and the place of a leaf's first triangle.
#define CLHOST_BVH_LEAF 0x80000000u
#define CLHOST_BVH_PLACE_BITS 28
#define CLHOST_BVH_NONE 0xffffffffu

// A triangle is three elements: the x of its corners, their y, and their z. The last word of the first is its index in
// the mesh, with this bit added. Without that it would be a subnormal float, which some CPUs multiply slowly.
#define CLHOST_BVH_INDEX_MARK 0x40000000u

// A node is at least two splits below its parent, and a split settles one of 48 bits of position or 27 of index.
// So there are at most 38 levels, at each of which three children can wait.
#define CLHOST_BVH_STACK 116

typedef struct {
  float3 weights;
  float distance;
  uint triangle;  // its index in the mesh, or CLHOST_BVH_NONE
  uint at;        // where it is in the hierarchy
} clhost_bvh_found;

CLHOST_INLINE clhost_bvh_found clhost_bvh_nothing_within(float distance) {
  clhost_bvh_found found;
  found.weights = (float3)(0.0f), found.distance = distance, found.triangle = CLHOST_BVH_NONE, found.at = 0;
  return found;
}

// Takes the triangle at `at` if it is nearer than what has been found. Of two that are as near, the first in the mesh
// wins.
CLHOST_INLINE void clhost_bvh_offer(clhost_bvh_found *found, global const clhost_bvh *bvh, uint at, float distance,
                                    float3 weights) {
  if (!(distance <= found->distance)) return;
  uint triangle = bvh[at].bvh_words.w - CLHOST_BVH_INDEX_MARK;
  if (distance == found->distance && triangle > found->triangle) return;
  found->weights = weights, found->distance = distance, found->triangle = triangle, found->at = at;
}

CLHOST_INLINE float4 clhost_bvh_floats(global const clhost_bvh *bvh, uint at) { return as_float4(bvh[at].bvh_words); }

// Whether a point is finite, and near enough for the square of its distance to be.
CLHOST_INLINE bool clhost_bvh_is_in_reach(float3 p) { return fabs(p.x) + fabs(p.y) + fabs(p.z) < 1e18f; }

#define CLHOST_BVH_FIRST_TRIANGLE(bvh, link) ((bvh)->bvh_words.x + 3 * ((link) & ((1u << CLHOST_BVH_PLACE_BITS) - 1)))

// Runs its body with `at` at each triangle of a leaf.
#define CLHOST_BVH_EACH_TRIANGLE(bvh, link, at)                                                                       \
  for (uint at = CLHOST_BVH_FIRST_TRIANGLE(bvh, link), clhost_end = at + 3 * (((link) >> CLHOST_BVH_PLACE_BITS) & 7); \
       at < clhost_end; at += 3)

// The next link that waits and is no further than `best`, or CLHOST_BVH_NONE. Each waits with the bits of its distance.
CLHOST_INLINE uint clhost_bvh_resume(const uint2 *stack, int *waiting, float best) {
  while (*waiting > 0) {
    uint2 entry = stack[--*waiting];
    if (as_float(entry.y & ~3u) <= best) return entry.x;
  }
  return CLHOST_BVH_NONE;
}

// Has a CPU fetch what a link leads to. A search of a large mesh spends most of its time waiting for memory.
CLHOST_INLINE uint clhost_bvh_prefetch(global const clhost_bvh *bvh, uint link) {
#if defined(__x86_64__) || defined(__aarch64__)
  size_t start = (size_t)(bvh + (link < CLHOST_BVH_LEAF ? link : CLHOST_BVH_FIRST_TRIANGLE(bvh, link)));
  __builtin_prefetch((const void *)start), __builtin_prefetch((const void *)(start + 64));
#endif
  return link;
}

// The link of the child that a key's lowest two bits name.
CLHOST_INLINE uint clhost_bvh_child(global const clhost_bvh *bvh, uint4 links, uint key) {
  uint low = key & 1 ? links.y : links.x, high = key & 1 ? links.w : links.z;
  return clhost_bvh_prefetch(bvh, key & 2 ? high : low);
}

// Gives the link of a node's nearest child that is wanted, and leaves the others to wait, the furthest first.
CLHOST_INLINE uint clhost_bvh_descend(global const clhost_bvh *bvh, uint4 links, float4 distances, int4 is_wanted,
                                      uint2 *stack, int *waiting, float best) {
  // Distances that are not negative sort as their bits do. The lowest two are given up to say which child it is.
  uint4 keys = (as_uint4(distances) & 0x7ffffffcu) | (uint4)(0, 1, 2, 3) | ~as_uint4(is_wanted);
  uint low_a = min(keys.x, keys.y), high_a = max(keys.x, keys.y), low_b = min(keys.z, keys.w),
       high_b = max(keys.z, keys.w);
  uint first = min(low_a, low_b), inner_a = max(low_a, low_b), inner_b = min(high_a, high_b),
       last = max(high_a, high_b);
  if (first == CLHOST_BVH_NONE) return clhost_bvh_resume(stack, waiting, best);
  uint second = min(inner_a, inner_b), third = max(inner_a, inner_b);
  if (second != CLHOST_BVH_NONE) {
    if (last != CLHOST_BVH_NONE) stack[(*waiting)++] = (uint2)(clhost_bvh_child(bvh, links, last), last);
    if (third != CLHOST_BVH_NONE) stack[(*waiting)++] = (uint2)(clhost_bvh_child(bvh, links, third), third);
    stack[(*waiting)++] = (uint2)(clhost_bvh_child(bvh, links, second), second);
  }
  return clhost_bvh_child(bvh, links, first);
}

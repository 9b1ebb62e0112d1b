// Smooth normals. Vertices at one position share theirs, and each triangle counts by its angle there.
// The sums are integers, so the order in which items add to them makes no difference.
#include <clhost/mesh/corners.h>

#define ONE_RADIAN 0x1p24f

// Gives each vertex a leader: the one at its position that reached the hash table first. A slot holds an index plus 1.
kernel void weld(global const float3 *positions, uint count, global uint *table, uint mask, global uint *leaders) {
  uint i = get_global_id(0), leader = i;
  if (i >= count) return;
  float3 p = positions[i];
  for (uint slot = hash_point(0, p); is_usable(p); slot++) {
    uint taken = atomic_cmpxchg(table + (slot & mask), 0, i + 1);
    if (taken == 0) break;
    if (all(positions[taken - 1] == p)) {
      leader = taken - 1;
      break;
    }
  }
  leaders[i] = leader;
}

// Adds to a 64-bit sum in two words, since not every device has atomics of that size.
void add_to_sum(global uint *sum, int term) {
  uint before = atomic_add(sum, (uint)term);
  int carry = (before + (uint)term < before) - (term < 0);
  if (carry != 0) atomic_add(sum + 1, (uint)carry);
}

void add_to_vertex(global uint *sums, uint vertex, float3 normal) {
  int3 terms = convert_int3(normal * ONE_RADIAN);
  global uint *sum = sums + 6 * (size_t)vertex;
  add_to_sum(sum, terms.x), add_to_sum(sum + 2, terms.y), add_to_sum(sum + 4, terms.z);
}

kernel void add_up(MESH, uint count, global const uint *leaders, global uint *sums) {
  uint i = get_global_id(0);
  Corners t;
  if (i >= count || !read_corners(positions, vertex_count, triangles, i, &t)) return;
  float3 ab = t.b - t.a, bc = t.c - t.b, ca = t.a - t.c, facing = cross(ab, bc);
  float twice_area = length(facing);
  // Any thinner, and its normal would be rounding error.
  if (!(twice_area > 0x1p-22f * (dot(ab, ab) + dot(bc, bc)) + FLT_MIN)) return;
  float3 angles = atan2((float3)(twice_area), -(float3)(dot(ca, ab), dot(ab, bc), dot(bc, ca)));
  facing /= twice_area;
  uint3 triangle = triangles[i];
  add_to_vertex(sums, leaders[triangle.x], angles.x * facing);
  add_to_vertex(sums, leaders[triangle.y], angles.y * facing);
  add_to_vertex(sums, leaders[triangle.z], angles.z * facing);
}

float read_sum(global const uint *sum) { return (long)((ulong)sum[1] << 32 | sum[0]); }

kernel void finish(global const uint *leaders, global const uint *sums, uint count, global float3 *normals) {
  uint i = get_global_id(0);
  if (i >= count) return;
  global const uint *sum = sums + 6 * (size_t)leaders[i];
  float3 total = (float3)(read_sum(sum), read_sum(sum + 2), read_sum(sum + 4));
  normals[i] = dot(total, total) > 0.0f ? normalize(total) : (float3)(0.0f, 1.0f, 0.0f);
}

// Puts a mesh's triangles in the order of a Morton curve, and leaves out those that are unusable or exact repeats.
// Without that, a search would have to try each of any number of coincident triangles.
#include <clhost/mesh/corners.h>

// A key is 48 bits of place, and below them a hash of the corners, which brings repeats together.
#define HASH_BITS 16
#define UNUSABLE ULONG_MAX

// Puts two zeros between each two of 16 bits.
ulong spread_bits(ulong bits) {
  bits = (bits | bits << 16) & 0x0000ff0000ffUL;
  bits = (bits | bits << 8) & 0x00f00f00f00fUL;
  bits = (bits | bits << 4) & 0x0c30c30c30c3UL;
  return (bits | bits << 2) & 0x249249249249UL;
}

// `first_stray` becomes the first triangle that names a vertex which is not there.
kernel void locate(MESH, uint count, float3 low, float scale, global ulong *keys, global uint *order,
                   global uint *first_stray) {
  uint i = get_global_id(0);
  if (i >= count) return;
  Corners t;
  order[i] = i, keys[i] = UNUSABLE;
  if (!is_in_range(triangles[i], vertex_count)) atomic_min(first_stray, i);
  if (!read_corners(positions, vertex_count, triangles, i, &t)) return;
  float3 centre = 0.5f * (min(min(t.a, t.b), t.c) + max(max(t.a, t.b), t.c));
  uint3 cell = convert_uint3(min(max((centre - low) * scale, (float3)(0.0f)), (float3)(65534.0f)));
  ulong place = spread_bits(cell.x) << 2 | spread_bits(cell.y) << 1 | spread_bits(cell.z);
  keys[i] = place << HASH_BITS | hash_point(hash_point(hash_point(0, t.a), t.b), t.c) >> (32 - HASH_BITS);
}

// The keys are now sorted.
kernel void choose(MESH, uint count, global const ulong *keys, global const uint *order, global uint *is_kept) {
  uint i = get_global_id(0);
  if (i >= count) return;
  uint keeps = keys[i] != UNUSABLE;
  if (keeps && i > 0 && keys[i] == keys[i - 1]) {
    Corners s, t;
    read_corners(positions, vertex_count, triangles, order[i - 1], &s);
    read_corners(positions, vertex_count, triangles, order[i], &t);
    // By their bits, because Oclgrind 21.10 makes 255 of a negated comparison here.
    uint3 differences = (bits_of(s.a) ^ bits_of(t.a)) | (bits_of(s.b) ^ bits_of(t.b)) | (bits_of(s.c) ^ bits_of(t.c));
    keeps = min(differences.x | differences.y | differences.z, 1u);
  }
  is_kept[i] = keeps;
}

// `totals` counts those that are kept, up to and with each.
kernel void close_up(uint count, global const ulong *keys, global const uint *order, global const uint *totals,
                     global ulong *places, global uint *kept_order) {
  uint i = get_global_id(0);
  if (i >= count || totals[i] == (i > 0 ? totals[i - 1] : 0)) return;
  places[totals[i] - 1] = keys[i] >> HASH_BITS, kept_order[totals[i] - 1] = order[i];
}

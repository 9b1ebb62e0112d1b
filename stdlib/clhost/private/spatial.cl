// Builds what <clhost/grid.h> reads. Needs RUN, the buckets whose starts an item finds.
// A point is `lanes` floats, of which a third is z.
#include <clhost/grid.h>

float3 point_at(global const void *points, uint lanes, uint i) {
  if (lanes == 2) return (float3)(((global const float2 *)points)[i], 0.0f);
  return ((global const float4 *)points)[i].xyz;
}

// Points that are near nothing get a bucket past the last, which no search reads.
kernel void locate(global const void *points, uint lanes, uint count, float4 scale, uint4 buckets, global uint *keys,
                   global uint *indices) {
  uint i = get_global_id(0);
  if (i >= count) return;
  float3 p = point_at(points, lanes, i);
  uint bucket = clhost_grid_bucket(buckets, clhost_grid_cell(p.x, scale.x), clhost_grid_cell(p.y, scale.y),
                                   clhost_grid_cell(p.z, scale.z));
  keys[i] = clhost_grid_is_finite(p.x, p.y, p.z) ? bucket : buckets.x + 1;
  indices[i] = i;
}

// `keys` and `indices` are now sorted. An item copies one point, and finds RUN starts, for as long as there are any.
kernel void fill(global const void *points, uint lanes, uint count, float4 scale, uint4 buckets, float reach,
                 global const uint *keys, global const uint *indices, global clhost_grid *grid) {
  uint item = get_global_id(0), starts = 4 * (buckets.w - CLHOST_GRID_STARTS);
  if (item == 0) {
    grid[CLHOST_GRID_SCALE].grid_words = as_uint4(scale);
    grid[CLHOST_GRID_BUCKETS].grid_words = buckets;
    grid[CLHOST_GRID_REACH].grid_words = (uint4)(as_uint(reach), 0, 0, 0);
  }
  if (item < count) {
    float3 p = point_at(points, lanes, indices[item]);
    grid[buckets.w + item].grid_words = (uint4)(as_uint(p.x), as_uint(p.y), as_uint(p.z), indices[item]);
  }
  if (item >= (starts + RUN - 1) / RUN) return;
  uint first = item * RUN, low = 0;
  for (uint high = count; low < high;) {
    uint middle = (low + high) / 2;
    if (keys[middle] < first) low = middle + 1;
    else high = middle;
  }
  for (uint bucket = first; bucket < min(first + RUN, starts); bucket++) {
    while (RUN > 1 && low < count && keys[low] < bucket) low++;
    ((global uint *)(grid + CLHOST_GRID_STARTS))[bucket] = low;
  }
}

// Needs T.
#include <clhost/private/grid.h>

// The rise per element along x and y, between the neighbours of the element `aside` from `at` on the other axis.
float2 rise(global const void *source, int3 at, int aside, int3 size, int wrap) {
#define HEIGHT(dx, dy) \
  (float)T_LOAD(source, (long)inside(at.y + dy, size.y, wrap) * size.x + inside(at.x + dx, size.x, wrap))
  return 0.5f * (float2)(HEIGHT(1, aside) - HEIGHT(-1, aside), HEIGHT(aside, 1) - HEIGHT(aside, -1));
}

kernel void sobel(global const void *source, global float2 *result, int3 size, int wrap) {
  long i = get_global_id(0);
  if (i >= cell_count(size)) return;
  int3 at = cell_at(i, size);
  float2 sides = rise(source, at, -1, size, wrap) + rise(source, at, 1, size, wrap);
  result[i] = 0.5f * rise(source, at, 0, size, wrap) + 0.25f * sides;
}

kernel void normal_map(global const void *source, global uchar4 *result, int3 size, int wrap, float2 tilt) {
  long i = get_global_id(0);
  if (i >= cell_count(size)) return;
  float3 normal = normalize((float3)(tilt * rise(source, cell_at(i, size), 0, size, wrap), 1.0f));
  result[i] = convert_uchar4_sat_rte((float4)(normal * 127.5f + 127.5f, 255.0f));
}

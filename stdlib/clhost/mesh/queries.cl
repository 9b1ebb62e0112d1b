// One question to a hierarchy for each element. A `step` is 1, or 0 where one vector serves for all.
#include <clhost/bvh.h>
#include <clhost/private/grid.h>

#if defined(RAYCAST)
kernel void raycast(global const clhost_bvh *bvh, global const float3 *origins, uint origin_step,
                    global const float3 *directions, uint direction_step, long count, float limit,
                    global float *clhost_may_be_infinite, global int *triangles, global float3 *weights) {
  long i = get_global_id(0);
  if (i >= count) return;
  clhost_hit hit = clhost_ray(bvh, origins[i * origin_step], directions[i * direction_step], limit);
  clhost_may_be_infinite[i] = hit.distance, triangles[i] = hit.triangle, weights[i] = hit.weights;
}

#elif defined(CLOSEST)
kernel void closest(global const clhost_bvh *bvh, global const float3 *points, long count, float limit,
                    global float *clhost_may_be_infinite, global int *triangles, global float3 *positions,
                    global float3 *weights) {
  long i = get_global_id(0);
  if (i >= count) return;
  clhost_hit hit = clhost_closest(bvh, points[i], limit);
  clhost_may_be_infinite[i] = hit.distance, triangles[i] = hit.triangle;
  positions[i] = hit.position, weights[i] = hit.weights;
}

#elif defined(DISTANCES)
// The cells from `first` up to `end`.
kernel void distances(global const clhost_bvh *bvh, int3 size, long first, long end, float3 low, float3 cell,
                      global float *clhost_may_be_infinite) {
  long i = first + get_global_id(0);
  if (i >= end) return;
  float3 p = low + (convert_float3(cell_at(i, size)) + 0.5f) * cell;
  float distance = clhost_closest(bvh, p, INFINITY).distance;
  clhost_may_be_infinite[i] = clhost_inside(bvh, p) ? -distance : distance;
}
#endif

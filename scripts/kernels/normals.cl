// A tangent-space normal map from a height map.
#include "grid.h"

// `relief` is how tall a height of 1 stands, as a fraction of the map's longer side.
// Green points up the picture (OpenGL), or down it with `flip_green` (DirectX).
kernel void normals(global const float *height, global uchar4 *normal, float relief, int flip_green) {
  float2 slope = gradient(height, here(), extent()) * relief * (float)longer_side(extent());
  float3 n = normalize((float3)(-slope.x, flip_green ? -slope.y : slope.y, 1.0f));
  normal[this_cell()] = convert_uchar4_sat_rte((float4)(n * 127.5f + 127.5f, 255.0f));
}

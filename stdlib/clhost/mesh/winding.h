// How many times a mesh wraps around a point: the solid angle of its triangles, over that of a sphere. As in the fast
// winding numbers of Barill and others (2018), a cluster that is over twice its radius away counts as one small patch.
#pragma once
#include <clhost/mesh/tree.h>

// The formula of Van Oosterom and Strackee (1983).
CLHOST_INLINE float clhost_bvh_solid_angle(global const clhost_bvh *bvh, uint at, float3 p) {
  float3 x = clhost_bvh_floats(bvh, at).xyz - p.x, y = clhost_bvh_floats(bvh, at + 1).xyz - p.y;
  float3 z = clhost_bvh_floats(bvh, at + 2).xyz - p.z, lengths = sqrt(x * x + y * y + z * z);
  float3 volume = x * (y.yzx * z.zxy - z.yzx * y.zxy), rest = (x * x.yzx + y * y.yzx + z * z.yzx) * lengths.zxy;
  return 2.0f * atan2(volume.x + volume.y + volume.z, lengths.x * lengths.y * lengths.z + rest.x + rest.y + rest.z);
}

CLHOST_INLINE float clhost_bvh_winding(global const clhost_bvh *bvh, float3 p) {
  if (!clhost_bvh_is_in_reach(p)) return 0.0f;
  uint stack[CLHOST_BVH_STACK];
  int waiting = 0;
  float4 angles = 0.0f;
  for (stack[waiting++] = CLHOST_BVH_ROOT; waiting > 0;) {
    uint link = stack[--waiting];
    if (link >= CLHOST_BVH_LEAF) {
      CLHOST_BVH_EACH_TRIANGLE (bvh, link, at) angles.x += clhost_bvh_solid_angle(bvh, at, p);
      continue;
    }
    global const clhost_bvh *moments = bvh + link + bvh->bvh_words.y;
    float4 x = clhost_bvh_floats(moments, 0) - p.x, y = clhost_bvh_floats(moments, 1) - p.y;
    float4 z = clhost_bvh_floats(moments, 2) - p.z, squares = x * x + y * y + z * z;
    float4 facing =
        x * clhost_bvh_floats(moments, 3) + y * clhost_bvh_floats(moments, 4) + z * clhost_bvh_floats(moments, 5);
    int4 is_near = squares <= 4.0f * clhost_bvh_floats(moments, 6);
    squares = max(squares, (float4)(1e-24f));
    angles += is_near ? (float4)(0.0f) : facing / (squares * sqrt(squares));
    uint4 links = bvh[link + CLHOST_BVH_LINKS].bvh_words;
    if (is_near.x) stack[waiting++] = links.x;
    if (is_near.y) stack[waiting++] = links.y;
    if (is_near.z) stack[waiting++] = links.z;
    if (is_near.w) stack[waiting++] = links.w;
  }
  return (angles.x + angles.y + angles.z + angles.w) / (4.0f * M_PI_F);
}

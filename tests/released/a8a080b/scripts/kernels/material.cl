// The steps from a photograph to a height map and its ambient occlusion.
#include "grid.h"

kernel void brightness(global const float4 *photo, global float *result) {
  // fmax and fmin also drop the NaNs and infinities that an HDR file may hold.
  result[this_cell()] = fmin(fmax(dot(photo[this_cell()].xyz, (float3)(0.2126f, 0.7152f, 0.0722f)), 0.0f), 1e6f);
}

// The logarithm of the ratio, with a floor that keeps the noise in black areas from becoming bumps.
kernel void remove_lighting(global const float *brightness, global const float *lighting, global float *even) {
  int i = this_cell();
  float dark = 0.2f * lighting[i] + 0.004f;
  even[i] = log((brightness[i] + dark) / (lighting[i] + dark));
}

// Spreads low..high over most of 0..1 and eases outliers into the rest. A featureless photo stays flat, at 0.5.
kernel void stretch(global const float *map, global float *height, float low, float high) {
  float x = (map[this_cell()] - 0.5f * (low + high)) / max(high - low, 0.02f);
  height[this_cell()] = 0.5f + 0.5f * tanh(2.4f * x);
}

// The share of the sky that each pixel sees, from the skyline in eight directions. 1 is open.
kernel void occlude(global const float *height, global float *occlusion, float relief, float range) {
  float2 uv_per_unit = (float)longer_side(extent()) / convert_float2(extent());
  float open_sky = 0.0f;
  for (int k = 0; k < 8; k++) {
    float2 direction = convert_float2(AROUND[k]) / reach(k) * uv_per_unit;
    float slope = 0.0f, t = range;
    for (int i = 0; i < 6; i++, t *= 0.55f)
      slope = max(slope, (sample1(height, extent(), here_uv() + direction * t) - height[this_cell()]) * relief / t);
    open_sky += 1.0f - slope * rsqrt(1.0f + slope * slope);
  }
  occlusion[this_cell()] = open_sky / 8.0f;
}

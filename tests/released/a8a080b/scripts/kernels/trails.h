// Glowing trails for things that move. Ink adds up in integers, so the order of the work items does not matter.
#pragma once
#include "grid.h"

#define FULL_INK 4096.0f

// Adds a dot of colour to `ink`, which has four uints a pixel. `at` is in pixels.
void stamp(global uint *ink, int2 size, float2 at, float3 color) {
  float2 corner = floor(at - 0.5f);
  for (int k = 0; k < 4; k++) {
    int2 p = convert_int2(corner) + (int2)(k & 1, k >> 1);
    if (any(p < 0) || any(p >= size)) continue;
    float2 cover = 1.0f - fabs(convert_float2(p) + 0.5f - at);
    uint3 amount = convert_uint3_sat_rte(color * (cover.x * cover.y * FULL_INK));
    global uint *pixel = ink + 4 * cell(p, size);
    atomic_add(pixel, amount.x);
    atomic_add(pixel + 1, amount.y);
    atomic_add(pixel + 2, amount.z);
  }
}

// The light that this pixel's ink gives. Only `keep` of the ink is left for the next frame.
float3 take_ink(global uint4 *ink, float keep) {
  float4 amount = convert_float4(ink[this_cell()]);
  ink[this_cell()] = convert_uint4(amount * keep);
  return amount.xyz / FULL_INK;
}

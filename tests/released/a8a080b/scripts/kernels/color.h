// Kernels mix light in linear RGB, and encode it for the screen last.
#pragma once

#define RGB(r, g, b) ((float3)(r, g, b))

// Like film, rolls bright light off towards white in place of clipping it.
// A square root stands in for the sRGB curve, because pow is many times slower on a CPU.
uchar4 develop(float3 light) {
  float3 exposed = light * (0.65f + light * (1.3f + 0.7f * light));
  return convert_uchar4_sat((float4)(sqrt(exposed / (1.0f + exposed)), 1.0f) * 255.0f + 0.5f);
}

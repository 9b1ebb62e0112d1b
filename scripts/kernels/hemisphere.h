// Directions for gathering light at a point of a surface.
#pragma once

// The nth of a sequence that covers the hemisphere around a unit normal evenly, and more densely near the normal, as
// light counts there. Each `shift`, from 0 to 1, gives another such sequence.
float3 around(float3 normal, int n, float2 shift) {
  // Multiples of these two, as fractions of 2^32, spread evenly over a square.
  float2 place = convert_float2((uint2)(3242174889u, 2447445414u) * (uint)n) * 0x1p-32f + shift;
  place -= floor(place);
  float3 side = normalize(cross(normal, fabs(normal.y) < 0.7f ? (float3)(0, 1, 0) : (float3)(1, 0, 0)));
  float3 outwards = cospi(2 * place.y) * side + sinpi(2 * place.y) * cross(normal, side);
  return sqrt(place.x) * outwards + sqrt(1 - place.x) * normal;
}

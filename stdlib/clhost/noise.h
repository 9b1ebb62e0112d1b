// Noise with features one unit apart. Perlin and simplex noise lie in -1..1, and Worley noise in 0..1.
// Along an axis whose `period` is not 0, the noise repeats after that many units.
#pragma once
#include <clhost/private/inline.h>

CLHOST_INLINE uint clhost_noise_mix(uint x) {
  x = (x ^ x >> 16) * 0x9e3779b1u;
  x = (x ^ x >> 15) * 0x85ebca77u;
  return x ^ x >> 14;
}

CLHOST_INLINE uint clhost_noise_step(uint hash, int at, int period) {
  if (period > 0) {
    at %= period;
    at += at < 0 ? period : 0;
  }
  return clhost_noise_mix(hash + (uint)at);
}

// A lattice point's own place in the unit square or cube.
CLHOST_INLINE float2 clhost_noise_point2(int2 at, uint seed, int2 period) {
  uint hash = clhost_noise_step(clhost_noise_mix(seed + 0x632be5abu), at.x, period.x);
  hash = clhost_noise_step(hash, at.y, period.y);
  return (float2)(((int)(hash >> 16) + 0.5f) * 0x1p-16f, ((int)(hash & 0xffff) + 0.5f) * 0x1p-16f);
}

float3 clhost_noise_point3(int3 at, uint seed, int3 period) {
  uint hash = clhost_noise_step(clhost_noise_mix(seed + 0x632be5abu), at.x, period.x);
  hash = clhost_noise_step(clhost_noise_step(hash, at.y, period.y), at.z, period.z);
  return (convert_float3((uint3)(hash >> 22, hash >> 12 & 1023, hash >> 2 & 1023)) + 0.5f) / 1024.0f;
}

// The height, `offset` away, of a unit slope through a lattice point. No point is at the very centre of its cell.
CLHOST_INLINE float clhost_noise_slope2(int2 at, float2 offset, uint seed, int2 period) {
  float2 point = clhost_noise_point2(at, seed, period);
  float x = point.x - 0.5f, y = point.y - 0.5f;
  return (x * offset.x + y * offset.y) * rsqrt(x * x + y * y);
}

float clhost_noise_slope3(int3 at, float3 offset, uint seed, int3 period) {
  float3 direction = clhost_noise_point3(at, seed, period) - 0.5f;
  return dot(direction, offset) * rsqrt(dot(direction, direction));
}

CLHOST_INLINE float clhost_noise_fade(float f) { return f * f * f * (f * (f * 6.0f - 15.0f) + 10.0f); }

CLHOST_INLINE float clhost_perlin2(float2 p, uint seed, int2 period) {
  float left = floor(p.x), top = floor(p.y), fx = p.x - left, fy = p.y - top;
  float tx = clhost_noise_fade(fx), ty = clhost_noise_fade(fy), sum = 0.0f;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    int x = k & 1, y = k >> 1;
    float slope = clhost_noise_slope2((int2)((int)left + x, (int)top + y), (float2)(fx - x, fy - y), seed, period);
    sum += (x ? tx : 1.0f - tx) * (y ? ty : 1.0f - ty) * slope;
  }
  sum *= 1.4142135f;
  return sum < -1.0f ? -1.0f : sum > 1.0f ? 1.0f : sum;
}

float clhost_perlin3(float3 p, uint seed, int3 period) {
  float3 f = p - floor(p), t = f * f * f * (f * (f * 6.0f - 15.0f) + 10.0f);
  float sum = 0.0f;
#pragma unroll
  for (int k = 0; k < 8; k++) {
    int3 corner = (int3)(k & 1, k >> 1 & 1, k >> 2);
    float3 weight = mix(1.0f - t, t, convert_float3(corner));
    int3 at = convert_int3(floor(p)) + corner;
    sum += weight.x * weight.y * weight.z * clhost_noise_slope3(at, f - convert_float3(corner), seed, period);
  }
  return clamp(sum * 1.1547005f, -1.0f, 1.0f);
}

// The triangles are stretched a little, to a base and a height of 1, so that they can tile a rectangle. Odd rows are
// shifted by half a unit, so `period.y` must be even. Corners are named by twice their position, which is whole.
float clhost_simplex2(float2 p, uint seed, int2 period) {
  float2 skewed = (float2)(p.x + 0.5f * p.y, p.y), f = skewed - floor(skewed);
  int2 middle = f.x >= f.y ? (int2)(1, 0) : (int2)(0, 1);
  float sum = 0.0f;
#pragma unroll
  for (int k = 0; k < 3; k++) {
    int2 corner = convert_int2(floor(skewed)) + (k == 1 ? middle : (int2)(k / 2));
    int2 twice = (int2)(2 * corner.x - corner.y, 2 * corner.y);
    float2 offset = p - 0.5f * convert_float2(twice);
    float weight = max(0.8f - dot(offset, offset), 0.0f);
    sum += weight * weight * weight * weight * clhost_noise_slope2(twice, offset, seed, 2 * period);
  }
  return clamp(sum * 10.8f, -1.0f, 1.0f);
}

// The corners are those of unit cubes and their centres, so any whole period tiles.
float clhost_simplex3(float3 p, uint seed, int3 period) {
  float3 skewed = p.yzx + p.zxy, f = skewed - floor(skewed);
  // How many axes come before each, with the largest fraction first.
  int3 rank = (int3)((f.y > f.x) + (f.z > f.x), (f.x >= f.y) + (f.z > f.y), (f.x >= f.z) + (f.y >= f.z));
  float sum = 0.0f;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    int3 corner = convert_int3(floor(skewed)) + (int3)(rank.x < k, rank.y < k, rank.z < k);
    int3 twice = corner.yzx + corner.zxy - corner;
    float3 offset = p - 0.5f * convert_float3(twice);
    float weight = max(0.5f - dot(offset, offset), 0.0f);
    sum += weight * weight * weight * weight * clhost_noise_slope3(twice, offset, seed, 2 * period);
  }
  return clamp(sum * 107.0f, -1.0f, 1.0f);
}

// The distance to the nearest of a scattering of points, one in each cell. Stopping at 1 keeps it continuous,
// since no point beyond the neighbouring cells is nearer than that.
float clhost_worley2(float2 p, uint seed, int2 period) {
  float nearest = 1.0f;
  for (int k = 0; k < 9; k++) {
    int2 near = (int2)(k % 3, k / 3) - 1, at = convert_int2(floor(p)) + near;
    float2 offset = convert_float2(near) + clhost_noise_point2(at, seed, period) - (p - floor(p));
    nearest = min(nearest, dot(offset, offset));
  }
  return sqrt(nearest);
}

float clhost_worley3(float3 p, uint seed, int3 period) {
  float nearest = 1.0f;
  for (int k = 0; k < 27; k++) {
    int3 near = (int3)(k % 3, k / 3 % 3, k / 9) - 1, at = convert_int3(floor(p)) + near;
    float3 offset = convert_float3(near) + clhost_noise_point3(at, seed, period) - (p - floor(p));
    nearest = min(nearest, dot(offset, offset));
  }
  return sqrt(nearest);
}

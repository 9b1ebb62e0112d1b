// Randomness made from integers alone, so that every device draws the same numbers.
#pragma once

uint scramble(uint x) {
  x = (x ^ x >> 16) * 0x9e3779b1u;
  x = (x ^ x >> 15) * 0x85ebca77u;
  return x ^ x >> 14;
}

uint hash(int2 p, uint seed) { return scramble(scramble(scramble(seed + 1) + (uint)p.x) + (uint)p.y); }

// From 0 up to 1.
float random(int2 p, uint seed) { return (float)(hash(p, seed) >> 8) / 16777216.0f; }

float2 random2(int2 p, uint seed) {
  uint bits = hash(p, seed);
  return (float2)((float)(bits >> 16), (float)(bits & 0xffff)) / 65536.0f;
}

float corner_slope(int2 origin, int2 corner, float2 within, uint seed) {
  return dot(random2(origin + corner, seed) * 4.0f - 2.0f, within - convert_float2(corner));
}

// Gradient noise, roughly from -1 to 1, with features one unit apart.
float noise(float2 p, uint seed) {
  int2 origin = convert_int2(floor(p));
  float2 f = p - floor(p), t = f * f * f * (f * (f * 6.0f - 15.0f) + 10.0f);
  float top = mix(corner_slope(origin, (int2)(0, 0), f, seed), corner_slope(origin, (int2)(1, 0), f, seed), t.x);
  float bottom = mix(corner_slope(origin, (int2)(0, 1), f, seed), corner_slope(origin, (int2)(1, 1), f, seed), t.x);
  return mix(top, bottom, t.y);
}

// Octaves of noise, each twice as fine, half as strong, and turned to hide the lattice.
float fractal(float2 p, int octaves, uint seed) {
  float sum = 0.0f, weight = 0.5f;
  for (int i = 0; i < octaves; i++) {
    sum += weight * noise(p, seed * 16 + i);
    p = (float2)(1.6f * p.x - 1.2f * p.y, 1.2f * p.x + 1.6f * p.y) + 0.37f;
    weight *= 0.5f;
  }
  return sum;
}

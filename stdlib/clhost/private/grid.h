// Addressing for kernels that run once per element of a buffer of up to three dimensions, on a flat range.
#pragma once

long cell_count(int3 size) { return (long)size.x * size.y * size.z; }

int3 cell_at(long i, int3 size) {
  // 64-bit division is many times slower, and seldom needed.
  long row = i >> 32 ? i / size.x : (uint)i / (uint)size.x;
  int z = size.z > 1 ? row / size.y : 0;
  return (int3)((int)(i - row * size.x), (int)(row - (long)z * size.y), z);
}

long index_of(int3 at, int3 size) { return ((long)at.z * size.y + at.y) * size.x + at.x; }

// The coordinate that stands in for one that may be past an edge.
int inside(int at, int extent, int wrap) {
  if (at >= 0 && at < extent) return at;
  return wrap ? (at % extent + extent) % extent : clamp(at, 0, extent - 1);
}

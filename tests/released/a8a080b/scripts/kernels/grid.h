// Addressing for kernels that run once per cell of a 2D buffer.
#pragma once

int2 here(void) { return (int2)((int)get_global_id(0), (int)get_global_id(1)); }

int2 extent(void) { return (int2)((int)get_global_size(0), (int)get_global_size(1)); }

// The centre of this cell, from 0 to 1 along each side.
float2 here_uv(void) { return (convert_float2(here()) + 0.5f) / convert_float2(extent()); }

int longer_side(int2 size) { return max(size.x, size.y); }

// The index of a cell. Beyond the grid, the nearest cell stands in.
int cell(int2 p, int2 size) { return clamp(p.y, 0, size.y - 1) * size.x + clamp(p.x, 0, size.x - 1); }

int this_cell(void) { return (int)(get_global_id(1) * get_global_size(0) + get_global_id(0)); }

// The eight neighbours, and how far away each is.
constant int2 AROUND[8] = {(int2)(1, 0),  (int2)(1, 1),   (int2)(0, 1),  (int2)(-1, 1),
                           (int2)(-1, 0), (int2)(-1, -1), (int2)(0, -1), (int2)(1, -1)};

float reach(int neighbour) { return neighbour & 1 ? M_SQRT2_F : 1.0f; }

// Bilinear lookups, sample1 and sample4, with uv from 0 to 1 along each side.
#define DEFINE_SAMPLE(name, T)                                                         \
  T name(global const T *map, int2 size, float2 uv) {                                  \
    float2 at = uv * convert_float2(size) - 0.5f, corner = floor(at), t = at - corner; \
    int2 p = convert_int2(corner);                                                     \
    T top = mix(map[cell(p, size)], map[cell(p + (int2)(1, 0), size)], t.x);           \
    T bottom = mix(map[cell(p + (int2)(0, 1), size)], map[cell(p + 1, size)], t.x);    \
    return mix(top, bottom, t.y);                                                      \
  }
DEFINE_SAMPLE(sample1, float)
DEFINE_SAMPLE(sample4, float4)

// The rise per cell along x and y.
float2 gradient(global const float *map, int2 p, int2 size) {
  int2 x = (int2)(1, 0), y = (int2)(0, 1);
  return 0.5f * (float2)(map[cell(p + x, size)] - map[cell(p - x, size)],
                         map[cell(p + y, size)] - map[cell(p - y, size)]);
}

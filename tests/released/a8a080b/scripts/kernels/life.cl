// Conway's life on a torus. A cell is 1 when alive and 0 when dead.
#include "color.h"
#include "grid.h"
#include "noise.h"

kernel void seed(global uchar *cells, uint seed) { cells[this_cell()] = random(here(), seed) < 0.35f; }

kernel void advance(global const uchar *src, global uchar *dst) {
  int neighbours = 0;
  for (int k = 0; k < 8; k++) neighbours += src[cell((here() + AROUND[k] + extent()) % extent(), extent())];
  dst[this_cell()] = neighbours == 3 || (neighbours == 2 && src[this_cell()]);
}

// Births and deaths heat a cell, and it cools slowly: busy regions burn and still lifes stay blue.
kernel void paint(global const uchar *before, global const uchar *after, global float *glow, global uchar4 *picture) {
  int i = this_cell();
  float heat = mix(glow[i], (float)(before[i] != after[i]), 0.045f);
  glow[i] = heat;
  float3 trail = RGB(0.004f, 0.005f, 0.016f) + heat * (RGB(0.25f, 0.02f, 0.5f) + heat * RGB(4.0f, 0.5f, -1.0f));
  float3 alive = mix(RGB(0.1f, 0.45f, 0.9f), RGB(3.0f, 1.5f, 0.45f), smoothstep(0.0f, 0.25f, heat));
  picture[i] = develop(after[i] ? alive : max(trail, 0.0f));
}

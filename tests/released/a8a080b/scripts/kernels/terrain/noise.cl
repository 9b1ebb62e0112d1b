// The land before erosion: a range in the north that falls to a coast in the south.
#include "../grid.h"
#include "../noise.h"

kernel void mountains(global float *height, uint seed) {
  float2 uv = here_uv();
  float2 p = uv + 0.12f * (float2)(fractal(uv * 3.0f, 3, seed + 101), fractal(uv * 3.0f, 3, seed + 202));

  // Folding noise at zero makes creases, which are the valleys that rivers will take.
  float fold = fractal(p * 2.6f, 2, seed);
  float massif = 3.4f * fold * fold / (fabs(fold) + 0.12f + fold * fold);
  float inland = smoothstep(-0.05f, 0.75f, 1.02f - p.y);
  float rough = fractal(p * 7.0f, 8, seed + 303);

  float h = 0.04f + 0.1f * inland + massif * (0.12f + 0.62f * inland) + rough * (0.05f + 0.2f * massif);
  height[this_cell()] = clamp(h, 0.0f, 1.0f);
}

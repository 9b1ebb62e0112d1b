// A rock as a distance field from -1 to 1 along each axis, and the colours of its surface.
#include <clhost/bvh.h>
#include <clhost/noise.h>
#include <clhost/random.h>

#include "hemisphere.h"

// The greater of two distances, with the corner between them rounded over about `radius`.
float rounded_max(float a, float b, float radius) {
  float overlap = fmax(radius - fabs(a - b), 0.0f);
  return fmax(a, b) + overlap * overlap / (4 * radius);
}

// Planes that face any way: a unit normal, and a distance from the middle.
kernel void choose_cuts(uint seed, global float4 *planes) {
  float4 draw = clhost_random_uniform(seed, get_global_id(0));
  float up = 2 * draw.x - 1, out = sqrt(1 - up * up);
  planes[get_global_id(0)] = (float4)(out * cospi(2 * draw.y), up, out * sinpi(2 * draw.y), 0.55f + 0.25f * draw.z);
}

// A ball with flat cuts, then cracks and grain.
kernel void carve(global const float4 *planes, int cuts, uint seed, float wear, float roughness, float cracks,
                  global float *field) {
  int3 size = (int3)(get_global_size(0), get_global_size(1), get_global_size(2));
  int3 at = (int3)(get_global_id(0), get_global_id(1), get_global_id(2));
  float3 p = 2 * (convert_float3(at) + 0.5f) / convert_float3(size) - 1, squat = p * (float3)(1, 1.3f, 1.1f);
  float distance = length(squat) - 0.88f;
  for (int k = 0; k < cuts; k++) distance = rounded_max(distance, dot(squat, planes[k].xyz) - planes[k].w, wear);
  // Noise is slow, and matters only near the surface.
  if (fabs(distance) < 0.25f) {
    float grain = 0, near = fmin(2 - 8 * fabs(distance), 1.0f);
    for (int octave = 0; octave < 4; octave++)
      grain += clhost_perlin3(p * (3 << octave), seed + octave, (int3)(0)) / (1 << octave);
    float crack = fmax(1 - 14 * fabs(clhost_perlin3(1.5f * squat + 0.06f * grain, seed + 9, (int3)(0))), 0.0f);
    distance += near * (0.07f * roughness * grain + 0.06f * cracks * crack * crack);
  }
  field[((size_t)at.z * size.y + at.y) * size.x + at.x] = distance;
}

// Stone, with moss where it faces up, and darker where little light reaches.
kernel void paint(global const clhost_bvh *bvh, global const float3 *positions, global const float3 *normals, uint seed,
                  float3 stone, float moss, float cell, global float4 *colors) {
  const int rays = 24;
  size_t i = get_global_id(0);
  float3 p = positions[i];
  float2 shift = clhost_random_uniform(seed, i).xy;
  float open = 0,
        mottle = clhost_perlin3(5 * p, seed + 20, (int3)(0)) + 0.5f * clhost_perlin3(17 * p, seed + 21, (int3)(0));
  for (int n = 0; n < rays; n++)
    open += !clhost_occluded(bvh, p + 0.2f * cell * normals[i], around(normals[i], n, shift), 0.5f);
  open /= rays;
  // A colour param is sRGB, and a mesh's colours are linear.
  stone = pow(stone, (float3)(2.2f));
  float mossy = smoothstep(0.0f, 0.25f, normals[i].y + 0.5f * mottle - 1.6f + 1.6f * moss);
  colors[i] =
      (float4)(mix(stone, (float3)(0.13f, 0.2f, 0.04f), mossy) * (1 + 0.35f * mottle) * (0.15f + 0.85f * open * open),
               1);
}

// A cost map, and agents that walk down the field of distances to the goal. An agent is a position, from 0 to 1.
#include "color.h"
#include "grid.h"
#include "noise.h"
#include "trails.h"

#define ROCK 30.0f  // the cost of rock, where open ground costs 1 to 2

kernel void make_cost(global float *cost, int2 goal, uint seed) {
  float clearing = 1.0f - smoothstep(0.02f, 0.12f, length(convert_float2(here() - goal)) / (float)extent().x);
  float rock = smoothstep(0.04f, 0.12f, fractal(here_uv() * 8.0f, 3, seed) - clearing);
  float mud = smoothstep(-0.6f, 0.6f, noise(here_uv() * 14.0f, seed + 1000));
  cost[this_cell()] = mix(1.0f + mud, ROCK, rock);
}

// A random place, on open ground if a few tries find some.
float2 spawn(global const float *cost, int2 size, uint frame) {
  float2 p;
  for (int attempt = 0; attempt < 12; attempt++) {
    p = random2((int2)((int)get_global_id(0), attempt), frame);
    if (sample1(cost, size, p) < 3.0f) break;
  }
  return p;
}

kernel void scatter(global float2 *agents, global const float *cost, int2 size) {
  agents[get_global_id(0)] = spawn(cost, size, UINT_MAX);
}

kernel void walk(global float2 *agents, global const float *cost, global const float *distance, int2 size,
                 global uint *ink, int2 canvas, uint frame) {
  uint i = (uint)get_global_id(0);
  float2 p = agents[i], dx = (float2)(1.0f / (float)size.x, 0.0f), dy = (float2)(0.0f, 1.0f / (float)size.y);
  float2 downhill = (float2)(sample1(distance, size, p - dx) - sample1(distance, size, p + dx),
                             sample1(distance, size, p - dy) - sample1(distance, size, p + dy));
  p = clamp(p + 0.002f * downhill * rsqrt(dot(downhill, downhill) + 1.0f), 0.0f, 1.0f);

  float far = sample1(distance, size, p) / (float)size.x;
  float3 color = mix(RGB(0.5f, 0.2f, 0.04f), RGB(0.04f, 0.3f, 0.4f), smoothstep(0.1f, 0.7f, far));
  stamp(ink, canvas, p * convert_float2(canvas), color);

  // Agents start afresh in turn, so that the crowd never runs out.
  agents[i] = (frame + i) % 150 == 0 ? spawn(cost, size, frame) : p;
}

// Rock with a lit rim, and a contour line at every so many steps from the goal.
kernel void paint_ground(global const float *cost, global const float *distance, int2 size, global float4 *ground) {
  float2 uv = here_uv();
  float c = sample1(cost, size, uv), far = sample1(distance, size, uv) / (float)size.x;
  float contour = smoothstep(0.8f, 1.0f, cospi(far * 40.0f));
  float3 open = RGB(0.003f, 0.008f, 0.016f) * (1.0f + contour) + RGB(1.0f, 0.4f, 0.1f) * exp(-far * 28.0f);
  float rim = max(c - sample1(cost, size, uv - 0.004f), 0.0f) / ROCK;
  float3 rock = RGB(0.022f, 0.03f, 0.048f) * (1.0f + 4.0f * rim);
  ground[this_cell()] = (float4)(mix(open, rock, smoothstep(0.3f * ROCK, 0.5f * ROCK, c)), 1.0f);
}

kernel void paint(global const float4 *ground, global uint4 *ink, global uchar4 *picture) {
  picture[this_cell()] = develop(ground[this_cell()].xyz + take_ink(ink, 0.94f));
}

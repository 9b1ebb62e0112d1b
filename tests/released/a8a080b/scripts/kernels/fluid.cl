// An incompressible fluid in a closed square tank, one unit across.
// A cell's velocity is the flow in through its left face (x) and its top face (y), so what a cell gains is exact.
#include "color.h"
#include "grid.h"

#define DRAG 0.25f
#define OVER_RELAXATION 1.7f

DEFINE_SAMPLE(sample2, float2)

#define RIGHT ((int2)(1, 0))
#define DOWN ((int2)(0, 1))

float spacing(void) { return 1.0f / get_global_size(0); }

// Nothing flows through the walls.
float2 within_walls(float2 velocity) { return (float2)(here().x ? velocity.x : 0.0f, here().y ? velocity.y : 0.0f); }

// The flow out through this cell's right and bottom faces.
float2 far_faces(global const float2 *velocity) {
  int2 p = here(), size = extent();
  return (float2)(p.x + 1 < size.x ? velocity[cell(p + RIGHT, size)].x : 0.0f,
                  p.y + 1 < size.y ? velocity[cell(p + DOWN, size)].y : 0.0f);
}

// How much of this cell a brush covers on its way along a line.
float cover(float2 from, float2 to, float radius) {
  float2 path = to - from, at = here_uv() - from;
  float2 off = at - path * clamp(dot(at, path) / max(dot(path, path), 1e-12f), 0.0f, 1.0f);
  float inside = max(1.0f - dot(off, off) / (radius * radius), 0.0f);
  return inside * inside;
}

kernel void push(global float2 *velocity, float2 from, float2 to, float radius, float dt) {
  float grip = min(30.0f * dt, 1.0f) * cover(from, to, 1.5f * radius);
  float2 speed = clamp((to - from) / dt, -3.0f, 3.0f);
  velocity[this_cell()] = within_walls(mix(velocity[this_cell()], 1.5f * speed, grip));
}

kernel void pour(global float4 *ink, float2 from, float2 to, float radius, float dt, float3 color) {
  float amount = cover(from, to, radius) * min(8.0f * dt + distance(from, to) / radius, 1.0f);
  ink[this_cell()] = mix(ink[this_cell()], (float4)(5.0f * color * color, 0.0f), amount);
}

// At each cell's top left corner.
kernel void measure_curl(global const float2 *velocity, global float *curl) {
  int2 p = here(), size = extent();
  float2 own = velocity[this_cell()];
  curl[this_cell()] = (own.y - velocity[cell(p - RIGHT, size)].y - own.x + velocity[cell(p - DOWN, size)].x) * size.x;
}

// Each face takes the velocity from where its fluid was a moment ago. That blurs eddies, so `swirl` spins them up.
kernel void advect(global const float2 *velocity, global const float *curl, global float2 *moved, float swirl,
                   float dt) {
  int2 p = here(), size = extent();
  float2 own = velocity[this_cell()], uv = here_uv();
  float h = spacing();
  float2 across = (float2)(own.x, sample2(velocity, size, uv + (float2)(-0.5f, 0.5f) * h).y);
  float2 down = (float2)(sample2(velocity, size, uv + (float2)(0.5f, -0.5f) * h).x, own.y);
  float2 next = (float2)(sample2(velocity, size, uv - dt * across).x, sample2(velocity, size, uv - dt * down).y);

  float2 inward = (float2)(fabs(curl[cell(p + RIGHT, size)]) - fabs(curl[cell(p - RIGHT, size)]),
                           fabs(curl[cell(p + DOWN, size)]) - fabs(curl[cell(p - DOWN, size)]));
  inward /= length(inward) + 1.0f;
  next += (float2)(inward.y, -inward.x) * (swirl * h * dt * curl[this_cell()]);
  moved[this_cell()] = within_walls(next / (1.0f + DRAG * dt));
}

kernel void measure_outflow(global const float2 *velocity, global float *outflow) {
  float2 net = far_faces(velocity) - velocity[this_cell()];
  outflow[this_cell()] = net.x + net.y;
}

// Moves the pressure of one colour of a chessboard towards what its neighbours, all of the other, call for.
kernel void relax(global const float *outflow, global float *pressure, int parity) {
  int2 size = (int2)(extent().y), p = (int2)(2 * here().x + ((here().y + parity) & 1), here().y);
  if (p.x >= size.x) return;
  float around = pressure[cell(p - RIGHT, size)] + pressure[cell(p + RIGHT, size)] + pressure[cell(p - DOWN, size)] +
                 pressure[cell(p + DOWN, size)];
  pressure[cell(p, size)] += OVER_RELAXATION * (0.25f * (around - outflow[cell(p, size)]) - pressure[cell(p, size)]);
}

kernel void project(global const float2 *moved, global const float *pressure, global float2 *velocity) {
  float2 before = (float2)(pressure[cell(here() - RIGHT, extent())], pressure[cell(here() - DOWN, extent())]);
  velocity[this_cell()] = moved[this_cell()] - (pressure[this_cell()] - before);
}

kernel void center(global const float2 *velocity, global float2 *flow) {
  flow[this_cell()] = 0.5f * (velocity[this_cell()] + far_faces(velocity));
}

kernel void guess_ink(global const float2 *flow, int2 cells, global const float4 *ink, global float4 *guess, float dt) {
  guess[this_cell()] = sample4(ink, extent(), here_uv() - dt * sample2(flow, cells, here_uv()));
}

// MacCormack's correction: carrying the guess back again shows how much it was blurred. Held between the values that
// the guess was made from, that keeps threads of ink sharp without ringing.
kernel void carry_ink(global const float2 *flow, int2 cells, global const float4 *ink, global const float4 *guess,
                      global float4 *carried, float dt, float keep) {
  int2 size = extent();
  float2 way = dt * sample2(flow, cells, here_uv());
  float4 sharp = guess[this_cell()] + 0.45f * (ink[this_cell()] - sample4(guess, size, here_uv() + way));
  int2 p = convert_int2(floor((here_uv() - way) * convert_float2(size) - 0.5f));
  float4 a = ink[cell(p, size)], b = ink[cell(p + RIGHT, size)];
  float4 c = ink[cell(p + DOWN, size)], d = ink[cell(p + 1, size)];
  // The floor keeps faded ink from becoming denormal, which is slow on a CPU.
  carried[this_cell()] = max(keep * clamp(sharp, min(min(a, b), min(c, d)), max(max(a, b), max(c, d))), 1e-6f);
}

// Lit from the top left, as if thick ink stood higher.
kernel void paint(global const float4 *ink, global uchar4 *picture) {
  float3 own = ink[this_cell()].xyz;
  float3 rise = ink[cell(here() + 1, extent())].xyz - ink[cell(here() - 1, extent())].xyz;
  float slope = dot(rise, (float3)(1.0f)) / (dot(own, (float3)(1.0f)) + 0.3f) * (extent().x / 512.0f);
  float3 light = own * (0.25f + 0.75f * own / (own + 0.4f)) * (1.0f + clamp(slope, -0.5f, 0.8f));
  picture[this_cell()] = develop(light + RGB(0.002f, 0.003f, 0.007f));
}

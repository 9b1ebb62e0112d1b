// Flocking in a round arena of radius 1. Every rule fades out smoothly, so that rounding never flips a decision.
#include <clhost/grid.h>

#include "color.h"
#include "noise.h"
#include "trails.h"

typedef struct {
  float2 position;
  float2 velocity;  // in cruising speeds
} Boid;

#define ELBOW_ROOM 0.06f
#define CRUISE 0.006f  // distance a frame

kernel void hatch(global Boid *boids) {
  int i = (int)get_global_id(0);
  Boid boid = {.position = 1.5f * random2((int2)(i, 0), 0) - 0.75f};
  boid.velocity = 2.0f * random2((int2)(i, 1), 0) - 1.0f;
  boids[i] = boid;
}

kernel void fly(global const Boid *src, global const clhost_grid *grid, global Boid *dst, float cohesion,
                float separation, float alignment) {
  Boid me = src[get_global_id(0)];
  float2 centre = 0.0f, heading = 0.0f, push = 0.0f;
  float total = 0.0f;  // never stays 0, since a boid sees itself
  CLHOST_NEAR(grid, me.position, j) {
    float2 offset = src[j].position - me.position;
    float squared = dot(offset, offset), weight = 1.0f - squared / (SIGHT * SIGHT);
    total += weight;
    centre += weight * offset;
    heading += weight * (src[j].velocity - me.velocity);
    push -= offset * max(1.0f - squared / (ELBOW_ROOM * ELBOW_ROOM), 0.0f);
  }

  float2 steer = (0.6f * cohesion * centre + 0.15f * alignment * heading) / total + 0.9f * separation * push;
  steer -= 0.12f * me.position * smoothstep(0.75f, 1.1f, length(me.position));
  me.velocity += steer;
  me.velocity *= mix(1.0f, rsqrt(dot(me.velocity, me.velocity) + 0.01f), 0.3f);
  me.position += CRUISE * me.velocity;
  dst[get_global_id(0)] = me;
}

// A short stroke for each boid, coloured by its heading.
kernel void draw(global const Boid *boids, global uint *ink, int2 size) {
  Boid boid = boids[get_global_id(0)];
  float2 v = boid.velocity;
  float3 color = clamp(0.5f + v.x * RGB(0.5f, -0.05f, -0.45f) + v.y * RGB(0.15f, -0.35f, 0.2f), 0.0f, 1.0f);
  for (int k = 0; k < 3; k++) {
    float2 p = boid.position - v * (CRUISE * (float)k / 3.0f);
    stamp(ink, size, (0.5f + 0.47f * p) * convert_float2(size), 1.2f * color * color);
  }
}

kernel void paint(global uint4 *ink, global uchar4 *picture) {
  picture[this_cell()] = develop(RGB(0.004f, 0.006f, 0.018f) + take_ink(ink, 0.87f));
}

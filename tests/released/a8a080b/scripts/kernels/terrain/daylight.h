// The light that the map and the view share. x runs east, y south and z up; the map's longer side is 1 long.
#pragma once
#include "../color.h"

#define SUNLIGHT RGB(3.7f, 2.85f, 1.95f)
#define SKYLIGHT RGB(0.42f, 0.6f, 0.92f)

// The way to the sun, from its compass bearing and its elevation in degrees.
float3 sun_direction(float2 sun) {
  float2 a = radians(sun);
  return (float3)(sin(a.x) * cos(a.y), -cos(a.x) * cos(a.y), sin(a.y));
}

// Turns a distance along x and y into uv.
float2 uv_per_unit(int2 size) { return (float)max(size.x, size.y) / convert_float2(size); }

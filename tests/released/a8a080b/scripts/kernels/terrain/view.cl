// The lit land in perspective, ray-marched from above its southern edge, with sky, haze and reflections.
#include "../grid.h"
#include "../noise.h"
#include "daylight.h"

#define FAR 2.5f

typedef struct {
  global const float *height;
  global const float4 *lit;
  int2 size;
  float relief, sea;
  float3 to_sun;
} World;

// The map repeats in mirror image, so that the land has no edge.
float2 map_uv(const World *w, float3 p) {
  float2 uv = p.xy * uv_per_unit(w->size);
  return fabs(uv - 2.0f * floor(0.5f * uv + 0.5f));
}

float height_above(const World *w, float3 p) {
  return p.z - max(sample1(w->height, w->size, map_uv(w, p)), w->sea) * w->relief;
}

// How far a ray goes before it meets land or sea; FAR or more if it never does.
float march(const World *w, float3 from, float3 ray) {
  float t = 0.0f, gap = max(height_above(w, from), 1e-6f);
  while (t < FAR && (ray.z < 0.0f || from.z + ray.z * t < w->relief)) {
    float stride = max(0.3f * gap, 0.0005f + 0.0008f * t);
    float next = height_above(w, from + ray * (t + stride));
    if (next <= 0.0f) return t + stride * gap / (gap - next);
    t += stride;
    gap = next;
  }
  return FAR;
}

float3 haze(const World *w, float3 ray) {
  return mix(RGB(0.55f, 0.74f, 1.05f), RGB(2.4f, 1.65f, 1.05f), smoothstep(-0.7f, 0.8f, dot(ray, w->to_sun)));
}

float3 sky(const World *w, float3 ray) {
  float up = max(ray.z, 0.0f);
  float3 clear = mix(RGB(0.12f, 0.3f, 0.72f), haze(w, ray), exp(-18.0f * up));
  float cloud = smoothstep(-0.05f, 0.7f, fractal(ray.xy / (up + 0.07f) * (float2)(0.9f, 0.6f), 6, 5));
  return mix(clear, RGB(2.0f, 1.7f, 1.45f), 0.75f * cloud * smoothstep(0.0f, 0.04f, up));
}

float4 surface(const World *w, float3 p) { return sample4(w->lit, w->size, map_uv(w, p)); }

float3 reflection(const World *w, float3 p, float3 ray) {
  float3 from = p + (float3)(0.0f, 0.0f, 0.0005f);
  float3 bounce = (float3)(ray.xy, fabs(ray.z) + 0.025f * noise(p.xy * (float2)(300.0f, 900.0f), 7));
  float t = march(w, from, bounce);
  return t < FAR ? surface(w, from + bounce * t).xyz : sky(w, bounce);
}

float3 trace(const World *w, float3 eye, float3 ray) {
  float t = march(w, eye, ray);
  if (t >= FAR) return sky(w, ray);
  float3 p = eye + ray * t;
  float4 hit = surface(w, p);
  float mirror = hit.w * (0.04f + 0.96f * pown(1.0f - fabs(ray.z), 4));
  float3 light = mirror > 0.002f ? mix(hit.xyz, reflection(w, p, ray), mirror) : hit.xyz;

  // Haze lies thicker in the valleys, and scatters blue the most.
  float thickness = t * t * t * (0.07f + 0.22f * exp(-5.0f * p.z / w->relief));
  float3 clarity = exp(-thickness * RGB(0.7f, 0.9f, 1.25f)) * (1.0f - smoothstep(0.6f * FAR, FAR, t));
  return mix(haze(w, ray), light, clarity);
}

kernel void render(global const float *height, global const float4 *lit, int2 size, global uchar4 *view, float relief,
                   float sea, float2 sun) {
  World w = {height, lit, size, relief, sea, sun_direction(sun)};
  float3 eye = (float3)((float2)(0.5f, 1.1f) / uv_per_unit(size), 0.015f + relief);
  eye.z += max(0.02f - height_above(&w, eye), 0.0f);
  float3 ahead = normalize((float3)(0.0f, -1.0f, -0.155f)), right = (float3)(1.0f, 0.0f, 0.0f);
  float3 down = cross(right, ahead);

  float3 light = 0.0f;
  for (int k = 0; k < 2; k++) {  // two rays a pixel soften the skyline
    float2 pixel = convert_float2(here()) + 0.25f + 0.5f * (float)k;
    float2 at = (pixel - 0.5f * convert_float2(extent())) / (float)extent().x;
    light += 0.5f * trace(&w, eye, normalize(ahead + at.x * right + at.y * down));
  }
  view[this_cell()] = develop(light * 1.15f);
}

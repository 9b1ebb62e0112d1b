// Paints the land by slope, height and wetness, and lights it with soft shadows and ambient occlusion.
#include "../grid.h"
#include "../noise.h"
#include "daylight.h"

// The slope up to the skyline in one direction. Steps lengthen, since far things need less care.
float skyline(global const float *height, float2 direction, float base, float relief, float range, float growth) {
  float2 uv = here_uv(), stride = direction * uv_per_unit(extent());
  float slope = 0.0f;
  for (float t = 1.5f / (float)longer_side(extent()); t < range; t *= growth)
    slope = max(slope, (sample1(height, extent(), uv + stride * t) - base) * relief / t);
  return slope;
}

float3 ground(float altitude, float slope, float flow, float hollow) {
  float2 p = here_uv() / uv_per_unit(extent());
  float patches = fractal(p * 22.0f, 4, 1), grain = noise(p * 520.0f, 2);
  float wet = smoothstep(-12.5f, -8.0f, log(flow));
  float strata = noise((float2)(altitude * 90.0f + patches * 3.0f, p.x * 6.0f), 3);

  float3 rock = RGB(0.135f, 0.13f, 0.125f) + RGB(0.04f, 0.035f, 0.026f) * (strata + 0.6f * grain + patches);
  float3 grass = mix(RGB(0.085f, 0.125f, 0.035f), RGB(0.16f, 0.145f, 0.06f),
                     smoothstep(0.0f, 0.3f, altitude + 0.25f * patches - 0.08f * wet));
  float3 forest = RGB(0.022f, 0.052f, 0.022f) * (1.0f + 0.6f * grain);
  float trees = smoothstep(0.0f, 0.14f, patches + 0.12f * grain + min(slope, 0.4f) - 0.1f + hollow - 1.5f * altitude);
  float bare = smoothstep(0.85f, 1.15f,
                          0.85f * slope + 1.9f * altitude + 0.4f * patches + 0.15f * grain - 0.15f * trees);
  float drift = 0.1f * patches + 0.03f * grain + 0.12f * hollow - 0.07f * min(slope, 1.5f);
  float snow = smoothstep(0.14f, 0.17f, altitude + drift);

  float3 c = mix(mix(grass, forest, trees), rock, bare);
  c = mix(c, RGB(0.3f, 0.28f, 0.24f), 0.55f * wet * smoothstep(0.25f, 0.7f, slope));  // scree in the gullies
  c = mix(RGB(0.42f, 0.36f, 0.24f), c, smoothstep(0.0f, 0.0018f, altitude));  // beaches
  return mix(c, RGB(0.8f, 0.82f, 0.86f), snow);
}

// `lit` is linear light, with how much of the cell is water in its last lane.
kernel void shade(global const float *height, global const float *flow, global float4 *lit, global uchar4 *color,
                  float relief, float sea, float2 sun) {
  int i = this_cell();
  float altitude = height[i] - sea, surface = max(height[i], sea);
  float2 slope = gradient(height, here(), extent()) * relief * (float)longer_side(extent());

  float open_sky = 0.0f, hollow = 0.0f;
  for (int k = 0; k < 8; k++) {
    float2 direction = convert_float2(AROUND[k]) / reach(k);
    float s = skyline(height, direction, surface, relief, 0.1f, 2.1f);
    open_sky += (1.0f - s * rsqrt(1.0f + s * s)) / 8.0f;
    hollow += (sample1(height, extent(), here_uv() + 0.004f * direction) - height[i]) * relief / 0.004f / 8.0f;
  }
  float3 to_sun = sun_direction(sun);
  float clearance = to_sun.z / length(to_sun.xy) - skyline(height, normalize(to_sun.xy), surface, relief, 0.35f, 1.1f);
  float sunlit = smoothstep(-0.05f, 0.05f, clearance);

  float river = smoothstep(0.0007f, 0.002f, flow[i]) * (1.0f - smoothstep(0.15f, 0.5f, length(slope)));
  float water = max(river, 1.0f - smoothstep(-0.0005f, 0.0005f, altitude));
  float3 depths = mix(RGB(0.006f, 0.04f, 0.075f), RGB(0.06f, 0.2f, 0.2f), exp(min(altitude, 0.0f) * 70.0f));
  float3 albedo = mix(ground(altitude, length(slope), flow[i], hollow), depths, water);
  float3 normal = normalize((float3)(-slope * (1.0f - water), 1.0f));

  float3 light = albedo * (SUNLIGHT * sunlit * max(dot(normal, to_sun), 0.0f) + SKYLIGHT * open_sky);
  lit[i] = (float4)(light, water);
  color[i] = develop(light * 1.15f);
}

// Deep-water waves on a square tile, as a sum of travelling sines: one for each cell of a spectrum.
#include "color.h"
#include "grid.h"

#define GRAVITY 9.81f
#define TURN (2.0f * M_PI_F)

// Radians a metre along x and y. The far half of a spectrum holds the negative frequencies.
float2 wave_vector(float metres) {
  int2 cycles = (here() + extent() / 2) % extent() - extent() / 2;
  return convert_float2(cycles) * (TURN / metres);
}

float2 times(float2 a, float2 b) { return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

// Scales random numbers to the Pierson-Moskowitz spectrum of a steady wind, with most waves running before it.
kernel void weigh(global float2 *amplitudes, float metres, float wind, float2 heading) {
  float2 wave = wave_vector(metres);
  float k = max(length(wave), 1e-6f), longest = GRAVITY / (wind * wind * k);
  float with_wind = 0.5f + 0.5f * dot(wave / k, heading), spread = 0.51f * with_wind * with_wind * with_wind;
  // Waves only two pixels long would flicker, so those fade out.
  float fineness = k * metres / (M_PI_F * extent().x), fade = 1.0f - smoothstep(0.6f, 1.0f, fineness);
  float density = 0.00405f * exp(-0.74f * longest * longest) * spread * fade / (k * k * k * k);
  amplitudes[this_cell()] *= 0.5f * sqrt(density) * (TURN / metres);
}

// The spectra at a moment from 0 to 1 of the loop. Each is that of a real field, which lets one hold both shifts.
kernel void advance(global const float2 *amplitudes, global float2 *waves, float metres, float period, float moment) {
  float2 wave = wave_vector(metres);
  float k = max(length(wave), 1e-6f);
  // Each wave's frequency is rounded to a whole number of cycles in the loop.
  float phase = 2.0f * max(rint(sqrt(GRAVITY * k) * period / TURN), 1.0f) * moment;
  float2 turn = (float2)(cospi(phase), sinpi(phase));
  float2 opposite = times(amplitudes[cell((extent() - here()) % extent(), extent())], turn);
  float2 height = times(amplitudes[this_cell()], turn) + (float2)(opposite.x, -opposite.y);
  waves[this_cell()] = height;
  waves[this_cell() + extent().x * extent().y] = times(height, (float2)(wave.y, -wave.x) / k);
}

// How the displacement changes over a pixel, across the tile's edges too.
float3 change(global const float3 *displacement, int2 way) {
  int2 size = extent(), ahead = (here() + way) % size, behind = (here() - way + size) % size;
  return 0.5f * (displacement[cell(ahead, size)] - displacement[cell(behind, size)]);
}

// Normals have y up the picture, as in OpenGL. Foam comes where the surface is squeezed, and loses `fading` each frame.
kernel void measure(global const float3 *displacement, float spacing, float foaming, float fading,
                    global float3 *normals, global float *foam) {
  float3 along_x = change(displacement, (int2)(1, 0)) / spacing + (float3)(1.0f, 0.0f, 0.0f);
  float3 along_y = change(displacement, (int2)(0, 1)) / spacing + (float3)(0.0f, 1.0f, 0.0f);
  float3 up = cross(along_x, along_y);
  normals[this_cell()] = normalize((float3)(up.x, -up.y, max(up.z, 0.05f)));
  float fresh = clamp(4.0f * (0.45f + 0.5f * foaming - up.z), 0.0f, 1.0f);
  foam[this_cell()] = max(fresh, foam[this_cell()] - fading);
}

// Seen from above at a slant, under a low sun.
kernel void paint(global const float3 *displacement, global const float3 *normals, global const float *foam, float wind,
                  global uchar4 *picture) {
  float3 normal = normals[this_cell()], eye = (float3)(0.0f, -0.85f, 0.527f), sun = (float3)(0.37f, 0.6f, 0.71f);
  float facing = max(dot(normal, eye), 0.0f), grazing = (1.0f - facing) * (1.0f - facing);
  float3 mirrored = 2.0f * facing * normal - eye;
  float3 sky = mix(RGB(0.75f, 0.9f, 1.1f), RGB(0.2f, 0.42f, 0.9f), clamp(mirrored.z, 0.0f, 1.0f));
  float glint = smoothstep(0.985f, 1.0f, dot(mirrored, sun));
  float crest = smoothstep(-1.0f, 1.5f, displacement[this_cell()].z / (0.008f * wind * wind));
  float3 water = mix(RGB(0.002f, 0.018f, 0.05f), RGB(0.006f, 0.11f, 0.13f), crest);
  float reflected = 0.02f + 0.98f * grazing * grazing * (1.0f - facing);
  float3 light = mix(water, sky + 8.0f * glint * RGB(1.0f, 0.9f, 0.7f), reflected);
  picture[this_cell()] = develop(mix(light, RGB(1.1f, 1.15f, 1.2f), foam[this_cell()] * foam[this_cell()]));
}

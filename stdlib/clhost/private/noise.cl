// Octaves of one noise. Needs NOISE, and AXES: the swizzle of its coordinates.
#include <clhost/noise.h>
#include <clhost/private/grid.h>

kernel void generate(global float *result, int3 size, float3 offset, float3 scale, int3 period, int octaves,
                     ulong seed) {
  long i = get_global_id(0);
  if (i >= cell_count(size)) return;
  float3 p = (convert_float3(cell_at(i, size)) + offset + 0.5f) * scale;
  uint key = (uint)seed ^ clhost_noise_mix((uint)(seed >> 32));
  float sum = 0.0f, total = 0.0f, weight = 1.0f;
  for (int octave = 0; octave < octaves; octave++) {
    sum += weight * NOISE(p.AXES, key, period.AXES);
    total += weight;
    weight *= 0.5f;
    // The shift keeps the octaves from all being zero at the same lattice points.
    p = 2.0f * p + 0.375f;
    period *= 2;
    key += 0x9e3779b9u;
  }
  result[i] = octaves > 1 ? clamp(sum / total, -1.0f, 1.0f) : sum;
}

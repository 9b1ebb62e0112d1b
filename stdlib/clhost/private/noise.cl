// Octaves of one noise. Needs NOISE; AXES, the swizzle of its coordinates; and TILES, whether it has a period.
// Each item makes a run of RUN elements of one row.
#include <clhost/noise.h>
#include <clhost/private/grid.h>

kernel void generate(global float *result, int3 size, float3 offset, float3 scale, int3 period, int octaves,
                     ulong seed) {
  int3 runs = (int3)((size.x - 1) / RUN + 1, size.yz);
  if (get_global_id(0) >= cell_count(runs)) return;
  int3 at = cell_at(get_global_id(0), runs) * (int3)(RUN, 1, 1);
  float3 p = (convert_float3(at) + offset + 0.5f) * scale;
  float xs[RUN], sums[RUN], total = 0.0f, weight = 1.0f;
  for (int k = 0; k < RUN; k++) xs[k] = ((at.x + k) + offset.x + 0.5f) * scale.x, sums[k] = 0.0f;
  uint key = (uint)seed ^ clhost_noise_mix((uint)(seed >> 32));
  for (int octave = 0; octave < octaves; octave++) {
    for (int k = 0; k < RUN; k++) {
      sums[k] += weight * NOISE((float3)(xs[k], p.y, p.z).AXES, key, TILES ? period.AXES : 0);
      // The shift keeps the octaves from all being zero at the same lattice points.
      xs[k] = 2.0f * xs[k] + 0.375f;
    }
    p = 2.0f * p + 0.375f;
    total += weight;
    weight *= 0.5f;
    period *= 2;
    key += 0x9e3779b9u;
  }
  global float *run = result + index_of(at, size);
  for (int k = 0; k < RUN && k < size.x - at.x; k++) run[k] = octaves > 1 ? clamp(sums[k] / total, -1.0f, 1.0f) : sums[k];
}

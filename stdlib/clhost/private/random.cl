// Each item writes the numbers of RUN counters. Needs T, a scalar, and one of BITS, UNIFORM and NORMAL; floats also
// need their SIZE.
#include <clhost/random.h>

#if defined(BITS)
#define LANES 16
#define BLOCK uchar16
BLOCK from_bits(uint4 bits) { return as_uchar16(bits); }
#elif SIZE == 8
#define LANES 2
#define BLOCK double2
BLOCK from_bits(uint4 bits) {
  double2 u = convert_double2(as_ulong2(bits) >> 11) * 0x1p-53;
#ifdef NORMAL
  u = sqrt(-2.0 * log(1.0 - u.x)) * (double2)(cospi(2.0 * u.y), sinpi(2.0 * u.y));
#endif
  return u;
}
#else
#define LANES 4
#define BLOCK float4
BLOCK from_bits(uint4 bits) {
#if defined(NORMAL)
  return clhost_random_to_normal(clhost_random_to_uniform(bits));
#elif SIZE == 2
  // No more bits than a half holds, or some would round up to 1.
  return convert_float4(bits >> 21) * 0x1p-11f;
#else
  return clhost_random_to_uniform(bits);
#endif
}
#endif

kernel void generate(global void *result, ulong count, ulong seed) {
  ulong start = get_global_id(0) * RUN;
  uint words[4][RUN];
  for (int k = 0; k < RUN; k++) {
    uint4 bits = clhost_random_bits(seed, start + k);
    words[0][k] = bits.x, words[1][k] = bits.y, words[2][k] = bits.z, words[3][k] = bits.w;
  }
#define DRAWN(k) from_bits((uint4)(words[0][k], words[1][k], words[2][k], words[3][k]))
#if SIZE != 2
  if ((start + RUN) * LANES <= count) {
    for (int k = 0; k < RUN; k++) ((global BLOCK *)result)[start + k] = DRAWN(k);
    return;
  }
#endif
  for (int k = 0; k < RUN && (start + k) * LANES < count; k++) {
    ulong first = (start + k) * LANES;
    union {
      BLOCK whole;
      T lanes[LANES];
    } block = {DRAWN(k)};
#pragma unroll
    for (uint lane = 0; lane < LANES; lane++)
      if (first + lane < count) T_STORE(result, first + lane, block.lanes[lane]);
  }
}

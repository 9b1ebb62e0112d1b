// Each item writes the numbers of one counter. Needs T, a scalar, and one of BITS, UNIFORM and NORMAL; floats also
// need their SIZE.
#include <clhost/random.h>

#if defined(BITS)
#define LANES 16
#define BLOCK uchar16
BLOCK draw(ulong seed, ulong counter) { return as_uchar16(clhost_random_bits(seed, counter)); }
#elif SIZE == 8
#define LANES 2
#define BLOCK double2
BLOCK draw(ulong seed, ulong counter) {
  double2 u = convert_double2(as_ulong2(clhost_random_bits(seed, counter)) >> 11) * 0x1p-53;
#ifdef NORMAL
  u = sqrt(-2.0 * log(1.0 - u.x)) * (double2)(cospi(2.0 * u.y), sinpi(2.0 * u.y));
#endif
  return u;
}
#else
#define LANES 4
#define BLOCK float4
BLOCK draw(ulong seed, ulong counter) {
#if defined(NORMAL)
  return clhost_random_normal(seed, counter);
#elif SIZE == 2
  // No more bits than a half holds, or some would round up to 1.
  return convert_float4(clhost_random_bits(seed, counter) >> 21) * 0x1p-11f;
#else
  return clhost_random_uniform(seed, counter);
#endif
}
#endif

kernel void generate(global void *result, ulong count, ulong seed) {
  ulong counter = get_global_id(0), first = counter * LANES;
  union {
    BLOCK whole;
    T lanes[LANES];
  } block = {draw(seed, counter)};
#if SIZE != 2
  if (first + LANES <= count) {
    ((global BLOCK *)result)[counter] = block.whole;
    return;
  }
#endif
#pragma unroll
  for (uint lane = 0; lane < LANES; lane++)
    if (first + lane < count) T_STORE(result, first + lane, block.lanes[lane]);
}

// A pass for CPUs. An item copies ABREAST lines to its own room, one in each lane of LANES, transforms them there in
// place, and copies them out. Needs PAIRS, which has twice the lanes; CASES, a CASE for each radix; and the
// butterflies.
#include <clhost/fft/pass.h>

#if ABREAST == 8
#define EACH_LANE(F) F(0, s01), F(1, s23), F(2, s45), F(3, s67), F(4, s89), F(5, sab), F(6, scd), F(7, sef)
#else
#define EACH_LANE(F) F(0, s01), F(1, s23), F(2, s45), F(3, s67)
#endif

// ABREAST neighbouring elements. `vload16` would draw a warning about calling conventions on most CPUs.
typedef PAIRS Run __attribute__((aligned(sizeof(COMPLEX))));

// The room holds the real parts of an element, then its imaginary parts.
#define RE(n) room[2 * (size_t)(n)]
#define IM(n) room[2 * (size_t)(n) + 1]
#define UNROLLED _Pragma("unroll") for

// Joins each RADIX neighbouring transforms of length `span`.
#define CASE(RADIX)                                                                 \
  case RADIX:                                                                       \
    for (size_t block = 0; block < length; block += span * RADIX) {                 \
      for (size_t k = 0; k < span; k++) {                                           \
        LANES re[RADIX], im[RADIX];                                                 \
        UNROLLED(int r = 0; r < RADIX; r++) {                                       \
          re[r] = RE(block + k + r * span), im[r] = IM(block + k + r * span);       \
        }                                                                           \
        if (k > 0) {                                                                \
          UNROLLED(int r = 1; r < RADIX; r++) {                                     \
            global const REAL *root = (global const REAL *)&STAGE_ROOT(span, r, k); \
            MULTIPLY(LANES, re[r], im[r], root[0], root[1])                         \
          }                                                                         \
        }                                                                           \
        butterfly##RADIX(re, im);                                                   \
        UNROLLED(int r = 0; r < RADIX; r++) {                                       \
          RE(block + k + r * span) = re[r], IM(block + k + r * span) = im[r];       \
        }                                                                           \
      }                                                                             \
    }                                                                               \
    span *= RADIX;                                                                  \
    break;

// `recipe` has the place in the room at which each element starts, and then the radix of each stage.
kernel IN_GROUPS void pass(PASS_PARAMETERS, uint length, global const uint *recipe, global LANES *rooms) {
  global LANES *room = rooms + get_global_id(0) * 2 * length;
  size_t batches = (LINES + ABREAST - 1) / ABREAST, item = get_global_id(0), items = get_global_size(0);
  for (size_t batch = batches * item / items; batch < batches * (item + 1) / items; batch++) {
    // Spare lanes repeat the last line.
    uint from[ABREAST], to[ABREAST], frequency[ABREAST];
    bool reads_runs = true, writes_runs = true;
    for (uint lane = 0; lane < ABREAST; lane++) {
      uint line = min((uint)batch * ABREAST + lane, LINES - 1);
      from[lane] = START_OF(line, FROM_STRIDE, length), to[lane] = START_OF(line, TO_STRIDE, length);
      frequency[lane] = bits > 0 ? FREQUENCY(line) : 0;
      reads_runs &= from[lane] == from[0] + lane, writes_runs &= to[lane] == to[0] + lane;
    }

#define READ(lane, part) elements[from[lane]]
#define FINE(lane, part) all_roots[FINE_ENTRY(n * frequency[lane], bits)]
#define COARSE(lane, part) all_roots[COARSE_ENTRY(n * frequency[lane], bits)]
    for (uint n = 0; n < length; n++) {
      global const COMPLEX *elements = source + n * FROM_STRIDE;
      PAIRS pairs;
      if (reads_runs) pairs = *(global const Run *)(elements + from[0]);
      else pairs = (PAIRS)(EACH_LANE(READ));
      LANES re = pairs.even, im = pairs.odd * sign;
      if (bits > 0) {
        PAIRS fine = (PAIRS)(EACH_LANE(FINE)), coarse = (PAIRS)(EACH_LANE(COARSE));
        MULTIPLY(LANES, re, im, fine.even, fine.odd)
        MULTIPLY(LANES, re, im, coarse.even, coarse.odd)
      }
      uint place = recipe[n];
      RE(place) = re, IM(place) = im;
    }

    for (size_t stage = 0, span = 1; span < length; stage++) {
      switch (recipe[length + stage]) { CASES }
    }

#define WRITE(lane, part) elements[to[lane]] = pairs.part
    for (uint n = 0; n < length; n++) {
      global COMPLEX *elements = result + n * TO_STRIDE;
      PAIRS pairs = 0;
      pairs.even = RE(n) * scale_re, pairs.odd = IM(n) * scale_im;
      if (writes_runs) *(global Run *)(elements + to[0]) = pairs;
      else EACH_LANE(WRITE);
    }
  }
}

// The weights are centred on the one at `span / 2`. Needs TAP, their type, and UPLOADED if the library made their
// buffer, or FLOAT_TAPS if it is a script's buffer of floats.
#include <clhost/filter/arithmetic.h>
#include <clhost/private/grid.h>

#if defined(UPLOADED) || !defined(PAIRED)
#define TAP_WEIGHT AS_WEIGHT
#elif defined(FLOAT_TAPS)
#define TAP_WEIGHT(tap) pair_of(BROADCAST(tap), (REAL)(0))
#else
// Adding a long widens the tap to 64 bits, and leaves a ulong as it is.
#define TAP_WEIGHT(tap) PAIR_OF_INTEGER((tap) + 0L, BROADCAST)
#endif

kernel void convolve(global const void *source, global void *result, int3 size, int wrap, global const void *weights,
                     int3 span) {
  long i = get_global_id(0), tap = 0;
  if (i >= cell_count(size)) return;
  int3 last = cell_at(i, size) + span / 2;
  SUM sum = ZERO;
  for (int z = 0; z < span.z; z++) {
    for (int y = 0; y < span.y; y++) {
      long row = index_of((int3)(0, inside(last.y - y, size.y, wrap), inside(last.z - z, size.z, wrap)), size);
      for (int x = 0; x < span.x; x++, tap++) {
        TAP weight = TAP_LOAD(weights, tap);
        sum = ADD(sum, TIMES(TAP_WEIGHT(weight), READ(source, row + inside(last.x - x, size.x, wrap))));
      }
    }
  }
  WRITE(result, i, sum);
}

// The weights are centred on the one at `span / 2`.
#include <clhost/private/grid.h>

kernel void convolve(global const void *source, global void *result, int3 size, int wrap, global const void *weights,
                     int3 span) {
  long i = get_global_id(0), tap = 0;
  if (i >= cell_count(size)) return;
  int3 last = cell_at(i, size) + span / 2;
  REAL sum = 0;
  for (int z = 0; z < span.z; z++) {
    for (int y = 0; y < span.y; y++) {
      long row = index_of((int3)(0, inside(last.y - y, size.y, wrap), inside(last.z - z, size.z, wrap)), size);
      for (int x = 0; x < span.x; x++, tap++)
        sum += (WEIGHT)TAP_LOAD(weights, tap) * READ(source, row + inside(last.x - x, size.x, wrap));
    }
  }
  WRITE(result, i, sum);
}

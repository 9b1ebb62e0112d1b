// Scans along lines, in parts. An item takes one part of up to ACROSS neighbouring lines. Needs T and combine.
// `layout` holds the number of items, the lines' extent and stride, and the length of a part.
#include <clhost/private/divide.h>

// Sets `i` to the item's first element, `width` and `length` to how many it has across and along, and `place` to where
// its first total is. The totals are lines too, with an element for each part.
#define TAKE_PART                                                                      \
  long id = get_global_id(0), extent = layout.s1, stride = layout.s2;                  \
  if (id >= layout.s0) return;                                                         \
  long runs = (stride + ACROSS - 1) / ACROSS, task = divide(id, runs);                 \
  long parts = divide(extent + layout.s3 - 1, layout.s3), block = divide(task, parts); \
  long column = (id - task * runs) * ACROSS, top = (task - block * parts) * layout.s3; \
  long i = (block * extent + top) * stride + column, place = task * stride + column;   \
  int width = ACROSS == 1 ? 1 : min(stride - column, (long)ACROSS), length = min(extent - top, layout.s3);

#define EACH(k) for (int k = 0; k < width; k++)

kernel void fold(global const void *source, long4 layout, T neutral, global void *totals) {
  TAKE_PART
  T running[ACROSS];
  EACH(k) running[k] = neutral;
  for (int n = 0; n < length; n++, i += stride) EACH(k) running[k] = combine(running[k], T_LOAD(source, i + k));
  EACH(k) ((global T *)totals)[place + k] = running[k];
}

// A part is totalled apart from its carry, which as a float may be large enough to swallow single elements.
kernel void scan(global const void *source, long4 layout, T neutral, global const void *carries, int exclusive,
                 global void *result) {
  TAKE_PART
  T carry[ACROSS], running[ACROSS];
  EACH(k) {
    carry[k] = running[k] = neutral;
    if (parts > 1) carry[k] = ((global const T *)carries)[place + k];
  }
  for (int n = 0; n < length; n++, i += stride) {
    EACH(k) {
      T before = running[k];
      running[k] = combine(before, T_LOAD(source, i + k));
      if (!exclusive) before = running[k];
      T_STORE(result, i + k, combine(carry[k], before));
    }
  }
}

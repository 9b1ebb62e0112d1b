// `map` for an expression that needs coordinates. Needs ITEMS, and what cl/array/expression/source.lua defines.
// A GPU also needs DOWN, whether an item's elements lie below one another or a group apart, and VOLUME, whether there
// is more than one layer.

kernel IN_GROUPS void map(global void *result, long count PARAMETERS) {
#if GROUP == 1
  long end = min(((long)get_global_id(0) + 1) * ITEMS, count);
  for (long i = (long)get_global_id(0) * ITEMS; i < end;) {
    int3 start = clhost_place(i, size);
    // A run ends with its row, or where it enters or leaves the part that is at least MARGIN from both ends.
    bool is_inner = MARGIN >= 0 && start.x >= MARGIN && start.x < size.x - MARGIN;
    int stop = is_inner ? size.x - MARGIN : start.x < MARGIN ? min(MARGIN, size.x) : size.x;
    int length = min(end - i, (long)(stop - start.x));
#define EVALUATE(k, IS_INNER) MAP_RESULT_STORE(result, i + k, VALUE_AT(i + k, start.x + k, start.y, start.z, IS_INNER))
    if (is_inner) {
      for (int k = 0; k < length; k++) EVALUATE(k, true);
    } else {
      for (int k = 0; k < length; k++) EVALUATE(k, false);
    }
    i += length;
  }
#else
  typedef unsigned CLHOST_INDEX Unsigned;
  CLHOST_INDEX step = DOWN ? size.x : GROUP, band = (Unsigned)get_global_id(0) / (Unsigned)step;
  CLHOST_INDEX column = (CLHOST_INDEX)get_global_id(0) - band * step, first = band * ITEMS * step + column;

#define EVALUATE(k, value)                                                                 \
  {                                                                                        \
    CLHOST_INDEX i = first + (k) * step;                                                   \
    CLHOST_INDEX row = DOWN ? band * ITEMS + (k) : (Unsigned)i / (uint)size.x;             \
    int x = DOWN ? column : i - row * size.x;                                              \
    int z = VOLUME ? (Unsigned)row / (uint)size.y : 0, y = row - (CLHOST_INDEX)z * size.y; \
    value = VALUE_AT(i, x, y, z, false);                                                   \
  }

  MAP_RESULT values[ITEMS];
  if (first + (ITEMS - 1) * step < count) {
    // Loads overlap only if no store comes between them.
#pragma unroll
    for (int k = 0; k < ITEMS; k++) EVALUATE(k, values[k])
#pragma unroll
    for (int k = 0; k < ITEMS; k++) MAP_RESULT_STORE(result, first + k * step, values[k]);
  } else {
    for (int k = 0; first + k * step < count; k++) {
      EVALUATE(k, values[0])
      MAP_RESULT_STORE(result, first + k * step, values[0]);
    }
  }
#endif
}

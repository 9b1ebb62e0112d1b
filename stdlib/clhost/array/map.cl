// `map` for an expression that needs no coordinates. Needs ITEMS, and what cl/array/expression/source.lua defines.

#define MAP_ONE(i) { MAP_ROOM(1) MAP_LOAD(0, i) MAP_RESULT_STORE(result, i, EVALUATE(0, i)); }

kernel IN_GROUPS void map(global void *result, long count PARAMETERS) {
#if GROUP == 1
  long first = (long)get_global_id(0) * ITEMS, end = min(first + ITEMS, count);
  for (long i = first; i < end; i++) MAP_ONE(i)
#else
  long step = get_local_size(0), first = get_group_id(0) * step * ITEMS + get_local_id(0);
  if (first + (ITEMS - 1) * step < count) {
    // Loads overlap only if no store or branch comes between them.
    MAP_ROOM(ITEMS)
#pragma unroll
    for (int k = 0; k < ITEMS; k++) {
      MAP_LOAD(k, first + k * step)
    }
#pragma unroll
    for (int k = 0; k < ITEMS; k++) MAP_RESULT_STORE(result, first + k * step, EVALUATE(k, first + k * step));
  } else {
    for (long i = first; i < count; i += step) MAP_ONE(i)
  }
#endif
}

// Needs MAP_RESULT, ITEMS, PARAMETERS and EVALUATE(i).

kernel IN_GROUPS void map(global void *result, long count PARAMETERS) {
#if GROUP == 1
  long first = (long)get_global_id(0) * ITEMS, end = min(first + ITEMS, count);
  for (long i = first; i < end; i++) MAP_RESULT_STORE(result, i, EVALUATE(i));
#else
  long step = get_local_size(0), first = get_group_id(0) * step * ITEMS + get_local_id(0);
  if (first + (ITEMS - 1) * step < count) {
    // The result may be an operand, so loads only overlap if they are all written before the stores.
    MAP_RESULT values[ITEMS];
#pragma unroll
    for (int k = 0; k < ITEMS; k++) values[k] = EVALUATE(first + k * step);
#pragma unroll
    for (int k = 0; k < ITEMS; k++) MAP_RESULT_STORE(result, first + k * step, values[k]);
  } else {
    for (long i = first; i < count; i += step) MAP_RESULT_STORE(result, i, EVALUATE(i));
  }
#endif
}

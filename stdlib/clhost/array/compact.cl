// Each item tests RUN neighbouring elements. Needs ELEMENT, PARAMETERS, and VALUE(i), which is whether to keep one.
#include <clhost/private/warp.h>

// Sets `first` and `end` to the item's run.
#define TAKE_RUN long first = (long)get_global_id(0) * RUN, end = min(first + RUN, count);

kernel void count_kept(global ulong *counts, long count PARAMETERS) {
  local uint exchange[GROUP];
  TAKE_RUN
  uint kept = 0;
  for (long i = first; i < end; i++) kept += VALUE(i);
  kept += sum_before(exchange, kept);
  if (get_local_id(0) == GROUP - 1) counts[get_group_id(0)] = kept;
}

kernel void copy_kept(global const void *source, global const ulong *ends, global void *result, long count PARAMETERS) {
  TAKE_RUN
  ulong place = get_group_id(0) > 0 ? ends[get_group_id(0) - 1] : 0, limit = ends[get_group_id(0)];
#if GROUP > 1
  local uint exchange[GROUP];
  uint own = 0;
  for (long i = first; i < end; i++) own += VALUE(i);
  place += sum_before(exchange, own);
#endif
  for (long i = first; i < end && place < limit; i++) {
    ELEMENT x = ELEMENT_LOAD(source, i);
    bool kept = VALUE(i);
    // A lone item writes every element and lets the next one kept overwrite it, which spares a CPU the branch.
    if (GROUP == 1 || kept) ELEMENT_STORE(result, place, x);
    place += kept;
  }
}

// Each item tests RUN neighbouring elements. Needs T and keeps.
#include <clhost/private/warp.h>

uint count_run(global const void *source, long count) {
  long first = (long)get_global_id(0) * RUN, end = min(first + RUN, count);
  uint kept = 0;
  for (long i = first; i < end; i++) kept += keeps(T_LOAD(source, i), i);
  return kept;
}

kernel void count_kept(global const void *source, long count, global ulong *counts) {
  local uint exchange[GROUP];
  uint kept = count_run(source, count);
  kept += sum_before(exchange, kept);
  if (get_local_id(0) == GROUP - 1) counts[get_group_id(0)] = kept;
}

kernel void copy_kept(global const void *source, long count, global const ulong *ends, global void *result) {
  ulong place = get_group_id(0) > 0 ? ends[get_group_id(0) - 1] : 0, limit = ends[get_group_id(0)];
#if GROUP > 1
  local uint exchange[GROUP];
  place += sum_before(exchange, count_run(source, count));
#endif
  long first = (long)get_global_id(0) * RUN, end = min(first + RUN, count);
  for (long i = first; i < end && place < limit; i++) {
    T x = T_LOAD(source, i);
    bool kept = keeps(x, i);
    // A lone item writes every element and lets the next one kept overwrite it, which spares a CPU the branch.
    if (GROUP == 1 || kept) T_STORE(result, place, x);
    place += kept;
  }
}

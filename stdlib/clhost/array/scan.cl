// Fold each tile, scan the totals, then scan each tile from its carry. A tile is RUN neighbouring elements for each of
// the GROUP items. Needs T and combine; T8 says that combine adds scalars, which SIMD can do eight at a time.

// Leaves in shared[k] the fold of the values of items 0 to k.
void scan_group(local T *shared, T value) {
  uint item = get_local_id(0);
  shared[item] = value;
  for (uint reach = 1; reach < GROUP; reach *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item >= reach) value = combine(shared[item - reach], value);
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[item] = value;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

T fold_run(global const void *source, long i, long end, T total) {
#ifdef T8
  T8 even = 0, odd = 0;
  for (; i + 16 <= end; i += 16) {
    even += ((global const T8 *)source)[i >> 3];
    odd += ((global const T8 *)source)[(i >> 3) + 1];
  }
  even += odd;
  even.lo += even.hi;
  total += (even.s0 + even.s1) + (even.s2 + even.s3);
#endif
  for (; i < end; i++) total = combine(total, T_LOAD(source, i));
  return total;
}

kernel void fold(global const void *source, long count, T neutral, global void *totals) {
  long first = (long)get_global_id(0) * RUN;
  T total = fold_run(source, first, min(first + RUN, count), neutral);
#if GROUP > 1
  local T shared[GROUP];
  scan_group(shared, total);
  total = shared[GROUP - 1];
#endif
  if (get_local_id(0) == 0) ((global T *)totals)[get_group_id(0)] = total;
}

kernel void scan(global const void *source, long count, T neutral, global const void *carries, int exclusive,
                 global void *result) {
  long i = (long)get_global_id(0) * RUN, end = min(i + RUN, count);
  T carry = neutral;
  if (get_num_groups(0) > 1) carry = ((global const T *)carries)[get_group_id(0)];
#if GROUP > 1
  local T shared[GROUP];
  scan_group(shared, fold_run(source, i, end, neutral));
  if (get_local_id(0) > 0) carry = combine(carry, shared[get_local_id(0) - 1]);
#endif

  // The run is totalled apart from the carry, which as a float may be large enough to swallow single elements.
  T running = neutral;
#ifdef T8
  T8 zero = 0, before = running;
  for (; i + 8 <= end; i += 8) {
    T8 v = ((global const T8 *)source)[i >> 3];
    v += (T8)(zero.s0, v.s012, zero.s0, v.s456);
    v += (T8)(zero.s01, v.s01, zero.s01, v.s45);
    v += (T8)(zero.lo, v.s3333);
    T8 own = exclusive ? (T8)(zero.s0, v.s012, v.s3456) : v;
    ((global T8 *)result)[i >> 3] = (T8)(carry) + (before + own);
    before += v.s77777777;
  }
  running = before.s0;
#endif
  for (; i < end; i++) {
    T next = combine(running, T_LOAD(source, i));
    if (!exclusive) running = next;
    T_STORE(result, i, combine(carry, running));
    running = next;
  }
}

// A radix pass for CPUs: each item walks ITEMS keys with counters of its own. Counts are laid out digit by digit.
#include <clhost/array/digit.h>

kernel void count_digits(global const void *from_keys, long count, uint4 which, global uint *counts) {
  global const KEY *keys = from_keys;
  long tile = get_global_id(0), i = tile * ITEMS, end = min(i + ITEMS, count);
  // Two sets, so that a run of one digit does not wait on one counter.
  uint even[256], odd[256];
  for (int digit = 0; digit < 256; digit++) even[digit] = odd[digit] = 0;
  for (; i + 2 <= end; i += 2) {
    even[digit_of(keys[i], which)]++;
    odd[digit_of(keys[i + 1], which)]++;
  }
  if (i < end) even[digit_of(keys[i], which)]++;
  for (int digit = 0; digit < 256; digit++) counts[digit * get_global_size(0) + tile] = even[digit] + odd[digit];
}

kernel void move(global const void *from_keys, long count, uint4 which, global const uint *starts,
                 global void *to_keys, global const void *from_values, global void *to_values) {
  long tile = get_global_id(0), end = min((tile + 1) * ITEMS, count);
  uint next[256];
  for (int digit = 0; digit < 256; digit++) next[digit] = starts[digit * get_global_size(0) + tile];
  for (long i = tile * ITEMS; i < end; i++) {
    KEY key = ((global const KEY *)from_keys)[i];
    uint place = next[digit_of(key, which)]++;
    ((global KEY *)to_keys)[place] = key;
#ifdef VALUE
    ((global VALUE *)to_values)[place] = ((global const VALUE *)from_values)[i];
#endif
  }
}

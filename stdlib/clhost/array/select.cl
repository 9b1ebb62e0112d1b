// A pass of radix selection. Each group counts one digit of the keys in a tile whose higher bits are wanted.
// Needs KEY, TILE, and SLOTS, a power of two up to 16.
#include <clhost/array/digit.h>

// The keys that an item loads before it looks at any.
#define RUN (GROUP == 1 ? 64 : 8)
#if GROUP == 1
#define EACH(k) for (uint k = 0; k < RUN; k++)
// Without a branch, which a CPU would often guess wrongly.
#define TALLY(counter, condition) counter += condition
#else
#define EACH(k) _Pragma("unroll") for (uint k = 0; k < RUN; k++)
#define TALLY(counter, condition) if (condition) atomic_inc(&(counter))
#endif

// Two shifts, because one by all of a key's bits would be no shift at all.
#define PREFIX(key) ((KEY)((key) >> shift >> 8))
#define IS_IN_RANGE(key) ((KEY)(PREFIX(key) - least) <= span)

// Slots that no prefix needs hold more copies of the counters, since keys often share a digit and would queue for one.
#define COUNT(key, turn)                                                              \
  {                                                                                   \
    uint slot = 0, digit = (uint)((key) >> shift) & 255;                              \
    bool is_wanted = IS_IN_RANGE(key);                                                \
    if (used > 1 && is_wanted) {                                                      \
      for (uint next = 1; next < used; next++) slot += prefixes[next] <= PREFIX(key); \
      is_wanted = prefixes[slot] == PREFIX(key);                                      \
    }                                                                                 \
    TALLY(seen[digit * SLOTS + slot * copies + ((turn) & (copies - 1))], is_wanted);  \
  }

// The first `used` of `wanted` rise, and the rest repeat the last. Each has 256 of `counts`, from set `first_set` on.
kernel IN_GROUPS void count_digits(global const void *from_keys, long count, uint shift, ulong16 wanted, uint used,
                                   global uint *counts, uint first_set) {
  local uint seen[256 * SLOTS];
  local ulong16 shared_wanted;
  local const ulong *prefixes = (local const ulong *)&shared_wanted;
  uint item = get_local_id(0), copies = 1 << (31 - clz(SLOTS / used));
  KEY least = wanted.s0, span = wanted.sf - wanted.s0;
  if (item == 0) shared_wanted = wanted;
  for (uint k = item; k < 256 * SLOTS; k += GROUP) seen[k] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  long start = (long)get_group_id(0) * TILE;
  global const KEY *source = (global const KEY *)from_keys + start;
  int length = min((long)TILE, count - start), i = item;
  for (; i + (RUN - 1) * GROUP < length; i += RUN * GROUP) {
    KEY keys[RUN];
    uint matches = 0;
    EACH(k) {
      keys[k] = ordered(source[i + (int)k * GROUP]);
      matches += IS_IN_RANGE(keys[k]);
    }
    if (matches > 0) EACH(k) COUNT(keys[k], item + k)
  }
  for (; i < length; i += GROUP) {
    KEY key = ordered(source[i]);
    COUNT(key, item)
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint k = item; k < 256 * used; k += GROUP) {
    uint total = 0;
    for (uint copy = 0; copy < copies; copy++) total += seen[k % 256 * SLOTS + k / 256 * copies + copy];
    if (total > 0) atomic_add(&counts[256 * first_set + k], total);
  }
}

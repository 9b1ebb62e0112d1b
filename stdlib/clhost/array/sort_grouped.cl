// A radix pass for GPUs. A group sorts its tile in local memory first, so that it writes runs of neighbours.
// Counts are laid out digit by digit. WORD holds a key or a value.
#include <clhost/array/digit.h>
#include <clhost/private/warp.h>

#define TILE (GROUP * ITEMS)
// Each item looks after the counters of OWNED neighbouring digits.
#define OWNED (256 / GROUP)
#define EACH_OWNED(d) _Pragma("unroll") for (uint n = 0, d = item * OWNED; n < OWNED; n++, d++)
#define EACH_WARP(w) _Pragma("unroll") for (uint w = 0; w < WARPS; w++)
#define EACH(k) _Pragma("unroll") for (uint k = 0; k < ITEMS; k++)

kernel void count_digits(global const void *from_keys, long count, uint4 which, global uint *counts) {
  local uint seen[256];
  uint item = get_local_id(0);
  long start = (long)get_group_id(0) * TILE;
  uint length = min((long)TILE, count - start);
  global const KEY *source = (global const KEY *)from_keys + start;
  KEY keys[ITEMS];
  EACH(k) keys[k] = source[min(k * GROUP + item, length - 1)];
  EACH_OWNED(digit) seen[digit] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH(k) if (k * GROUP + item < length) atomic_inc(&seen[digit_of(keys[k], which)]);
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH_OWNED(digit) counts[digit * get_num_groups(0) + get_group_id(0)] = seen[digit];
}

kernel IN_GROUPS void move(global const void *from_keys, long count, uint4 which, global const uint *starts,
                           global void *to_keys, global const void *from_values, global void *to_values) {
  local WORD staged[TILE];
  local ushort seen[WARPS][256];
  local uint shift[256], exchange[GROUP];
  // The larger a tile, the longer its runs. So the votes, which are over before any key is staged, take no room.
  local uint *votes = (local uint *)staged, *voters = votes + WARP * 256;
  uint item = get_local_id(0), first = WARP * (32 * ITEMS) + LANE;
  long start = (long)get_group_id(0) * TILE;
  uint length = min((long)TILE, count - start);

  KEY keys[ITEMS];
  EACH(k) keys[k] = ((global const KEY *)from_keys + start)[min(first + 32 * k, length - 1)];
  EACH_OWNED(digit) {
    shift[digit] = starts[digit * get_num_groups(0) + get_group_id(0)];
    EACH_WARP(warp) seen[warp][digit] = votes[warp * 256 + digit] = 0;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  // Rank each key among its warp's keys of the same digit. Padding takes the last digit, and so the last places.
#define DIGIT(k) (first + 32 * k < length ? digit_of(keys[k], which) : 255)
  uint places[ITEMS];
  EACH(k) {
    uint digit = DIGIT(k);
    atomic_or(&voters[digit], 1u << LANE);
    warp_barrier();
    uint peers = voters[digit];
    places[k] = seen[WARP][digit] + popcount(peers & ((1u << LANE) - 1));
    warp_barrier();
    if (peers >> LANE == 1) {
      seen[WARP][digit] = places[k] + 1;
      voters[digit] = 0;
    }
    warp_barrier();
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  // Turn the counts into where each warp's keys of each digit start in the tile.
  uint total = 0;
  EACH_OWNED(digit) EACH_WARP(warp) total += seen[warp][digit];
  uint next = sum_before(exchange, total);
  EACH_OWNED(digit) {
    shift[digit] -= next;
    EACH_WARP(warp) {
      uint here = seen[warp][digit];
      seen[warp][digit] = next;
      next += here;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  EACH(k) {
    places[k] += seen[WARP][DIGIT(k)];
    staged[places[k]] = keys[k];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  // Four to a register.
  uint digits[(ITEMS + 3) / 4] = {0};
  EACH(k) {
    uint place = k * GROUP + item;
    KEY key = staged[place];
    uint digit = digit_of(key, which);
    digits[k / 4] |= digit << 8 * (k % 4);
    if (place < length) ((global KEY *)to_keys)[shift[digit] + place] = key;
  }
#ifdef VALUE
  // Loaded only now that the keys have left their registers.
  VALUE values[ITEMS];
  EACH(k) values[k] = ((global const VALUE *)from_values + start)[min(first + 32 * k, length - 1)];
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH(k) staged[places[k]] = values[k];
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH(k) {
    uint place = k * GROUP + item, digit = digits[k / 4] >> 8 * (k % 4) & 255;
    if (place < length) ((global VALUE *)to_values)[shift[digit] + place] = staged[place];
  }
#endif
}

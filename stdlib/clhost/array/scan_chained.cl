// A scan of 32-bit scalars that reads and writes each element once. Needs T, T4, AS_T and combine.
//
// Groups post totals on a zeroed board: of each tile at level 0, of each 32 tiles at level 1, and so on. A tile's carry
// is then at most 31 posts from each level, picked by the base-32 digits of its number. Unlike a look-back that stops
// at whichever prefix happens to be ready, this groups floats the same way in every run, and has no serial chain.
// Tiles are handed out by a counter, so a group only ever waits for groups that are already running.
#include <clhost/private/warp.h>

#define ROWS 8  // of 32 lanes by 4 elements, for each warp
#define TILE (GROUP * ROWS * 4)
#define LEVELS 6
#define READ(value, lane) AS_T(warp_read(exchange, as_uint(value), lane))

// A post is one word, so its value arrives together with the bit that says it is there.
void post(volatile global ulong *place, T total) { *place = 1ul << 32 | as_uint(total); }

T await(volatile global ulong *place) {
  ulong word;
  do word = *place;
  while (word >> 32 == 0);
  return AS_T((uint)word);
}

// Word 0 is the counter.
volatile global ulong *place_of(volatile global ulong *board, uint level, uint index) {
  uint start = 1;
  for (uint below = 0; below < level; below++) start += ((uint)get_num_groups(0) >> 5 * below) + 1;
  return board + start + index;
}

T scan_warp(local uint *exchange, T value) {
#pragma unroll
  for (uint reach = 1; reach < 32; reach *= 2) {
    T other = READ(value, LANE - reach);
    if (LANE >= reach) value = combine(other, value);
  }
  return value;
}

// This lane's share of the posts at one level that precede the tile.
T earlier_post(volatile global ulong *board, uint tile, uint level, T neutral) {
  uint index = level < LEVELS ? tile >> 5 * level : 0;
  return LANE < index % 32 ? await(place_of(board, level, index / 32 * 32 + LANE)) : neutral;
}

kernel void scan(global const T *source, long count, T neutral, volatile global ulong *board, int exclusive,
                 global T *result) {
  local uint exchange[GROUP], ticket;
  local T warp_totals[WARPS], level_totals[WARPS];
  if (get_local_id(0) == 0) ticket = atomic_inc((volatile global uint *)board);
  barrier(CLK_LOCAL_MEM_FENCE);
  uint tile = ticket;
  long first = (long)tile * TILE + WARP * (ROWS * 128) + LANE * 4;
  bool whole = (long)(tile + 1) * TILE <= count;

  T4 rows[ROWS];
  if (whole) {
#pragma unroll
    for (int row = 0; row < ROWS; row++) rows[row] = *(global const T4 *)(source + first + row * 128);
  } else {
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      long i = first + row * 128;
      rows[row] = (T4)(i < count ? source[i] : neutral, i + 1 < count ? source[i + 1] : neutral,
                       i + 2 < count ? source[i + 2] : neutral, i + 3 < count ? source[i + 3] : neutral);
    }
  }

  T running = neutral;
#pragma unroll
  for (int row = 0; row < ROWS; row++) {
    T4 v = rows[row];
    v.y = combine(v.x, v.y);
    v.z = combine(v.y, v.z);
    v.w = combine(v.z, v.w);
    T through = scan_warp(exchange, v.w), left = READ(through, LANE - 1);
    left = LANE > 0 ? combine(running, left) : running;
    v = (T4)(combine(left, v.x), combine(left, v.y), combine(left, v.z), combine(left, v.w));
    rows[row] = exclusive ? (T4)(left, v.xyz) : v;
    running = combine(running, READ(through, 31));
  }
  if (LANE == 0) warp_totals[WARP] = running;
  barrier(CLK_LOCAL_MEM_FENCE);

  T total = neutral, within = neutral;
#pragma unroll
  for (uint warp = 0; warp < WARPS; warp++) {
    if (warp == WARP) within = total;
    total = combine(total, warp_totals[warp]);
  }
  if (get_local_id(0) == 0) post(place_of(board, 0, tile), total);
  // The last tile of 32 posts their total before it waits on any higher level.
  for (uint level = 0; (tile >> 5 * level) % 32 == 31; level++) {
    T others = scan_warp(exchange, WARP == 0 ? earlier_post(board, tile, level, neutral) : neutral);
    total = combine(READ(others, 31), total);
    if (get_local_id(0) == 0) post(place_of(board, level + 1, tile >> 5 * (level + 1)), total);
  }

  T posts = scan_warp(exchange, earlier_post(board, tile, WARP, neutral));
  if (LANE == 31) level_totals[WARP] = posts;
  barrier(CLK_LOCAL_MEM_FENCE);
  T carry = within;
#pragma unroll
  for (uint level = 0; level < LEVELS; level++) carry = combine(level_totals[level], carry);

#pragma unroll
  for (int row = 0; row < ROWS; row++) {
    T4 v = rows[row];
    v = (T4)(combine(carry, v.x), combine(carry, v.y), combine(carry, v.z), combine(carry, v.w));
    long i = first + row * 128;
    if (whole) {
      *(global T4 *)(result + i) = v;
    } else {
      if (i < count) result[i] = v.x;
      if (i + 1 < count) result[i + 1] = v.y;
      if (i + 2 < count) result[i + 2] = v.z;
      if (i + 3 < count) result[i + 3] = v.w;
    }
  }
}

// Each group folds a tile into one accumulator, in any order. Needs A, TILE, PARAMETERS, FETCH(i), COMBINE(a, b) and
// NEUTRAL, which may be FIRST: the tile's first element.

// Independent accumulators: SIMD lanes on a CPU, loads in flight on a GPU, and shorter sums on both.
#define LANES (GROUP == 1 ? 32 : 8)
#define FIRST first

#define FOLD_TILE(READ)                                                                        \
  local A shared[GROUP];                                                                       \
  uint item = get_local_id(0);                                                                 \
  long start = (long)get_group_id(0) * TILE;                                                   \
  A first = READ(start), total = NEUTRAL;                                                      \
  long i = start + item, end = min(start + TILE, count);                                       \
  if (end - start >= LANES * GROUP) {                                                          \
    A lanes[LANES];                                                                            \
    _Pragma("unroll") for (int k = 0; k < LANES; k++) lanes[k] = total;                        \
    for (int rows = (int)(end - start) / (LANES * GROUP); rows > 0; rows--) {                  \
      _Pragma("unroll") for (int k = 0; k < LANES; k++) {                                      \
        lanes[k] = COMBINE(lanes[k], READ(i + k * GROUP));                                     \
      }                                                                                        \
      i += LANES * GROUP;                                                                      \
    }                                                                                          \
    _Pragma("unroll") for (int k = 0; k < LANES; k++) total = COMBINE(total, lanes[k]);        \
  }                                                                                            \
  for (; i < end; i += GROUP) total = COMBINE(total, READ(i));                                 \
  shared[item] = total;                                                                        \
  for (uint reach = GROUP / 2; reach > 0; reach /= 2) {                                        \
    barrier(CLK_LOCAL_MEM_FENCE);                                                              \
    if (item < reach) shared[item] = COMBINE(shared[item], shared[item + reach]);              \
  }                                                                                            \
  if (item == 0) ((global A *)totals)[get_group_id(0)] = shared[0];

kernel IN_GROUPS void reduce(global void *totals, long count PARAMETERS) { FOLD_TILE(FETCH) }

#define PARTIAL(i) ((global const A *)partials)[i]

kernel IN_GROUPS void merge(global void *totals, long count, global const void *partials) { FOLD_TILE(PARTIAL) }

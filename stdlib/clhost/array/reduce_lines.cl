// Folds each line of a buffer to one accumulator for each of its parts. Element n of a line is at
// (block * extent + n) * stride + column, and so are the totals, with their own extent.
// Needs what reduce.cl does, RESULT, TO_RESULT, RUN, DEPTH, COLUMNS, and the name of one of these endings.
#include <clhost/private/divide.h>

#if defined(AS_IT_IS)
#define ENDING(total, extent, stride) TO_RESULT(total)
#elif defined(AS_COORDINATE)
#define ENDING(total, extent, stride) TO_RESULT((total).x / (stride) % (extent))
#elif defined(DIVIDED)
#define ENDING(total, extent, stride) mean_of(TO_RESULT(total), (RESULT)(extent))

// A GPU's division may be off by a place or two. One correction makes the mean of equal values that value.
RESULT mean_of(RESULT total, RESULT count) {
  RESULT near = total / count;
  return isfinite(near) ? near + fma(-near, count, total) / count : near;
}
#endif

// `finished_extent` is that of the lines that the first pass read, if this pass is the last, and otherwise 0.
#define LINES global void *totals, long blocks, long extent, long stride, long parts, int together, long finished_extent
#define WRITE(index, total)                                                                 \
  if (finished_extent) RESULT_STORE(totals, index, ENDING(total, finished_extent, stride)); \
  else ((global A *)totals)[index] = total;
#define FIRST first

#if GROUP == 1
// Independent accumulators, for SIMD.
#define LANES 32

// An item takes `together` parts of rows, one after another.
#define FOLD_ROWS(READ)                                                                        \
  long last_task = min(((long)get_global_id(0) + 1) * together, blocks * parts);               \
  for (long task = (long)get_global_id(0) * together; task < last_task; task++) {              \
    long row = parts > 1 ? task / parts : task, i = row * extent + (task - row * parts) * RUN; \
    long end = min(i + RUN, (row + 1) * extent);                                               \
    A first = READ(i), total = NEUTRAL;                                                        \
    if (end - i >= LANES) {                                                                    \
      A lanes[LANES];                                                                          \
      for (int k = 0; k < LANES; k++) lanes[k] = total;                                        \
      for (; i + LANES <= end; i += LANES)                                                     \
        for (int k = 0; k < LANES; k++) lanes[k] = COMBINE(lanes[k], READ(i + k));             \
      for (int k = 0; k < LANES; k++) total = COMBINE(total, lanes[k]);                        \
    }                                                                                          \
    _Pragma("nounroll") for (; i < end; i++) total = COMBINE(total, READ(i));                  \
    WRITE(task, total)                                                                         \
  }

// An item takes one part of up to COLUMNS neighbouring columns, row by row.
#define FOLD_COLUMNS(READ)                                                      \
  long runs = (stride + COLUMNS - 1) / COLUMNS, task = get_global_id(0) / runs; \
  long column = get_global_id(0) % runs * COLUMNS, top = task % parts * DEPTH;  \
  long i = (task / parts * extent + top) * stride + column;                     \
  int width = min(stride - column, (long)COLUMNS);                              \
  A sums[COLUMNS];                                                              \
  for (int k = 0; k < width; k++) sums[k] = READ(i + k);                        \
  for (int rows = min(extent - top, (long)DEPTH); rows > 1; rows--) {           \
    i += stride;                                                                \
    for (int k = 0; k < width; k++) sums[k] = COMBINE(sums[k], READ(i + k));    \
  }                                                                             \
  _Pragma("nounroll") for (int k = 0; k < width; k++) { WRITE(task * stride + column + k, sums[k]) }

#define FOLD_LINES(READ) \
  if (stride == 1) {     \
    FOLD_ROWS(READ)      \
  } else {               \
    FOLD_COLUMNS(READ)   \
  }

#else
// Loads in flight.
#define LANES 8

// The parts of a line are interleaved, so neighbouring items read neighbouring elements whatever the stride. Items
// then join their totals in teams of `together`, a power of two. Those past the last repeat its work, unwritten.
#define FOLD_LINES(READ)                                                                      \
  local A shared[GROUP];                                                                      \
  long step = parts * stride, task = min((long)get_global_id(0), blocks * step - 1);          \
  long block = divide(task, step), end = (block + 1) * extent * stride;                       \
  long i = block * extent * stride + (task - block * step);                                   \
  A first = READ(i), total = NEUTRAL;                                                         \
  for (; i + (LANES - 1) * step < end; i += LANES * step) {                                   \
    A lanes[LANES];                                                                           \
    _Pragma("unroll") for (int k = 0; k < LANES; k++) lanes[k] = READ(i + k * step);          \
    _Pragma("unroll") for (int k = 1; k < LANES; k++) lanes[0] = COMBINE(lanes[0], lanes[k]); \
    total = COMBINE(total, lanes[0]);                                                         \
  }                                                                                           \
  for (; i < end; i += step) total = COMBINE(total, READ(i));                                 \
  uint item = get_local_id(0), member = item & (together - 1);                                \
  shared[item] = total;                                                                       \
  for (uint reach = together / 2; reach > 0; reach /= 2) {                                    \
    barrier(CLK_LOCAL_MEM_FENCE);                                                             \
    if (member < reach) shared[item] = COMBINE(shared[item], shared[item + reach]);           \
  }                                                                                           \
  if (member == 0 && task == get_global_id(0)) { WRITE(task >> (31 - clz(together)), shared[item]) }
#endif

kernel IN_GROUPS void reduce(LINES PARAMETERS) { FOLD_LINES(FETCH) }

#define PARTIAL(i) ((global const A *)partials)[i]

kernel IN_GROUPS void merge(LINES, global const void *partials) { FOLD_LINES(PARTIAL) }

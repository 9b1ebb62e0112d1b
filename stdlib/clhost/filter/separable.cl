// One axis of a filter. Along it the result has `extent` elements, `stride` apart.
#include <clhost/filter/arithmetic.h>
#include <clhost/private/divide.h>
#include <clhost/private/grid.h>

#define EACH(n) _Pragma("unroll") for (int n = 0; n < RUN; n++)

int place_along(long i, int extent, long stride) {
  long step = divide(i, stride);
  return step - divide(step, extent) * extent;
}

#define BLUR_TERM(k, left, right) TIMES(AS_WEIGHT(weights[k]), PLUS(READ(source, left), READ(source, right)))
#define CENTRE_TERM(i) TIMES(AS_WEIGHT(weights[0]), READ(source, i))

// Each item blurs RUN neighbours in memory. Terms are added from the outside in, which is the smallest first.
kernel void blur(global const void *source, global void *result, long count, int extent, long stride, int wrap,
                 global const STORED_WEIGHT *weights, int radius) {
  long first = (long)get_global_id(0) * RUN;
  if (first >= count) return;
  int start = place_along(first, extent, stride), further = RUN == 1 ? 0 : divide(RUN + stride - 2, stride);
  // Away from the edges, all of a run's taps are the same distances away, which suits SIMD.
  if (first + RUN <= count && start >= radius && start + further < extent - radius) {
    SUM sums[RUN];
    EACH(n) sums[n] = ZERO;
    for (int k = radius; k > 0; k--)
      EACH(n) sums[n] = ADD(sums[n], BLUR_TERM(k, first + n - k * stride, first + n + k * stride));
    EACH(n) sums[n] = ADD(sums[n], CENTRE_TERM(first + n));
    EACH(n) WRITE(result, first + n, sums[n]);
    return;
  }
  for (long i = first; i < min(first + RUN, count); i++) {
    int at = place_along(i, extent, stride);
    SUM sum = ZERO;
    for (int k = radius; k > 0; k--) {
      long left = inside(at - k, extent, wrap) - at, right = inside(at + k, extent, wrap) - at;
      sum = ADD(sum, BLUR_TERM(k, i + left * stride, i + right * stride));
    }
    sum = ADD(sum, CENTRE_TERM(i));
    WRITE(result, i, sum);
  }
}

// The tent over the source that an element of a resized line is the mean under. In units of 1 / (2 * extent) of a
// source element, every position and height is a whole number.
typedef struct {
  long line_start;  // the index in the source of the line's first element
  long unit;        // the distance between source elements
  long centre;
  long reach;  // from the centre to either foot, and also the height at the centre
} Tent;

Tent tent_of(long i, int extent, long stride, int before) {
  long step = divide(i, stride), line = divide(step, extent);
  Tent tent = {line * before * stride + (i - step * stride), 2L * extent,
               (2 * (step - line * extent) + 1) * before - extent, 2L * max(extent, before)};
  return tent;
}

long first_under(Tent tent) { return (tent.centre - tent.reach) / tent.unit; }
bool is_past(Tent tent, long k) { return k * tent.unit >= tent.centre + tent.reach; }
long height_at(Tent tent, long k) { return tent.reach - (long)abs(k * tent.unit - tent.centre); }

#if !defined(COMPENSATED) && !defined(PAIRED)
kernel void resize(global const void *source, global void *result, long count, int extent, long stride, int wrap,
                   int before) {
  long i = get_global_id(0);
  if (i >= count) return;
  Tent tent = tent_of(i, extent, stride, before);
  REAL sum = 0;
  WEIGHT total = 0;
  for (long k = first_under(tent); !is_past(tent, k); k++) {
    long height = height_at(tent, k);
    if (height <= 0) continue;
    WEIGHT weight = height == tent.reach ? 1 : (WEIGHT)height / (WEIGHT)tent.reach;
    sum += weight * READ(source, tent.line_start + inside(k, before, wrap) * stride);
    total += weight;
  }
  WRITE(result, i, total == 1 ? sum : sum / total);
}

#else
// A wide tent is too much for one item: it would be slow on a GPU, and rusticl would cut its loop short. So each of the
// `count` means is made in `parts`, of at most PART terms. Unless there is only one, `result` gets them as pairs, a row
// of `count` for each part, and `add_parts` adds those up in the same way.
void write_part(global void *result, long id, long parts, Pair sum) {
  if (parts == 1) WRITE(result, id, sum);
  else ((global Pair *)result)[id] = sum;
}

// The sum of the heights on one side of a tent, where the element nearest to the centre is `gap` from it.
long side_total(Tent tent, long gap) {
  long tallest = tent.reach - gap, terms = (tallest + tent.unit - 1) / tent.unit;
  return terms * tallest - tent.unit / 2 * terms * (terms - 1);
}

kernel void resize_parts(global const void *source, global void *result, long count, long parts, int extent,
                         long stride, int wrap, int before) {
  long id = get_global_id(0), part = divide(id, count);
  if (part >= parts) return;
  Tent tent = tent_of(id - part * count, extent, stride, before);
  long gap = (tent.centre + tent.unit) % tent.unit, total = side_total(tent, gap) + side_total(tent, tent.unit - gap);
  // This power of two brings the sum of the weights below 1 without rounding them, so the sum cannot overflow.
  WEIGHT scale = 0x1p-64f * (WEIGHT)(1UL << clz(total));
  Pair sum = ZERO;
  long first = first_under(tent) + part * PART;
  for (long k = first; k < first + PART && !is_past(tent, k); k++) {
    long height = height_at(tent, k), at = tent.line_start + inside(k, before, wrap) * stride;
    if (height > 0) sum = ADD(sum, TIMES(WHOLE_WEIGHT(height, scale), READ(source, at)));
  }
  write_part(result, id, parts, pair_divide(sum, pair_of_scaled(total, scale)));
}

kernel void add_parts(global const void *source, global void *result, long count, long parts, long rows) {
  long id = get_global_id(0), part = divide(id, count), i = id - part * count;
  if (part >= parts) return;
  Pair sum = ZERO;
  for (long row = part * PART; row < min((part + 1) * PART, rows); row++)
    sum = pair_add(sum, ((global const Pair *)source)[row * count + i]);
  write_part(result, id, parts, sum);
}
#endif

// One axis of a filter. Along it the result has `extent` elements, `stride` apart.
#include <clhost/private/grid.h>

#define EACH(n) _Pragma("unroll") for (int n = 0; n < RUN; n++)

long divide(long a, long b) { return (a | b) >> 32 ? a / b : (uint)a / (uint)b; }

int place_along(long i, int extent, long stride) {
  long step = divide(i, stride);
  return step - divide(step, extent) * extent;
}

// Each item blurs RUN neighbours in memory. Terms are added from the outside in, which is the smallest first.
kernel void blur(global const void *source, global void *result, long count, int extent, long stride, int wrap,
                 global const WEIGHT *weights, int radius) {
  long first = (long)get_global_id(0) * RUN;
  if (first >= count) return;
  int start = place_along(first, extent, stride), further = RUN == 1 ? 0 : divide(RUN + stride - 2, stride);
  // Away from the edges, all of a run's taps are the same distances away, which suits SIMD.
  if (first + RUN <= count && start >= radius && start + further < extent - radius) {
    REAL sums[RUN];
    EACH(n) sums[n] = 0;
    for (int k = radius; k > 0; k--)
      EACH(n) sums[n] += weights[k] * (READ(source, first + n - k * stride) + READ(source, first + n + k * stride));
    EACH(n) sums[n] += weights[0] * READ(source, first + n);
    EACH(n) WRITE(result, first + n, sums[n]);
    return;
  }
  for (long i = first; i < min(first + RUN, count); i++) {
    int at = place_along(i, extent, stride);
    REAL sum = 0;
    for (int k = radius; k > 0; k--) {
      long left = inside(at - k, extent, wrap) - at, right = inside(at + k, extent, wrap) - at;
      sum += weights[k] * (READ(source, i + left * stride) + READ(source, i + right * stride));
    }
    WRITE(result, i, sum + weights[0] * READ(source, i));
  }
}

kernel void resize(global const void *source, global void *result, long count, int extent, long stride, int wrap,
                   int before) {
  long i = get_global_id(0);
  if (i >= count) return;
  long step = divide(i, stride), line = divide(step, extent), first = line * before * stride + (i - step * stride);
  // In units of 1 / (2 * extent) of a source element, every position and weight is a whole number.
  long unit = 2L * extent, centre = (2 * (step - line * extent) + 1) * before - extent;
  long reach = 2L * max(extent, before);
  REAL sum = 0;
  WEIGHT total = 0;
  for (long k = (centre - reach) / unit; k * unit < centre + reach; k++) {
    long height = reach - (long)abs(k * unit - centre);
    if (height <= 0) continue;
    WEIGHT weight = height == reach ? 1 : (WEIGHT)height / (WEIGHT)reach;
    sum += weight * READ(source, first + inside(k, before, wrap) * stride);
    total += weight;
  }
  WRITE(result, i, total == 1 ? sum : sum / total);
}

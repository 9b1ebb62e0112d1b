// One axis of a filter. Along it the result has `extent` elements, `stride` apart.
#include <clhost/private/grid.h>

long divide(long a, long b) { return (a | b) >> 32 ? a / b : (uint)a / (uint)b; }

kernel void blur(global const void *source, global void *result, long count, int extent, long stride, int wrap,
                 global const WEIGHT *weights, int radius) {
  long i = get_global_id(0);
  if (i >= count) return;
  long step = divide(i, stride);
  int at = step - divide(step, extent) * extent;
  REAL sum = 0;
  // From the outside in, so that the smallest terms are added first.
  if (at >= radius && at < extent - radius) {
    for (int k = radius; k > 0; k--) sum += weights[k] * (READ(source, i - k * stride) + READ(source, i + k * stride));
  } else {
    for (int k = radius; k > 0; k--) {
      long left = inside(at - k, extent, wrap) - at, right = inside(at + k, extent, wrap) - at;
      sum += weights[k] * (READ(source, i + left * stride) + READ(source, i + right * stride));
    }
  }
  WRITE(result, i, sum + weights[0] * READ(source, i));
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

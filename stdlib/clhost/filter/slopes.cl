// Heights are subtracted in a type that holds them, and only the slope becomes a float. Needs T, and either REAL, a
// float or double that holds a T, or WIDE, the long or ulong that does. Also NORMAL, and ENCODED(v) to make one.
#include <clhost/private/grid.h>

#ifdef REAL
typedef REAL Height;
Height height_of(T value) { return value; }
float slope(Height rise) { return 0.5f * rise; }
float smoothed_slope(Height before, Height middle, Height after) {
  return 0.5f * (0.5f * middle) + 0.25f * (0.5f * before + 0.5f * after);
}
#else
// The upper and lower 32 bits are kept apart, so that sums and differences of a few heights cannot wrap.
typedef long2 Height;
Height height_of(WIDE value) { return (long2)((long)(value >> 32), (long)(value & 0xffffffff)); }
float slope(Height rise) {
  // Where the halves could cancel, their sum fits in a long.
  bool fits = abs(rise.x) < 1 << 30;
  return 0.5f * (fits ? (float)(rise.x * 0x100000000L + rise.y) : (float)rise.x * 0x1p32f + (float)rise.y);
}
float smoothed_slope(Height before, Height middle, Height after) { return 0.25f * slope(before + 2 * middle + after); }
#endif

#define HEIGHT(dx, dy) \
  height_of(T_LOAD(source, (long)inside(at.y + dy, size.y, wrap) * size.x + inside(at.x + dx, size.x, wrap)))

// The rise over two elements along one axis, past the element that is `aside` from `at` on the other.
#define RISE_X(aside) (HEIGHT(1, aside) - HEIGHT(-1, aside))
#define RISE_Y(aside) (HEIGHT(aside, 1) - HEIGHT(aside, -1))

kernel void sobel(global const void *source, global float2 *result, int3 size, int wrap) {
  long i = get_global_id(0);
  if (i >= cell_count(size)) return;
  int3 at = cell_at(i, size);
  result[i] =
      (float2)(smoothed_slope(RISE_X(-1), RISE_X(0), RISE_X(1)), smoothed_slope(RISE_Y(-1), RISE_Y(0), RISE_Y(1)));
}

kernel void normal_map(global const void *source, global void *result, int3 size, int wrap, float2 tilt) {
  long i = get_global_id(0);
  if (i >= cell_count(size)) return;
  int3 at = cell_at(i, size);
  float3 normal = normalize((float3)(tilt * (float2)(slope(RISE_X(0)), slope(RISE_Y(0))), 1.0f));
  NORMAL_STORE(result, i, ENCODED((float4)(normal, 1.0f)));
}

// Needs T.

#define FAR UINT_MAX

kernel void seed(global const void *mask, global uint *squares, long count) {
  long i = get_global_id(0);
  if (i < count) squares[i] = T_LOAD(mask, i) != 0 ? 0 : FAR;
}

// A parabola is the place of its lowest point and, as the bits of a uint, its height there.
long height(int2 parabola, long at) { return (at - parabola.x) * (at - parabola.x) + (uint)parabola.y; }

// Each element of a line casts a parabola, and takes the lowest of all those above it. An item finds their lower
// envelope for one line, in linear time. A line that wraps is continued for half its length on each side.
kernel void spread(global uint *squares, global int2 *envelopes, long lines, int extent, long stride, int wrap) {
  long line = get_global_id(0);
  if (line >= lines) return;
  global uint *values = squares + line / stride * stride * extent + line % stride;
  // A lone item wants its stack in one piece; a group wants its items' entries side by side.
#define ENVELOPE(k) envelopes[GROUP == 1 ? line * (wrap ? 2 * extent : extent) + (k) : (k) * lines + line]

  int margin = wrap ? extent / 2 : 0, size = 0;
  for (int at = -margin; at < extent + margin; at++) {
    uint square = values[(at < 0 ? at + extent : at < extent ? at : at - extent) * stride];
    if (square == FAR) continue;
    int2 next = (int2)(at, as_int(square));
    for (; size >= 2; size--) {
      // The top one is hidden if it meets the next no later than it meets the one before.
      int2 top = ENVELOPE(size - 1), under = ENVELOPE(size - 2);
      long later = (height(next, 0) - height(top, 0)) * (top.x - under.x);
      if (later > (height(top, 0) - height(under, 0)) * (next.x - top.x)) break;
    }
    ENVELOPE(size) = next;
    size++;
  }
  if (size == 0) return;

  for (int at = 0, k = 0; at < extent; at++) {
    while (k + 1 < size && height(ENVELOPE(k + 1), at) <= height(ENVELOPE(k), at)) k++;
    values[at * stride] = height(ENVELOPE(k), at);
  }
}

kernel void root(global const uint *squares, global float *result, long count) {
  long i = get_global_id(0);
  if (i >= count) return;
  float square = squares[i], near = sqrt(square);
  // A GPU's square root may be a little off, even where the answer is whole.
  result[i] = squares[i] == FAR ? INFINITY : rint(near) * rint(near) == square ? rint(near) : near;
}

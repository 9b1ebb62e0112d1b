// Squared distances, one axis at a time. Needs T, and TRACKS: whether to note in `nearest` the coordinate, along that
// axis, from which each element's distance comes.
// Along x they come from the mask as bits. Along each other axis, every element casts a parabola, and takes the lowest
// of all those above it.
#include <clhost/private/grid.h>

#define FAR UINT_MAX
// Further from any element than the longest side.
#define NOWHERE (1 << 20)

// A row's bits take `words` words. They are set where the mask is not zero, or if it is `inverted` where it is.
kernel void pack(global const void *mask, int inverted, global uint *bits, long count, int width, int words) {
  long word = get_global_id(0);
  if (word >= count) return;
  long row = word / words;
  int first = (int)(word - row * words) * 32;
  uint set = 0;
  int length = min(32, width - first);
  for (int k = 0; k < length; k++) set |= (uint)(T_LOAD(mask, row * width + first + k) != 0) << k;
  bits[word] = inverted ? ~set & UINT_MAX >> (32 - length) : set;
}

// Which bit of a word that is not zero is the lowest, or the highest, that is set.
int lowest(uint set) { return 31 - clz(set & -set); }
int highest(uint set) { return 31 - clz(set); }

// For each word of a row: the last element that is set before it, and the first after it.
kernel void link_words(global const uint *bits, global int *before, global int *after, long rows, int width, int words,
                       int wrap) {
  long start = get_global_id(0) * words;
  if (get_global_id(0) >= rows) return;
  int last = -NOWHERE, first = NOWHERE;
  // The second turn begins with what the first has found, one row's length away.
  for (int turn = 0; turn <= wrap; turn++, last -= width, first += width) {
    for (int up = 0, down = words - 1; up < words; up++, down--) {
      uint rising = bits[start + up], falling = bits[start + down];
      before[start + up] = last;
      after[start + down] = first;
      if (rising) last = 32 * up + highest(rising);
      if (falling) first = 32 * down + lowest(falling);
    }
  }
}

// For a coordinate that is less than a whole turn outside.
int wrapped(int at, int extent) { return at < 0 ? at + extent : at < extent ? at : at - extent; }

kernel void across(global const uint *bits, global const int *before, global const int *after, global uint *squares,
                   long count, int width, int words, global ushort *nearest) {
  long i = get_global_id(0);
  if (i >= count) return;
  long row = i >> 32 ? i / width : (uint)i / (uint)width;
  int x = i - row * width, bit = x % 32;
  long word = row * words + x / 32;
  uint left = bits[word] << (31 - bit), right = bits[word] >> bit;
  int behind = left ? (int)clz(left) : x - before[word], ahead = right ? lowest(right) : after[word] - x;
  int gap = min(behind, ahead);
  squares[i] = gap < NOWHERE / 2 ? gap * gap : FAR;
  if (TRACKS) nearest[i] = wrapped(behind <= ahead ? x - behind : x + ahead, width);
}

// A parabola is the place of its lowest point and, as the bits of a uint, its height there.
long height(int2 parabola, int at) { return (long)(at - parabola.x) * (at - parabola.x) + (uint)parabola.y; }

// Whether the middle one of three meets the next no later than it meets the one before, and so is nowhere the lowest.
bool is_hidden(int2 before, int2 middle, int2 next) {
  long level = height(middle, 0);
  return (height(next, 0) - level) * (middle.x - before.x) <= (level - height(before, 0)) * (next.x - middle.x);
}

// A line is cut into `bands` of `length` elements. One that wraps is continued by `margin` on each side.
// `hulls` has room for each band's parabolas, and `spans` says from where up to where they are in use.
#define LINES \
  global uint *squares, global int2 *hulls, global int2 *spans, long lines, long stride, int extent, int margin, \
      int bands, int length

// Sets `line`, and `task` to the number of the item's work on that line.
#define TAKE_TASK(tasks) \
  long line = get_global_id(0) % lines; \
  int task = get_global_id(0) / lines; \
  if (get_global_id(0) >= lines * (tasks)) return;

#define LINE_START (line / stride * stride * extent + line % stride)
#define VALUES (squares + LINE_START)
#define SPAN(band) spans[(band) * lines + line]
#if GROUP == 1
// A lone item wants its stack in one piece,
#define HULL(band, k) hulls[(line * bands + (band)) * length + (k)]
#else
// and a group wants its items' entries side by side.
#define HULL(band, k) hulls[((long)(band) * length + (k)) * lines + line]
#endif

// Finds the parabolas of a band that are somewhere the lowest of its own.
kernel void gather(LINES) {
  TAKE_TASK(bands)
  global const uint *values = VALUES;
  int start = task * length - margin, end = min(start + length, extent + margin), size = 0;
  int2 top = 0, under = 0;
  for (int at = start; at < end; at++) {
    uint square = values[wrapped(at, extent) * stride];
    if (square == FAR) continue;
    int2 next = (int2)(at, as_int(square));
    while (size >= 2 && is_hidden(under, top, next)) {
      top = under;
      if (--size >= 2) under = HULL(task, size - 2);
    }
    HULL(task, size) = next;
    size++, under = top, top = next;
  }
  SPAN(task) = (int2)(0, size);
}

// A place among a line's parabolas, with the span of its band. It is not a struct, which rusticl cannot return.
typedef int4 Cursor;
#define BAND x
#define K y
#define FROM z
#define TO w

// Moves to the next parabola in a direction. Past the last, its band is `limit`.
Cursor moved(Cursor at, int direction, int limit, global const int2 *spans, long lines, long line) {
  at.K += direction;
  while (at.K < at.FROM || at.K >= at.TO) {
    at.BAND += direction;
    if (at.BAND == limit) break;
    int2 span = SPAN(at.BAND);
    at.FROM = span.x, at.TO = span.y, at.K = direction > 0 ? span.x : span.y - 1;
  }
  return at;
}

#define MOVED(cursor, direction, limit) moved(cursor, direction, limit, spans, lines, line)
#define BESIDE(band) ((Cursor)(band, 0, 0, 0))
#define AT(cursor) HULL(cursor.BAND, cursor.K)

// Joins two runs of `width` bands. What each hides of the other is at the end where they meet.
kernel void merge(LINES, int width) {
  TAKE_TASK((bands + width - 1) / (2 * width))
  int middle = (2 * task + 1) * width, low = middle - width - 1, high = min(middle + width, bands);
  Cursor left = MOVED(BESIDE(middle), -1, low), right = MOVED(BESIDE(middle - 1), 1, high);
  if (left.BAND == low || right.BAND == high) return;
  Cursor earlier = MOVED(left, -1, low), later = MOVED(right, 1, high);
  int2 a = AT(left), b = AT(right);
  for (bool has_moved = true; has_moved;) {
    int2 before = earlier.BAND != low ? AT(earlier) : a, after = later.BAND != high ? AT(later) : b;
    has_moved = false;
    if (earlier.BAND != low && is_hidden(before, a, b)) {
      a = before, left = earlier, earlier = MOVED(left, -1, low), has_moved = true;
    }
    if (later.BAND != high && is_hidden(a, b, after)) {
      b = after, right = later, later = MOVED(right, 1, high), has_moved = true;
    }
  }
  SPAN(left.BAND) = (int2)(left.FROM, left.K + 1);
  SPAN(right.BAND) = (int2)(right.K, right.TO);
  for (int band = left.BAND + 1; band < right.BAND; band++) SPAN(band) = (int2)(0, 0);
}

// Gives `length` elements of a line the heights of their lowest parabolas.
kernel void spread(LINES, global ushort *nearest) {
  TAKE_TASK((extent + length - 1) / length)
  int start = task * length, end = min(start + length, extent);
  // Above one element, the parabolas in their order fall and then rise. Find the band where they turn, then the place.
  Cursor at = BESIDE(-1);
  long last = LONG_MAX;
  for (int band = 0; band < bands; band++) {
    int2 span = SPAN(band);
    if (span.x == span.y) continue;
    if (height(HULL(band, span.x), start) > last) break;
    at = (Cursor)(band, span.x, span.x, span.y);
    last = height(HULL(band, span.y - 1), start);
  }
  if (at.BAND < 0) return;
  for (int most = at.TO - 1; at.K < most;) {
    int k = (at.K + most) / 2;
    if (height(HULL(at.BAND, k + 1), start) <= height(HULL(at.BAND, k), start)) at.K = k + 1;
    else most = k;
  }

  global uint *values = VALUES;
  int2 best = AT(at);
  at = MOVED(at, 1, bands);
  int2 next = at.BAND < bands ? AT(at) : best;
  for (int place = start; place < end; place++) {
    while (at.BAND < bands && height(next, place) <= height(best, place)) {
      best = next;
      at = MOVED(at, 1, bands);
      if (at.BAND < bands) next = AT(at);
    }
    values[place * stride] = height(best, place);
    if (TRACKS) nearest[LINE_START + place * stride] = wrapped(best.x, extent);
  }
}

float root_of(uint squared) {
  float square = squared, near = sqrt(square);
  // A GPU's square root may be a little off, even where the answer is whole.
  return squared == FAR ? INFINITY : rint(near) * rint(near) == square ? rint(near) : near;
}

// If the field is signed, `depths` has the squared distances to the outside, which are 0 where `squares` are not.
kernel void root(global const uint *squares, global const uint *depths, int is_signed,
                 global float *clhost_may_be_infinite, long count) {
  long i = get_global_id(0);
  if (i >= count) return;
  clhost_may_be_infinite[i] = is_signed && squares[i] == 0 ? -root_of(depths[i]) : root_of(squares[i]);
}

#if TRACKS
// Follows the coordinates back, from the last axis to the first, to the index of the nearest element inside the mask.
// An element that has none within `limit`, a squared distance, keeps its own.
kernel void trace(global const uint *squares, uint limit, global const ushort *along_x, global const ushort *along_y,
                  global const ushort *along_z, int3 size, global long *sources) {
  long i = get_global_id(0);
  if (i >= cell_count(size)) return;
  int3 at = cell_at(i, size);
  if (squares[i] <= limit) {
    if (size.z > 1) at.z = along_z[i];
    if (size.y > 1) at.y = along_y[index_of(at, size)];
    at.x = along_x[index_of(at, size)];
  }
  sources[i] = index_of(at, size);
}
#endif

// Moves elements of WORDS words each. Needs WORD, WORDS, ITEMS, and SIDE, that of a transpose's tiles or 0 for none.
#include <clhost/private/divide.h>

typedef struct {
  WORD words[WORDS];
} Element;

long wrapped(long at, long extent) { return at < extent ? at : at - extent; }

// Where in the source the elements of one of the result's rows are counted from.
long row_origin(long row, long3 size, long3 strides, long3 shifts) {
  long z = size.z > 1 ? divide(row, size.y) : 0, y = row - z * size.y;
  return wrapped(y + shifts.y, size.y) * strides.y + wrapped(z + shifts.z, size.z) * strides.z;
}

// An element of the result comes from `origin` plus its coordinates, shifted and wrapped, times `strides`.
kernel IN_GROUPS void walk(global const void *from, global void *to, long count, long3 size, long3 strides,
                           long3 shifts, long origin) {
  global const Element *source = (global const Element *)from + origin;
  global Element *result = to;
#if GROUP == 1
  long end = min(((long)get_global_id(0) + 1) * ITEMS, count);
  for (long i = (long)get_global_id(0) * ITEMS; i < end;) {
    // A run ends with its row, or where it wraps.
    long row = divide(i, size.x), x = i - row * size.x, shifted = wrapped(x + shifts.x, size.x);
    long length = min(end - i, size.x - max(x, shifted));
    global const Element *run = source + row_origin(row, size, strides, shifts) + shifted * strides.x;
    for (long k = 0; k < length; k++) result[i + k] = run[k * strides.x];
    i += length;
  }
#else
  long first = (long)get_group_id(0) * GROUP * ITEMS + get_local_id(0);
  Element elements[ITEMS];
#pragma unroll
  for (int k = 0; k < ITEMS; k++) {
    long i = min(first + k * GROUP, count - 1), row = divide(i, size.x);
    long shifted = wrapped(i - row * size.x + shifts.x, size.x);
    elements[k] = source[row_origin(row, size, strides, shifts) + shifted * strides.x];
  }
#pragma unroll
  for (int k = 0; k < ITEMS; k++)
    if (first + k * GROUP < count) result[first + k * GROUP] = elements[k];
#endif
}

#if SIDE > 0
// A group is ACROSS items wide, and each item takes every so many of a tile's rows and columns.
#define ACROSS (GROUP < SIDE ? GROUP : SIDE)
#define DOWN (GROUP / ACROSS)
#if GROUP >= 128
#define EACH_ROW _Pragma("unroll") for (int k = 0, row = get_local_id(0) / ACROSS; k < SIDE / DOWN; k++, row += DOWN)
#else
#define EACH_ROW for (int row = get_local_id(0) / ACROSS; row < SIDE; row += DOWN)
#endif
#define EACH_COLUMN for (int n = 0, column = get_local_id(0) % ACROSS; n < SIDE / ACROSS; n++, column += ACROSS)

// A group reads a tile along the source's rows, and writes it along the result's. `width` and `height` are those of a
// plane of the source. `steps` holds the distances between rows and between planes, in the source and then the result.
kernel IN_GROUPS void transpose(global const void *from, global void *to, long width, long height, long4 steps) {
  // The spare column puts the elements of a column in different banks of local memory.
  local WORD tile[SIDE][SIDE + 1];
  uint across = (width + SIDE - 1) / SIDE, down = (height + SIDE - 1) / SIDE, id = get_group_id(0);
  long left = (long)(id % across) * SIDE, top = (long)(id / across % down) * SIDE, plane = id / across / down;
  global const WORD *source = (global const WORD *)from + plane * steps.s1 + top * steps.s0 + left;
  global WORD *result = (global WORD *)to + plane * steps.s3 + left * steps.s2 + top;
  int columns = min(width - left, (long)SIDE), rows = min(height - top, (long)SIDE);
  // Without tests between them, a GPU's loads overlap and a CPU's use SIMD.
  bool is_whole = columns == SIDE && rows == SIDE;
  if (is_whole) {
    EACH_ROW EACH_COLUMN tile[row][column] = source[row * steps.s0 + column];
  } else {
    EACH_ROW EACH_COLUMN if (row < rows && column < columns) tile[row][column] = source[row * steps.s0 + column];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (is_whole) {
    EACH_ROW EACH_COLUMN result[row * steps.s2 + column] = tile[column][row];
  } else {
    EACH_ROW EACH_COLUMN if (row < columns && column < rows) result[row * steps.s2 + column] = tile[column][row];
  }
}
#endif

// The steps of a sort along lines. An item takes one element.
#include <clhost/array/digit.h>

// The lanes of `layout`. The last is whether `sources` gets coordinates along the lines, or flat indices.
#define COUNT layout.s0
#define EXTENT layout.s1
#define STRIDE layout.s2
#define AS_COORDINATES layout.s3

uint coordinate_of(uint i, uint4 layout) { return i / STRIDE % EXTENT; }
uint line_of(uint i, uint4 layout) { return i / STRIDE / EXTENT * STRIDE + i % STRIDE; }

// For short lines: a key's place is the number of those that go before it. Only the bits in `mask` count.
kernel void rank(uint4 layout, global const void *from_keys, ulong mask, int descending, global uint *sources) {
  if (get_global_id(0) >= COUNT) return;
  uint i = get_global_id(0), own = coordinate_of(i, layout), start = i - own * STRIDE, place = 0;
  global const KEY *keys = from_keys;
  KEY flip = descending ? mask : 0, key = (ordered(keys[i]) & (KEY)mask) ^ flip;
  for (uint n = 0; n < EXTENT; n++) {
    KEY other = (ordered(keys[start + n * STRIDE]) & (KEY)mask) ^ flip;
    place += (other < key) | ((other == key) & (n < own));
  }
  sources[start + place * STRIDE] = AS_COORDINATES ? own : i;
}

kernel void number_lines(uint4 layout, global const uint *indices, global uint *numbers) {
  if (get_global_id(0) < COUNT) numbers[get_global_id(0)] = line_of(indices[get_global_id(0)], layout);
}

// `indices` has the lines one after another.
kernel void lay_out(uint4 layout, global const uint *indices, global uint *sources) {
  if (get_global_id(0) >= COUNT) return;
  uint i = get_global_id(0), source = indices[line_of(i, layout) * EXTENT + coordinate_of(i, layout)];
  sources[i] = AS_COORDINATES ? coordinate_of(source, layout) : source;
}

// The steps of Bluestein's method that are not transforms. Needs RUN, the elements that an item multiplies.
#include <clhost/fft/complex.h>

// Sets chirp[n] to e^(-pi i n^2 / extent), from the roots of twice the extent. `filter` gets its conjugate for n of
// either sign, wrapped to `length`.
kernel void write_chirp(global COMPLEX *chirp, global COMPLEX *filter, uint extent, uint length,
                        global const COMPLEX *all_roots, uint bits) {
  if (get_global_id(0) >= length) return;
  uint i = get_global_id(0), n = min(i, length - i);
  COMPLEX value = 0;
  if (n < extent) value = root_at(all_roots, bits, (ulong)n * n % (2 * extent));
  if (i < extent) chirp[i] = value;
  filter[i] = (COMPLEX)(value.x, -value.y);
}

// Multiplies element n of each line by factors[n], and cuts the lines short or pads them with zeros.
// `layout` holds the result's length, the extents of the source's and the result's lines, and their stride.
kernel void multiply(global const COMPLEX *source, global COMPLEX *result, uint4 layout, global const COMPLEX *factors,
                     REAL sign, REAL scale_re, REAL scale_im) {
  uint count = layout.s0, from = layout.s1, to = layout.s2, stride = layout.s3;
  if (get_global_id(0) * RUN >= count) return;
  uint first = get_global_id(0) * RUN, column = first % stride, n = first / stride % to, block = first / stride / to;
  for (uint i = first; i < min(first + RUN, count); i++) {
    COMPLEX value = 0;
    if (n < from) {
      value = source[(block * from + n) * stride + column];
      value = product((COMPLEX)(value.x, value.y * sign), factors[n]);
    }
    result[i] = (COMPLEX)(value.x * scale_re, value.y * scale_im);
    if (++column == stride) column = 0, n++;
    if (n == to) n = 0, block++;
  }
}

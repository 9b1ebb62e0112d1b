// What the CPU's and the GPU's passes share.
//
// A pass transforms LINES lines. It reads the elements of each FROM_STRIDE apart, and writes them TO_STRIDE apart, with
// as many lines side by side in a block. If the strides are the same, it may work in place.
//
// A pass that joins the shorter transforms of earlier ones has `bits` above 0. It first multiplies element n of a line
// by root `n * FREQUENCY(line)` of `all_roots`. Together, such passes are the stages of Stockham's algorithm.
#pragma once
#include <clhost/fft/complex.h>

#define PASS_PARAMETERS                                                                                  \
  global const COMPLEX *source, global COMPLEX *result, uint4 layout, global const COMPLEX *stage_roots, \
      global const COMPLEX *all_roots, uint bits, REAL sign, REAL scale_re, REAL scale_im

#define LINES layout.s0
#define FROM_STRIDE layout.s1
#define TO_STRIDE layout.s2
// The distance in the buffer between neighbours along the axis that is being transformed.
#define AXIS_STRIDE layout.s3

#define START_OF(line, stride, length) ((line) / (stride) * (stride) * (length) + (line) % (stride))
#define FREQUENCY(line) ((line) % TO_STRIDE / AXIS_STRIDE)

// For element k of transform r, in a stage that joins transforms of length `span`.
#define STAGE_ROOT(span, r, k) stage_roots[(r) * (span) + (k) - 1]

// The arithmetic of blur, convolve and resize, which add up weights times values. cl/filter/common.lua chooses one of
// three precisions, and defines what this file needs:
//   neither      REALs throughout.
//   COMPENSATED  The terms are REALs, and their sum is a Pair, so that its error does not grow with their number.
//   PAIRED       All are Pairs, for integers that have more bits than a REAL.
//
// READ gives a value, PLUS and TIMES combine values and weights into a term, ADD adds a term to a SUM, which starts as
// ZERO, and WRITE stores a SUM, rounding and saturating integers.
#pragma once

#if defined(COMPENSATED) || defined(PAIRED)
#include <clhost/filter/pair.h>
#define SUM Pair
#define ZERO pair_of((REAL)(0), (REAL)(0))
#else
#define SUM REAL
#define ZERO 0
#endif

#ifndef PAIRED
#define STORED_WEIGHT WEIGHT
#define AS_WEIGHT(stored) (WEIGHT)(stored)
#define WHOLE_WEIGHT(x, scale) ((WEIGHT)(x) * (scale))
#define READ(p, i) TO_REAL(FROM_LOAD(p, i))
#define PLUS(a, b) ((a) + (b))
#define TIMES(a, b) ((a) * (b))
#ifdef COMPENSATED
#define ADD pair_add_real
#define WRITE(p, i, sum) TO_STORE(p, i, TO_RESULT((sum).high + (sum).low))
#else
#define ADD PLUS
#define WRITE(p, i, sum) TO_STORE(p, i, TO_RESULT(sum))
#endif

#else
// The library uploads each weight as a vector of two: the high and low parts of its pair.
#define STORED_WEIGHT WEIGHT2
#define AS_WEIGHT(stored) pair_of((REAL)((stored).x), (REAL)((stored).y))
#define WHOLE_WEIGHT pair_of_scaled
#define PLUS pair_add
#define TIMES pair_multiply
#define ADD pair_add

// Between the passes of a filter, values are stored as pairs. FROM or TO is then not defined.
#ifdef FROM
Pair pair_of_element(FROM x) { return PAIR_OF_INTEGER(WIDEN(x), TO_REAL); }
#define READ(p, i) pair_of_element(FROM_LOAD(p, i))
#else
#define READ(p, i) ((global const Pair *)(p))[i]
#endif

#ifdef TO
// The high part gives a whole number from LEAST to GREATEST, floats within the range of TO. What is left is small
// unless the result saturates.
TO element_of_pair(Pair x) {
  REAL whole = clamp(rint(x.high), (REAL)(LEAST), (REAL)(GREATEST)), rest = rint((x.high - whole) + x.low);
  TO up = TO_RESULT(fmax(rest, (REAL)(0))), down = TO_RESULT(fmax(-rest, (REAL)(0)));
  return sub_sat(add_sat(TO_RESULT(whole), up), down);
}
#define WRITE(p, i, sum) TO_STORE(p, i, element_of_pair(sum))
#else
#define WRITE(p, i, sum) (((global Pair *)(p))[i] = (sum))
#endif
#endif

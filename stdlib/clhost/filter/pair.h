// Numbers with twice the precision of REAL, a float or double type of any number of lanes. Each is the sum of two
// REALs: its nearest, and what that leaves out. Needs REAL, WEIGHT (one lane of it), AS_REAL, AS_BITS, and HEAD_MASK,
// which clears the lower half of a significand.
#pragma once

// Without this, a compiler may take (a + b) - a to be b.
#pragma OPENCL FP_CONTRACT OFF

typedef struct {
  REAL high, low;
} Pair;

Pair pair_of(REAL high, REAL low) {
  Pair pair = {high, low};
  return pair;
}

// The rounding error of an infinity comes out as NaN, which must not spread to the result.
REAL finite_or_zero(REAL x) { return isfinite(x) ? x : (REAL)(0); }

// Knuth's two-sum: a + b, with nothing lost.
Pair exact_sum(REAL a, REAL b) {
  REAL sum = a + b, from_b = sum - a;
  return pair_of(sum, finite_or_zero((a - (sum - from_b)) + (b - from_b)));
}

// A step of Kahan's summation, which carries each rounding error over to the next term.
Pair pair_add_real(Pair sum, REAL term) {
  REAL carried = term + sum.low, high = sum.high + carried;
  return pair_of(high, finite_or_zero(carried - (high - sum.high)));
}

Pair pair_add(Pair a, Pair b) {
  Pair sum = exact_sum(a.high, b.high);
  return exact_sum(sum.high, sum.low + (a.low + b.low));
}

// Products of halves of significands are exact, so it does not matter whether a device fuses them with the additions.
Pair pair_multiply(Pair a, Pair b) {
  REAL a_head = AS_REAL(AS_BITS(a.high) & HEAD_MASK), a_tail = a.high - a_head;
  REAL b_head = AS_REAL(AS_BITS(b.high) & HEAD_MASK), b_tail = b.high - b_head;
  Pair middle = exact_sum(a_head * b_tail, a_tail * b_head);
  return pair_add(pair_of(a_head * b_head, a_tail * b_tail + (a.high * b.low + a.low * b.high)), middle);
}

Pair pair_divide(Pair a, Pair b) {
  REAL quotient = a.high / b.high;
  Pair left_over = pair_add(a, pair_multiply(pair_of(-quotient, (REAL)(0)), b));
  return exact_sum(quotient, finite_or_zero(left_over.high / b.high));
}

// The pair for longs or ulongs, from three parts of their bits that each fit in a float. CONVERT makes REALs of them.
#define PAIR_OF_INTEGER(x, CONVERT)                                                    \
  pair_add(exact_sum(CONVERT((x) >> 48 << 48), CONVERT(((x) >> 24 & 0xffffff) << 24)), \
           pair_of(CONVERT((x) & 0xffffff), (REAL)(0)))

// A scalar in every lane.
#define BROADCAST(x) (REAL)((WEIGHT)(x))

Pair pair_of_scaled(long x, WEIGHT power_of_two) {
  Pair whole = PAIR_OF_INTEGER(x, BROADCAST);
  return pair_of(whole.high * power_of_two, whole.low * power_of_two);
}

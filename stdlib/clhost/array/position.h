// The accumulator of argmin and argmax, for the reductions: an index, and a rank that is least for the winner.
// Needs T, VALUE(i) and GREATEST; a float also needs BITS, which reinterprets it as a signed integer.

long rank_of(T value) {
#if defined(BITS)
  if (isnan(value)) return LONG_MAX;
  long rank = BITS(fabs(value));
  if (value < 0) rank = -rank;
#elif defined(UNSIGNED)
  long rank = as_long((ulong)value) ^ LONG_MIN;
#else
  long rank = value;
#endif
  return GREATEST ? ~rank : rank;
}

long2 better(long2 a, long2 b) { return b.y < a.y || (b.y == a.y && b.x < a.x) ? b : a; }

#define A long2
#define FETCH(i) (long2)(i, rank_of(VALUE(i)))
#define NEUTRAL FIRST
#define COMBINE better

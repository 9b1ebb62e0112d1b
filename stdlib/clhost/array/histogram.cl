// Each group counts a tile, in local memory when the bins fit. Needs T, UNSIGNED, LOCAL_BINS, TILE, and the name of one
// of the methods below. Each method has its own PARAMETERS, and a BIN_OF(value) that is `bins` for a value left out.

#if defined(IN_FLOATS) || defined(IN_SHRUNK_FLOATS)
uint bin_between(T x, T low, T high, uint bins) {
  // A GPU's division may be off by a place or two, which would put a value on an edge into the bin below.
  T scaled = (x - low) * bins, span = high - low;
  T guess = scaled / span;
  // Plain operators with no branch, which a CPU's compiler can run on several values at once.
  int bin = guess > 0 ? (int)(guess < bins ? guess : bins) : 0;
  bin += scaled >= (bin + 1) * span ? 1 : scaled < bin * span ? -1 : 0;
  return (uint)bin < bins ? bin : bins - 1;
}
#endif

#if defined(IN_FLOATS)
#define PARAMETERS T low, T high
#define BIN_OF(x) (x >= low && x <= high ? bin_between(x, low, high, bins) : bins)

#elif defined(IN_SHRUNK_FLOATS)
// For bounds near or past the greatest float. `low` and `high` have been multiplied by `shrink`, a power of two.
#define PARAMETERS T least, T most, T shrink, T low, T high
#define BIN_OF(x) (x >= least && x <= most ? bin_between(x * shrink, low, high, bins) : bins)

#elif defined(BY_DIVISION)
// For integers and whole bounds, where the distance between the bounds times the number of bins fits in a long.
#define PARAMETERS long low, long high
#define BIN_OF(x) bin_by_division(x, low, high, bins)

uint bin_by_division(long x, long low, long high, uint bins) {
  if (x < low || x > high) return bins;
#if UNSIGNED
  if (x < 0) return bins;  // a ulong too large for a long
#endif
  return min((uint)((ulong)(x - low) * bins / (ulong)(high - low)), bins - 1);
}

#elif defined(BY_SEARCH)
// For integers and any bounds. Values from `least` to `most` count, and lie within `doubt` of the bin
// `(x - least) * slope + least_bin`. `digits` has the two bounds in base 2^32, from place `from` up to place `to`.
#define PARAMETERS \
  T least, T most, float slope, float least_bin, float doubt, global const long2 *digits, int from, int to
#define GUESS(x) ((float)((ulong)x - (ulong)least) * slope + least_bin)
#define BIN_OF(x) (x >= least && x <= most ? bin_by_search(x, GUESS(x), doubt, bins, digits, from, to) : bins)

// Whether x is at or above the lower edge of a bin: whether x * bins - low * (bins - bin) - high * bin is not negative.
// There are at most 2^30 bins, so the sum for each place fits in a long.
bool reaches(T x, uint bin, uint bins, global const long2 *digits, int from, int to) {
  long lower = (long)x & 0xffffffffL, upper = UNSIGNED ? (long)((ulong)x >> 32) : (long)x >> 32, carry = 0;
  for (int place = from; place <= to; place++) {
    long digit = place == 0 ? lower : place == 1 ? upper : 0;
    long2 bounds = digits[place - from];
    carry = (carry + digit * bins - bounds.x * (bins - bin) - bounds.y * bin) >> 32;
  }
  return carry >= 0;
}

uint bin_by_search(T x, float guess, float doubt, uint bins, global const long2 *digits, int from, int to) {
  uint first = min(convert_uint_sat(guess - doubt), bins - 1), last = min(convert_uint_sat(guess + doubt), bins - 1);
  while (first < last) {
    uint middle = (first + last + 1) / 2;
    if (reaches(x, middle, bins, digits, from, to)) first = middle;
    else last = middle - 1;
  }
  return first;
}
#endif

kernel void histogram(global const void *source, long count, uint bins, global uint *counts, PARAMETERS) {
  long start = (long)get_group_id(0) * TILE, end = min(start + TILE, count);
#if LOCAL_BINS
  local uint seen[LOCAL_BINS];
  for (uint bin = get_local_id(0); bin < bins; bin += GROUP) seen[bin] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  // A CPU finds the bins of a run together, and then counts them.
#define RUN (GROUP == 1 ? 256 : 1)
  for (long first = start + get_local_id(0); first < end; first += GROUP * RUN) {
    uint found[RUN];
    int length = RUN == 1 ? 1 : min(end - first, (long)RUN);
    for (int k = 0; k < length; k++) {
      T value = T_LOAD(source, first + k);
      found[k] = BIN_OF(value);
    }
    for (int k = 0; k < length; k++) {
      if (found[k] == bins) continue;
#if !LOCAL_BINS
      atomic_inc(&counts[found[k]]);
#elif GROUP == 1
      seen[found[k]]++;
#else
      atomic_inc(&seen[found[k]]);
#endif
    }
  }
#if LOCAL_BINS
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint bin = get_local_id(0); bin < bins; bin += GROUP)
    if (seen[bin] > 0) atomic_add(&counts[bin], seen[bin]);
#endif
}

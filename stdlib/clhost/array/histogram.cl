// Each group counts a tile, in local memory when the bins fit. Needs T, BOUND, EXACT, UNSIGNED, LOCAL_BINS and TILE.

// The bin of a value, or `bins` if it has none.
uint bin_of(T value, BOUND low, BOUND high, uint bins) {
  BOUND x = value;
  if (!(x >= low && x <= high)) return bins;
#if UNSIGNED
  if (x < 0) return bins;  // a ulong too large for a long
#endif
#if EXACT
  return min((uint)((ulong)(x - low) * bins / (ulong)(high - low)), bins - 1);
#else
  // A GPU's division may be off by a place or two, which would put a value on an edge into the bin below.
  BOUND scaled = (x - low) * bins, span = high - low;
  uint bin = convert_uint_sat(scaled / span);
  if (scaled >= (bin + 1) * span) bin++;
  else if (scaled < bin * span) bin--;
  return min(bin, bins - 1);
#endif
}

kernel void histogram(global const void *source, long count, BOUND low, BOUND high, uint bins, global uint *counts) {
  long start = (long)get_group_id(0) * TILE, end = min(start + TILE, count);
#if LOCAL_BINS
  local uint seen[LOCAL_BINS];
  for (uint bin = get_local_id(0); bin < bins; bin += GROUP) seen[bin] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  for (long i = start + get_local_id(0); i < end; i += GROUP) {
    uint bin = bin_of(T_LOAD(source, i), low, high, bins);
    if (bin == bins) continue;
#if !LOCAL_BINS
    atomic_inc(&counts[bin]);
#elif GROUP == 1
    seen[bin]++;
#else
    atomic_inc(&seen[bin]);
#endif
  }
#if LOCAL_BINS
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint bin = get_local_id(0); bin < bins; bin += GROUP)
    if (seen[bin] > 0) atomic_add(&counts[bin], seen[bin]);
#endif
}

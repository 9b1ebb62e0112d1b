// The range starts at `origin + rest`. Needs T, REAL, and INTEGERS if T is one.

// `value - origin`, rounded only after the subtraction.
REAL above(T value, T origin) {
#ifdef INTEGERS
  return value >= origin ? (REAL)((ulong)value - (ulong)origin) : -(REAL)((ulong)origin - (ulong)value);
#else
  return value - origin;
#endif
}

kernel void colormap(global const void *source, global uchar4 *result, long count, T origin, REAL rest, REAL scale,
                     global const float4 *stops, int last) {
  long i = get_global_id(0);
  if (i >= count) return;
  float fraction = (above(T_LOAD(source, i), origin) - rest) * scale;
  // fmax gives a NaN the first colour.
  float along = fmin(fmax(fraction, 0.0f), 1.0f) * last;
  int stop = along;
  result[i] = convert_uchar4_sat_rte(255.0f * mix(stops[stop], stops[min(stop + 1, last)], along - stop));
}

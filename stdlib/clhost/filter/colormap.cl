// Needs T.

kernel void colormap(global const void *source, global uchar4 *result, long count, float low, float scale,
                     global const float4 *stops, int last) {
  long i = get_global_id(0);
  if (i >= count) return;
  // fmax gives a NaN the first colour.
  float along = fmin(fmax(((float)T_LOAD(source, i) - low) * scale, 0.0f), 1.0f) * last;
  int stop = along;
  result[i] = convert_uchar4_sat_rte(255.0f * mix(stops[stop], stops[min(stop + 1, last)], along - stop));
}

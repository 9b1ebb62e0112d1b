// An item moves one of an element's WORDS words. A negative INDEX becomes a huge one, so one test covers both ends.

kernel void gather(global const void *source, global const INDEX *indices, ulong count, global void *result,
                   ulong limit) {
  ulong word = get_global_id(0);
  if (word / WORDS >= count) return;
  ulong index = (long)indices[word / WORDS];
  WORD value = 0;
  if (index < limit) value = ((global const WORD *)source)[index * WORDS + word % WORDS];
  ((global WORD *)result)[word] = value;
}

kernel void scatter(global const void *source, global const INDEX *indices, ulong count, global void *result,
                    ulong limit) {
  ulong word = get_global_id(0);
  if (word / WORDS >= count) return;
  ulong index = (long)indices[word / WORDS];
  if (index < limit) ((global WORD *)result)[index * WORDS + word % WORDS] = ((global const WORD *)source)[word];
}

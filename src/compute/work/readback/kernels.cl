// Cutting parts out of outputs, and summarising them. The elements may be of any type: only their bits are looked at.

// The bytes before the first element of a lattice, its two inner loops' counts, and each loop's stride in bytes.
#define LATTICE ulong first, ulong columns, ulong rows, ulong across, ulong down, ulong deep
#define OFFSET_OF(i) \
  (first + ((i) < columns ? (i) * across : \
                          (i) % columns * across + (i) / columns % rows * down + (i) / columns / rows * deep))

// One work-item for each element.
kernel void clhost_gather(global const uchar *from, LATTICE, ulong count, ulong size, global uchar *to) {
  ulong i = get_global_id(0);
  if (i >= count) return;
  ulong source = OFFSET_OF(i), target = i * size;
  if ((source | size) % 4 == 0) {
    for (ulong k = 0; k < size; k += 4) *(global uint *)(to + target + k) = *(global const uint *)(from + source + k);
  } else {
    for (ulong k = 0; k < size; k++) to[target + k] = from[source + k];
  }
}

// Each work-item summarises its share of one channel in one run, as four numbers: the least and greatest key, and the
// counts of NaNs and infinities. A key is a value's bits, changed so that they sort as an unsigned number.
//
// `table` has four numbers for each channel: its offset, its size, its sign bit if it has one, and a float's infinity.
// `found` is a count, and then the indices of the first MOST_PLACES values that are not finite, in no order.
kernel void clhost_summarise(global const uchar *from, LATTICE, ulong count, ulong runs, ulong run_length,
                             ulong workers, ulong interleaves, ulong channels, global const ulong *table,
                             global ulong *found, global ulong *shares) {
  ulong id = get_global_id(0);
  if (id >= runs * workers * channels) return;
  ulong channel = id % channels, worker = id / channels % workers, run = id / channels / workers;
  ulong offset = table[4 * channel], size = table[4 * channel + 1];
  ulong sign_bit = table[4 * channel + 2], infinity = table[4 * channel + 3];

  // On a GPU neighbours should read neighbouring elements, and on a CPU each should read its own stretch.
  ulong share = (run_length + workers - 1) / workers, stride = interleaves ? workers : 1;
  ulong begin = run * run_length + (interleaves ? worker : worker * share);
  ulong end = min(min((run + 1) * run_length, count), begin + share * stride);

  ulong low = ULONG_MAX, high = 0, nans = 0, infinities = 0;
  int has_room = 1;
  for (ulong i = begin; i < end; i += stride) {
    ulong at = OFFSET_OF(i) + offset, bits = 0;
    if (size == 4 && at % 4 == 0) {
      bits = ((global const uint *)from)[at / 4];
    } else {
      for (ulong k = 0; k < size; k++) bits |= (ulong)from[at + k] << (8 * k);
    }
    ulong magnitude = bits & (sign_bit - 1);
    if (infinity != 0 && magnitude >= infinity) {
      nans += magnitude > infinity;
      infinities += magnitude == infinity;
      uint slot = has_room ? atomic_inc((volatile global uint *)found) : MOST_PLACES;
      has_room = slot < MOST_PLACES;
      if (has_room) found[1 + slot] = i;
    } else {
      ulong key = infinity != 0 && bits >= sign_bit ? sign_bit - 1 - magnitude : bits ^ sign_bit;
      low = min(low, key);
      high = max(high, key);
    }
  }
  shares[4 * id] = low;
  shares[4 * id + 1] = high;
  shares[4 * id + 2] = nans;
  shares[4 * id + 3] = infinities;
}

// Each work-item merges the shares of up to MERGED workers. The results go in `found`, after the places.
kernel void clhost_merge(global const ulong *shares, ulong runs, ulong workers, ulong channels, global ulong *found) {
  ulong id = get_global_id(0), groups = (workers + MERGED - 1) / MERGED;
  if (id >= runs * groups * channels) return;
  ulong channel = id % channels, group = id / channels % groups, run = id / channels / groups;
  ulong low = ULONG_MAX, high = 0, nans = 0, infinities = 0;
  for (ulong worker = group * MERGED; worker < min((group + 1) * MERGED, workers); worker++) {
    global const ulong *share = shares + 4 * ((run * workers + worker) * channels + channel);
    low = min(low, share[0]);
    high = max(high, share[1]);
    nans += share[2];
    infinities += share[3];
  }
  global ulong *merged = found + 1 + MOST_PLACES + 4 * id;
  merged[0] = low;
  merged[1] = high;
  merged[2] = nans;
  merged[3] = infinities;
}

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

ulong bits_at(global const uchar *from, ulong at, ulong size) {
  if (size == 4 && at % 4 == 0) return ((global const uint *)from)[at / 4];
  ulong bits = 0;
  for (ulong k = 0; k < size; k++) bits |= (ulong)from[at + k] << (8 * k);
  return bits;
}

// Whether one of an element's first `channels` is a NaN or an infinity.
int is_flawed(global const uchar *from, ulong element, global const ulong *table, ulong channels) {
  for (global const ulong *it = table; it < table + 4 * channels; it += 4) {
    if (it[3] != 0 && (bits_at(from, element + it[0], it[1]) & (it[2] - 1)) >= it[3]) return 1;
  }
  return 0;
}

void put_share(global ulong *share, ulong low, ulong high, ulong nans, ulong infinities, ulong flawed, ulong first) {
  share[0] = low;
  share[1] = high;
  share[2] = nans;
  share[3] = infinities;
  share[4] = flawed;
  share[5] = first;
}

// Each work-item summarises its share of one channel in one run, as SHARE_WORDS numbers: the least and greatest key,
// the counts of NaNs and infinities, and how many elements have their first of those in this channel, with the least
// index of one. A key is a value's bits, changed so that they sort as an unsigned number.
//
// `table` has four numbers for each channel: its offset, its size, its sign bit if it has one, and a float's infinity.
// `found` is a count, and then the indices of up to MOST_PLACES elements that are not finite, in no order.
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

  ulong low = ULONG_MAX, high = 0, nans = 0, infinities = 0, flawed = 0, first_flawed = ULONG_MAX;
  int has_room = 1;
  for (ulong i = begin; i < end; i += stride) {
    ulong element = OFFSET_OF(i), bits = bits_at(from, element + offset, size);
    ulong magnitude = bits & (sign_bit - 1);
    if (infinity != 0 && magnitude >= infinity) {
      nans += magnitude > infinity;
      infinities += magnitude == infinity;
      if (is_flawed(from, element, table, channel)) continue;
      flawed++;
      first_flawed = min(first_flawed, i);
      uint slot = has_room ? atomic_inc((volatile global uint *)found) : MOST_PLACES;
      has_room = slot < MOST_PLACES;
      if (has_room) found[1 + slot] = i;
    } else {
      ulong key = infinity != 0 && bits >= sign_bit ? sign_bit - 1 - magnitude : bits ^ sign_bit;
      low = min(low, key);
      high = max(high, key);
    }
  }
  put_share(shares + SHARE_WORDS * id, low, high, nans, infinities, flawed, first_flawed);
}

// Each work-item merges the shares of up to MERGED workers. The results go in `found`, after the places.
kernel void clhost_merge(global const ulong *shares, ulong runs, ulong workers, ulong channels, global ulong *found) {
  ulong id = get_global_id(0), groups = (workers + MERGED - 1) / MERGED;
  if (id >= runs * groups * channels) return;
  ulong channel = id % channels, group = id / channels % groups, run = id / channels / groups;
  ulong low = ULONG_MAX, high = 0, nans = 0, infinities = 0, flawed = 0, first_flawed = ULONG_MAX;
  for (ulong worker = group * MERGED; worker < min((group + 1) * MERGED, workers); worker++) {
    global const ulong *share = shares + SHARE_WORDS * ((run * workers + worker) * channels + channel);
    low = min(low, share[0]);
    high = max(high, share[1]);
    nans += share[2];
    infinities += share[3];
    flawed += share[4];
    first_flawed = min(first_flawed, share[5]);
  }
  put_share(found + 1 + MOST_PLACES + SHARE_WORDS * id, low, high, nans, infinities, flawed, first_flawed);
}

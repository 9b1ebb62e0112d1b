// Builds what <clhost/mesh/tree.h> describes, over triangles that are in Morton order. Their binary radix tree is found
// as by Karras (2012), and about every second level of it is kept. No item waits for another, so each build is the
// same.
#include <clhost/mesh/tree.h>

#define MOST_IN_A_LEAF 3

// How many leading bits two triangles' places share. Their numbers settle a tie.
int shared_bits(global const ulong *places, int count, int i, int j) {
  if (j < 0 || j >= count) return -1;
  return places[i] == places[j] ? 64 + (int)clz((uint)(i ^ j)) : (int)clz(places[i] ^ places[j]);
}

// A binary node has the number of the triangle at one end of its span. This finds the last of its first half, and the
// first and the count of the whole.
kernel void split(global const ulong *places, int count, global uint *splits, global uint2 *spans) {
  int i = get_global_id(0);
  if (i == 0 && count < 2) spans[0] = (uint2)(0, count);
  if (i >= count - 1) return;
  int way = shared_bits(places, count, i, i + 1) > shared_bits(places, count, i, i - 1) ? 1 : -1;
  int outside = shared_bits(places, count, i, i - way), reach = 2, length = 0, part = 0;
  while (shared_bits(places, count, i, i + reach * way) > outside) reach *= 2;
  for (int step = reach / 2; step > 0; step /= 2) {
    if (shared_bits(places, count, i, i + (length + step) * way) > outside) length += step;
  }
  int common = shared_bits(places, count, i, i + length * way);
  for (int step = reach / 2; step > 0; step /= 2) {
    if (shared_bits(places, count, i, i + (part + step) * way) > common) part += step;
  }
  splits[i] = i + part * way + min(way, 0), spans[i] = (uint2)(min(i, i + length * way), length + 1);
}

typedef struct {
  uint first, count, number;
} Span;

// Splits a span, then both halves, and with room to spare the longest of what that leaves. Spare children are empty.
void find_children(global const uint *splits, Span whole, Span *children) {
  uint ranks[4] = {whole.count, 0, 0, 0};
  children[0] = whole;
  for (int k = 1; k < 4; k++) children[k].first = children[k].count = children[k].number = 0;
  for (int made = 1; made < 4; made++) {
    int next = 0;
    for (int k = 1; k < made; k++) next = ranks[k] > ranks[next] ? k : next;
    Span span = children[next];
    if (span.count <= MOST_IN_A_LEAF) return;
    uint last = splits[span.number], count = last + 1 - span.first;
    Span before = {span.first, count, last}, after = {last + 1, span.count - count, last + 1};
    children[next] = before, children[made] = after;
    ranks[next] = before.count + (made == 1 && before.count > MOST_IN_A_LEAF ? whole.count : 0);
    ranks[made] = after.count + (made == 1 && after.count > MOST_IN_A_LEAF ? whole.count : 0);
  }
}

// Walks down from the root to learn whether binary node i is kept.
kernel void choose(global const uint *splits, global const uint2 *spans, uint items, global uint *is_kept) {
  uint i = get_global_id(0);
  if (i >= items) return;
  Span span = {0, spans[0].y, 0}, children[4];
  for (uint own = spans[i].y; own > MOST_IN_A_LEAF && span.count > own;) {
    find_children(splits, span, children);
    for (int k = 0; k < 4; k++) {
      if (i - children[k].first < children[k].count) span = children[k];
    }
  }
  is_kept[i] = i == 0 || (span.number == i && span.count > MOST_IN_A_LEAF);
}

// `header` is the hierarchy's. Items past the last triangle clear the rest of that.
kernel void place(global const float3 *positions, global const uint3 *triangles, global const uint *order, uint count,
                  uint4 header, global clhost_bvh *bvh) {
  uint i = get_global_id(0);
  if (i < CLHOST_BVH_ROOT) bvh[i].bvh_words = i == 0 ? header : (uint4)(0);
  if (i >= count) return;
  uint3 triangle = triangles[order[i]];
  uint3 a = as_uint3(positions[triangle.x]), b = as_uint3(positions[triangle.y]), c = as_uint3(positions[triangle.z]);
  global clhost_bvh *out = bvh + header.x + 3 * i;
  out[0].bvh_words = (uint4)(a.x, b.x, c.x, order[i] + CLHOST_BVH_INDEX_MARK);
  out[1].bvh_words = (uint4)(a.y, b.y, c.y, 0);
  out[2].bvh_words = (uint4)(a.z, b.z, c.z, 0);
}

// Of some triangles: their box, the sum of their area vectors, and their area after the sum of their centres times
// that.
typedef struct {
  float4 low, high, facing, weighted;
} Summary;

Summary summary_of_none(void) {
  Summary none;
  none.low = (float4)(CLHOST_BVH_FAR), none.high = (float4)(-CLHOST_BVH_FAR),
  none.facing = none.weighted = (float4)(0.0f);
  return none;
}

void add_summary(Summary *total, Summary more) {
  total->low = min(total->low, more.low), total->high = max(total->high, more.high);
  total->facing += more.facing, total->weighted += more.weighted;
}

// The box is a little too large, by more than a ray's test of the triangle can be out.
Summary summary_of_triangle(global const clhost_bvh *bvh, uint i) {
  uint at = bvh->bvh_words.x + 3 * i;
  float4 x = clhost_bvh_floats(bvh, at), y = clhost_bvh_floats(bvh, at + 1), z = clhost_bvh_floats(bvh, at + 2);
  float4 a = (float4)(x.x, y.x, z.x, 0.0f), b = (float4)(x.y, y.y, z.y, 0.0f), c = (float4)(x.z, y.z, z.z, 0.0f);
  float4 low = min(min(a, b), c), high = max(max(a, b), c), sides = high - low;
  float4 margin = 0x1p-20f * (sides.x + sides.y + sides.z) + 0x1p-22f * max(-low, high);
  Summary summary;
  summary.low = low - margin, summary.high = high + margin, summary.facing = 0.5f * cross(b - a, c - a);
  float3 facing = summary.facing.xyz;
  float area = sqrt(facing.x * facing.x + facing.y * facing.y + facing.z * facing.z);
  summary.weighted = area * (float4)((a + b + c).xyz / 3.0f, 1.0f);
  return summary;
}

// `levels` has a summary of each whole run of FAN triangles, then one of each whole run of FAN of those, and so on.
// This makes `count` from `to` on, out of those from `from` on, or out of the triangles if `to` is 0.
kernel void summarise(global const clhost_bvh *bvh, global float4 *levels, uint from, uint to, uint count) {
  uint i = get_global_id(0);
  if (i >= count) return;
  global Summary *summaries = (global Summary *)levels;
  Summary total = summary_of_none();
  for (uint k = FAN * i; k < FAN * (i + 1); k++) {
    if (to == 0) add_summary(&total, summary_of_triangle(bvh, k));
    else add_summary(&total, summaries[from + k]);
  }
  summaries[to + i] = total;
}

Summary summary_of_span(global const clhost_bvh *bvh, global const Summary *level, uint count, Span span) {
  Summary total = summary_of_none();
  uint low = span.first, high = span.first + span.count;
  while (low < high && (low % FAN || high % FAN))
    add_summary(&total, summary_of_triangle(bvh, low % FAN ? low++ : --high));
  for (; low < high; level += count) {
    low /= FAN, high /= FAN, count /= FAN;
    while (low < high && (low % FAN || high % FAN)) add_summary(&total, level[low % FAN ? low++ : --high]);
  }
  return total;
}

// `totals` counts the binary nodes that are kept, up to and with each.
kernel void write_nodes(global const uint *splits, global const uint2 *spans, global const uint *totals,
                        global const float4 *levels, uint count, uint items, global clhost_bvh *bvh) {
  uint i = get_global_id(0);
  if (i >= items || (i > 0 && totals[i] == totals[i - 1])) return;
  Span whole = {spans[i].x, spans[i].y, i}, children[4];
  find_children(splits, whole, children);
  uint at = CLHOST_BVH_ROOT + CLHOST_BVH_NODE_SIZE * (totals[i] - 1);
  for (int k = 0; k < 4; k++) {
    Span child = children[k];
    Summary all = summary_of_span(bvh, (global const Summary *)levels, count, child);
    float3 centre = all.weighted.w > FLT_MIN ? all.weighted.xyz / all.weighted.w : 0.5f * (all.low + all.high).xyz;
    float3 reach = max(centre - all.low.xyz, all.high.xyz - centre);
    float radius_squared = child.count > 0 ? reach.x * reach.x + reach.y * reach.y + reach.z * reach.z : -1.0f;
    uint link = CLHOST_BVH_LEAF | child.count << CLHOST_BVH_PLACE_BITS | child.first;
    if (child.count > MOST_IN_A_LEAF) link = CLHOST_BVH_ROOT + CLHOST_BVH_NODE_SIZE * (totals[child.number] - 1);

    float sides[6] = {all.low.x, all.high.x, all.low.y, all.high.y, all.low.z, all.high.z};
    float moments[7] = {centre.x, centre.y, centre.z, all.facing.x, all.facing.y, all.facing.z, radius_squared};
    global uint *node = (global uint *)(bvh + at) + k, *block = (global uint *)(bvh + at + bvh->bvh_words.y) + k;
    for (int n = 0; n < CLHOST_BVH_NODE_SIZE; n++) {
      node[4 * n] = n < CLHOST_BVH_LINKS ? as_uint(sides[n]) : n == CLHOST_BVH_LINKS ? link : 0;
      block[4 * n] = n < 7 ? as_uint(moments[n]) : 0;
    }
  }
}

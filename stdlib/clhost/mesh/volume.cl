// Marching cubes, 32 samples of a row at a time. Needs T, the volume's elements. `cases` is from cl/mesh/cubes.lua.
//
// The lattice is the volume with `rim` more samples, all outside, on each side. A word has a bit for each of 32 of its
// samples. Each sample owns the three edges that lead from it along x, y and z, and a vertex on each that is crossed.
#include <clhost/private/grid.h>

// `size` is the volume's, and `words` the lattice's in words.
#define LATTICE int3 size, int rim, int3 words

// A vertex keeps this far along its edge from both ends, so that no two coincide and no triangle is without area.
#define CLEARANCE 0x1p-10f

float value_at(global const void *volume, int3 size, int3 at) { return T_LOAD(volume, index_of(at, size)); }

kernel void classify(global const void *volume, LATTICE, float level, global uint *bits) {
  long i = get_global_id(0);
  if (i >= cell_count(words)) return;
  int3 at = cell_at(i, words) * (int3)(32, 1, 1) - rim;
  uint word = 0;
  if (at.y >= 0 && at.y < size.y && at.z >= 0 && at.z < size.z) {
    long first = index_of(at, size);
    for (int k = max(-at.x, 0); k < min(size.x - at.x, 32); k++)
      word |= (uint)((float)T_LOAD(volume, first + k) < level) << k;
  }
  bits[i] = word;
}

// A word and the next, in its own row, the row after, and those two of the next layer. Past the end, the last repeats.
ulong4 read_rows(global const uint *bits, int3 words, int3 at) {
  long first = index_of(at, words), down = at.y + 1 < words.y ? words.x : 0;
  long deeper = at.z + 1 < words.z ? (long)words.x * words.y : 0;
  ulong4 rows = (ulong4)(bits[first], bits[first + down], bits[first + deeper], bits[first + down + deeper]);
  if (at.x + 1 == words.x) return rows;
  first++;
  return rows | (ulong4)(bits[first], bits[first + down], bits[first + deeper], bits[first + down + deeper]) << 32;
}

// The samples of a word that have another after them along x.
uint with_successor(LATTICE, int3 at) {
  int count = size.x + 2 * rim - 1 - 32 * at.x;
  return count >= 32 ? 0xffffffffu : (1u << count) - 1;
}

// The samples of a word that are the first corner of a cube which the surface passes through.
uint crossed_cubes(ulong4 rows, LATTICE, int3 at) {
  ulong some = rows.x | rows.y | rows.z | rows.w, every = rows.x & rows.y & rows.z & rows.w;
  if (at.y + 1 == words.y || at.z + 1 == words.z) return 0;
  return (uint)((some | some >> 1) & ~(every & every >> 1)) & with_successor(size, rim, words, at);
}

int lowest_bit(uint bits) { return 31 - clz(bits & -bits); }

// The count of a cube's triangles, and then each of them.
global const ushort *case_at(global const ushort *cases, ulong4 rows, int bit) {
  ulong4 pairs = rows >> bit & 3;
  return cases + 6 * (pairs.x | pairs.y << 2 | pairs.z << 4 | pairs.w << 6);
}

// For each word: which edges are crossed along each axis, with a byte for each axis that counts those of the axes before
// it; and how many vertices and triangles it has.
kernel void count(global const ushort *cases, global const uint *bits, LATTICE, global uint4 *edges,
                  global ulong2 *counts) {
  long i = get_global_id(0);
  if (i == cell_count(words)) counts[i] = (ulong2)(0);
  if (i >= cell_count(words)) return;
  int3 at = cell_at(i, words);
  ulong4 rows = read_rows(bits, words, at);
  uint along_x = (uint)(rows.x ^ rows.x >> 1) & with_successor(size, rim, words, at);
  uint along_y = rows.x ^ rows.y, along_z = rows.x ^ rows.z, triangles = 0;
  for (uint cubes = crossed_cubes(rows, size, rim, words, at); cubes != 0; cubes &= cubes - 1) {
    triangles += *case_at(cases, rows, lowest_bit(cubes));
  }
  uint before_y = popcount(along_x), before_z = before_y + popcount(along_y);
  edges[i] = (uint4)(along_x, along_y, along_z, before_y << 8 | before_z << 16);
  counts[i] = (ulong2)(before_z + popcount(along_z), triangles);
}

float3 slope_at(global const void *volume, int3 size, int3 at) {
  int3 low = max(at - 1, (int3)(0)), high = min(at + 1, size - 1);
  float3 rise =
      (float3)(value_at(volume, size, (int3)(high.x, at.yz)) - value_at(volume, size, (int3)(low.x, at.yz)),
               value_at(volume, size, (int3)(at.x, high.y, at.z)) - value_at(volume, size, (int3)(at.x, low.y, at.z)),
               value_at(volume, size, (int3)(at.xy, high.z)) - value_at(volume, size, (int3)(at.xy, low.z)));
  return rise / convert_float3(max(high - low, (int3)(1)));
}

// `starts` has each word's first vertex and first triangle. A word's vertices go by axis, and then by x.
kernel void make_vertices(global const void *volume, LATTICE, float level, global const uint *bits,
                          global const uint4 *edges, global const ulong2 *starts, float3 low, float3 cell,
                          global float3 *positions, global float3 *normals) {
  long i = get_global_id(0);
  if (i >= cell_count(words)) return;
  uint4 crossed = edges[i];
  int3 first = cell_at(i, words) * (int3)(32, 1, 1) - rim;
  for (uint vertex = starts[i].x; (crossed.x | crossed.y | crossed.z) != 0; vertex++) {
    int3 step = (int3)(crossed.x != 0, crossed.x == 0 && crossed.y != 0, (crossed.x | crossed.y) == 0);
    int bit = lowest_bit(step.x ? crossed.x : step.y ? crossed.y : crossed.z);
    crossed.xyz ^= as_uint3(step) << bit;
    int3 from = first + (int3)(bit, 0, 0), to = from + step;
    // A cap is flat, and half a cell beyond the last sample.
    float along = 0.5f;
    float3 normal = convert_float3(bits[i] >> bit & 1 ? step : -step);
    if (min(min(from.x, from.y), from.z) >= 0 && to.x < size.x && to.y < size.y && to.z < size.z) {
      float before = value_at(volume, size, from), after = value_at(volume, size, to);
      if (isfinite(after - before)) along = clamp((level - before) / (after - before), CLEARANCE, 1.0f - CLEARANCE);
      float3 slope = mix(slope_at(volume, size, from), slope_at(volume, size, to), along) / cell;
      float steepness = fabs(slope.x) + fabs(slope.y) + fabs(slope.z);
      if (steepness > 1e-36f && steepness < 1e36f) normal = normalize(slope / steepness);
    }
    positions[vertex] = low + (convert_float3(from) + 0.5f + along * convert_float3(step)) * cell;
    normals[vertex] = normal;
  }
}

// The vertex on an edge of the cube at a bit of word i. An edge is its first corner, plus eight times its axis.
uint vertex_on(global const uint4 *edges, global const ulong2 *starts, int3 words, long i, int bit, uint edge) {
  bit += edge & 1;
  i += (bit >> 5) + ((edge >> 1 & 1) + (long)(edge >> 2 & 1) * words.y) * words.x;
  global const uint *crossed = (global const uint *)(edges + i);
  uint axis = edge >> 3 & 3, before = (1u << (bit & 31)) - 1;
  return (uint)starts[i].x + (crossed[3] >> 8 * axis & 255) + popcount(crossed[axis] & before);
}

kernel void make_triangles(global const ushort *cases, global const uint *bits, LATTICE, global const uint4 *edges,
                           global const ulong2 *starts, global uint3 *triangles) {
  long i = get_global_id(0);
  if (i >= cell_count(words) || starts[i].y == starts[i + 1].y) return;
  int3 at = cell_at(i, words);
  ulong4 rows = read_rows(bits, words, at);
  uint triangle = starts[i].y;
  for (uint cubes = crossed_cubes(rows, size, rim, words, at); cubes != 0; cubes &= cubes - 1) {
    int bit = lowest_bit(cubes);
    global const ushort *found = case_at(cases, rows, bit);
    for (int k = found[0]; k > 0; k--) {
      uint three = found[k];
      triangles[triangle++] =
          (uint3)(vertex_on(edges, starts, words, i, bit, three), vertex_on(edges, starts, words, i, bit, three >> 5),
                  vertex_on(edges, starts, words, i, bit, three >> 10));
    }
  }
}

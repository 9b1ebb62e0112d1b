// Finds the points near a place, in a grid that `spatial.grid` has made:
//
//   CLHOST_NEAR(grid, p, j) { ... }
//
// runs its body once for each point within the grid's radius of p, a float2 or float3, with the point's index as the
// int j. The order is the same in every run. `break` and `continue` work as in any loop, and such loops may nest.
// Searches around the grid's own points are quickest when work-item n takes the point `clhost_grid_nth(grid, n)`.
#pragma once
#include <clhost/private/inline.h>

// A grid is a buffer of these. It has a header, then where the points of each bucket start, then the points in the
// order of their buckets, each with its index in the last word.
typedef struct {
  uint4 grid_words;
} clhost_grid;

// The header. Cells are the radius across, and half that along x. Those of a row take neighbouring buckets, so a search
// reads a few long runs. Rows start at scattered buckets, so the grid has no bounds.
#define CLHOST_GRID_SCALE 0    // floats: cells to a unit along each axis; and the radius, squared
#define CLHOST_GRID_BUCKETS 1  // their number less one; the steps between rows and between layers; where the points are
#define CLHOST_GRID_REACH 2    // a float: a little more than the radius
#define CLHOST_GRID_STARTS 3

// The index of the point that is n-th in the grid, from 0. Each has one place, and those of a cell are together.
CLHOST_INLINE int clhost_grid_nth(global const clhost_grid *grid, uint n) {
  return grid[grid[CLHOST_GRID_BUCKETS].grid_words.w + n].grid_words.w;
}

// This never falls as `at` rises, so the cells of p - reach and p + reach enclose those of all the points between.
CLHOST_INLINE int clhost_grid_cell(float at, float scale) {
  at *= scale;
  at = at > -0x1p30f ? (at < 0x1p30f ? at : 0x1p30f) : -0x1p30f;
  return (int)at - (at < (int)at);
}

CLHOST_INLINE uint clhost_grid_bucket(uint4 buckets, int x, int y, int z) {
  return ((uint)x + (uint)y * buckets.y + (uint)z * buckets.z) & buckets.x;
}

CLHOST_INLINE bool clhost_grid_is_finite(float x, float y, float z) {
  return isfinite(x) && isfinite(y) && isfinite(z);
}

typedef struct {
  global const clhost_grid *grid;
  float4 scale;
  uint4 buckets;
  float px, py, pz;
  int low_x, low_y, high_x, high_y, high_z;
  int x, y, z;   // the row that is being read, and the next cell in it
  uint at, end;  // the run of points that is being read
} clhost_grid_search;

// Has a CPU fetch the start of every run at once. Otherwise each would wait for memory in its turn.
CLHOST_INLINE void clhost_grid_prefetch(const clhost_grid_search *s) {
#if defined(__x86_64__) || defined(__aarch64__)
  global const uint *starts = (global const uint *)(s->grid + CLHOST_GRID_STARTS);
  for (int z = s->z; z <= s->high_z; z++) {
    for (int y = s->low_y; y <= s->high_y; y++) {
      size_t run = (size_t)(s->grid + s->buckets.w + starts[clhost_grid_bucket(s->buckets, s->low_x, y, z)]);
      for (int line = 0; line < 4; line++) __builtin_prefetch((const void *)(run + 64 * line));
    }
  }
#endif
}

CLHOST_INLINE clhost_grid_search *clhost_grid_begin(clhost_grid_search *s, global const clhost_grid *grid, float x,
                                                    float y, float z) {
  float4 scale = as_float4(grid[CLHOST_GRID_SCALE].grid_words);
  float reach = as_float(grid[CLHOST_GRID_REACH].grid_words.x);
  s->grid = grid, s->scale = scale, s->buckets = grid[CLHOST_GRID_BUCKETS].grid_words;
  s->px = x, s->py = y, s->pz = z;
  s->x = s->low_x = clhost_grid_cell(x - reach, scale.x), s->high_x = clhost_grid_cell(x + reach, scale.x);
  s->y = s->low_y = clhost_grid_cell(y - reach, scale.y), s->high_y = clhost_grid_cell(y + reach, scale.y);
  s->high_z = clhost_grid_cell(z + reach, scale.z);
  s->z = clhost_grid_is_finite(x, y, z) ? clhost_grid_cell(z - reach, scale.z) : s->high_z + 1;
  s->at = s->end = 0;
  clhost_grid_prefetch(s);
  return s;
}

// Moves to the next run. A run that was not read to its end was left by `break`.
CLHOST_INLINE bool clhost_grid_next_run(clhost_grid_search *s) {
  if (s->x > s->high_x) s->x = s->low_x, s->y++;
  if (s->y > s->high_y) s->y = s->low_y, s->z++;
  if (s->at < s->end || s->z > s->high_z) return false;
  uint bucket = clhost_grid_bucket(s->buckets, s->x, s->y, s->z);
  uint cells = min((uint)(s->high_x - s->x) + 1, s->buckets.x - bucket + 1);
  global const uint *starts = (global const uint *)(s->grid + CLHOST_GRID_STARTS);
  s->at = s->buckets.w + starts[bucket], s->end = s->buckets.w + starts[bucket + cells];
  s->x += cells;
  return true;
}

// Two of a search's rows may share buckets, so a point counts only in its own.
CLHOST_INLINE bool clhost_grid_is_near(const clhost_grid_search *s, int *index) {
  uint4 point = s->grid[s->at].grid_words;
  float y = as_float(point.y), z = as_float(point.z), dx = as_float(point.x) - s->px, dy = y - s->py, dz = z - s->pz;
  *index = point.w;
  return dx * dx + dy * dy + dz * dz <= s->scale.w && clhost_grid_cell(y, s->scale.y) == s->y &&
         clhost_grid_cell(z, s->scale.z) == s->z;
}

// A float2 has no z, so this takes the second of the even lanes, where there is one.
#define CLHOST_GRID_Z(p) (sizeof(p) > sizeof(float2) ? ((float2)((p).even)).y : 0.0f)

#define CLHOST_NEAR(grid, p, j)                                                                         \
  for (clhost_grid_search clhost_state_##j,                                                             \
       *clhost_search_##j = clhost_grid_begin(&clhost_state_##j, grid, (p).x, (p).y, CLHOST_GRID_Z(p)); \
       clhost_grid_next_run(clhost_search_##j);)                                                        \
    for (int j; clhost_search_##j->at < clhost_search_##j->end; clhost_search_##j->at++)                \
      if (!clhost_grid_is_near(clhost_search_##j, &j)) {                                                \
      } else

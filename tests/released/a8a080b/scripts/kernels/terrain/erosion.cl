// Hydraulic erosion by stream power: rain runs downhill and gathers, cuts where it is plentiful and steep, and drops
// its load where the land levels out. Each cell gathers from its neighbours, so no two work items write one place.
// A cell of land is a float4: height, flow (the number of cells that drain through it), load carried, and silt laid.
#include "../grid.h"
#include "../noise.h"

#define CUT 0.022f       // how fast a stream cuts its bed
#define MAX_CUT 0.3f     // of the drop to the next cell, in one step
#define SETTLE 0.9f      // how readily a slow stream drops its load
#define TALUS 7.5f       // the slope beyond which rock crumbles, in heights per map side
#define MIN_SLOPE 0.06f  // keeps water moving over flats

bool on_border(void) { return any(here() == 0) || any(here() == extent() - 1); }

bool is_outlet(float height, float sea) { return height < sea || on_border(); }

// The least drop from this cell. It varies so that rivers wander over flats.
float min_drop(void) {
  float wander = random(here(), 1);
  return MIN_SLOPE * (0.15f + 3.0f * wander * wander) / (float)longer_side(extent());
}

// Water favours the steepest ways down, without taking only one, which would show the grid.
float pull(float slope) {
  float s = max(slope, 0.0f);
  return s * s * s * s;
}

// Halves a height map.
kernel void shrink(global const float *fine, int2 fine_size, global float *coarse) {
  coarse[this_cell()] = sample1(fine, fine_size, here_uv());
}

kernel void begin(global const float *height, global float4 *land) {
  land[this_cell()] = (float4)(height[this_cell()], 1.0f, 0.0f, 0.0f);
}

// Doubles the eroded land, and restores the detail that `shrink` took from `fine`, except where silt buries it.
kernel void refine(global const float4 *eroded, global const float *coarse, int2 coarse_size, global const float *fine,
                   global float4 *land) {
  float4 c = sample4(eroded, coarse_size, here_uv());
  float detail = fine[this_cell()] - sample1(coarse, coarse_size, here_uv());
  land[this_cell()] = (float4)(c.x + detail / (1.0f + 300.0f * c.w), 2.0f * c.y, 0.0f, c.w);
}

// A hollow would trap its river. So flood the land, drain it a cell at a time, and silt up what stays wet.
kernel void flood(global const float4 *land, global float *level, float depth) {
  level[this_cell()] = land[this_cell()].x + depth;
}

kernel void drain(global const float4 *land, global const float *level, global float *next, float sea) {
  float height = land[this_cell()].x, lowest = INFINITY;
  for (int k = 0; k < 8; k++)
    lowest = min(lowest, level[cell(here() + AROUND[k], extent())] + min_drop() * reach(k));
  next[this_cell()] = is_outlet(height, sea) ? height : max(height, min(level[this_cell()], lowest));
}

kernel void silt_up(global float4 *land, global const float *level) {
  float4 c = land[this_cell()];
  land[this_cell()] = (float4)(level[this_cell()], c.yz, c.w + level[this_cell()] - c.x);
}

// The fraction of a cell's water that each unit of pull draws.
kernel void route(global const float4 *land, global float *share, float sea) {
  float height = land[this_cell()].x, side = (float)longer_side(extent()), total = 1e-12f;
#pragma unroll
  for (int k = 0; k < 8; k++)
    total += pull((height - land[cell(here() + AROUND[k], extent())].x) * (side / reach(k)));
  share[this_cell()] = is_outlet(height, sea) ? 0.0f : 1.0f / total;
}

kernel void erode(global const float4 *land, global const float *share, global float4 *next, float sea) {
  float4 c = land[this_cell()];
  float side = (float)longer_side(extent());
  float flow = 1.0f, load = 0.0f, steepest = 0.0f, crumble = 0.0f, lowest = INFINITY, highest = c.x;
#pragma unroll
  for (int k = 0; k < 8; k++) {
    int from = cell(here() + AROUND[k], extent());
    float4 other = land[from];
    float rise = (other.x - c.x) * (side / reach(k)), part = pull(rise) * share[from];
    flow += part * other.y;
    load += part * other.z;
    steepest = max(steepest, -rise);
    crumble += rise - clamp(rise, -TALUS, TALUS);
    lowest = min(lowest, other.x);
    highest = max(highest, other.x);
  }

  float softness = 0.7f + 0.6f * random(here(), 2);  // uneven rock keeps the slopes rugged
  float cut = min(CUT * softness * sqrt(flow), MAX_CUT) * steepest / side;
  cut *= smoothstep(sea - 0.01f, sea + 0.01f, c.x);
  float laid = min(SETTLE * load / (flow * (1.0f + 0.3f * steepest * steepest)), 0.3f * (highest - c.x));
  float height = c.x - cut + laid + 0.025f * crumble / side;
  // Nothing flows out of the border, so it follows the land within, or it would be left standing as a wall.
  if (on_border()) height = min(c.x, land[cell(max(min(here(), extent() - 2), 1), extent())].x);
  if (!is_outlet(c.x, sea)) height = max(height, lowest + min_drop());
  next[this_cell()] = (float4)(height, flow, max(load + cut - laid, 0.0f), max(c.w + height - c.x, 0.0f));
}

// Splits the land into maps. Flow becomes the fraction of the map that drains through a cell.
kernel void finish(global const float4 *land, global float *height, global float *flow) {
  float4 c = land[this_cell()];
  height[this_cell()] = clamp(c.x, 0.0f, 1.0f);
  flow[this_cell()] = c.y / (float)(extent().x * extent().y);
}

-- Times the shaped operations, the FFT and the spatial grid, and checks their results. Prints `name seconds` for each
-- repeat. Usage: clhost arrays.lua -- WIDTHxHEIGHT POINTS [SHAPE OF AN FFT]...
local array = require "cl.array"
local cl = require "cl"
local fft = require "cl.fft"
local measure = require "measure"
local random = require "cl.random"
local spatial = require "cl.spatial"

local NEIGHBOURS = 30

---@param text string such as "1920x1080"
---@return integer[]
local function shape_of(text)
  local shape = {}
  for side in text:gmatch "%d+" do
    shape[#shape + 1] = math.tointeger(tonumber(side))
  end
  return shape
end

-- Checks are kernels that owe nothing to the library.
local checks = cl.source [=[
#include <clhost/grid.h>
#define CHECK(condition) if (!(condition)) atomic_inc(wrong)
#define PLACE long x = get_global_id(0), y = get_global_id(1), w = get_global_size(0), h = get_global_size(1)
kernel void laplacian(global uint *wrong, global const float *r, global const float *a) {
  PLACE;
  float around = a[y * w + max(x - 1, 0L)] + a[y * w + min(x + 1, w - 1)] + a[max(y - 1, 0L) * w + x] +
                 a[min(y + 1, h - 1) * w + x];
  CHECK(fabs(r[y * w + x] - (around - 4 * a[y * w + x])) < 1e-5f);
}
kernel void transposed(global uint *wrong, global const float *r, global const float *a) {
  PLACE;
  CHECK(r[x * h + y] == a[y * w + x]);
}
kernel void sums(global uint *wrong, global const float *r, global const float *a, long line_step, long step, int n) {
  float total = 0;
  for (long k = 0; k < n; k++) total += a[get_global_id(0) * line_step + k * step];
  CHECK(fabs(r[get_global_id(0)] / total - 1) < 1e-4f);
}
// For each row: the sum of squared differences, and how many elements are below a value and how many above.
kernel void tally(global float4 *rows, global const float *a, global const float *b, long w, float value) {
  float4 sums = 0;
  for (long i = get_global_id(0) * w; i < (get_global_id(0) + 1) * w; i++)
    sums += (float4)((a[i] - b[i]) * (a[i] - b[i]), (float)(a[i] < value), (float)(a[i] > value), 0.0f);
  rows[get_global_id(0)] = sums;
}
// The terms of one frequency of a transform, added up in runs of 1024.
kernel void one_frequency(global float2 *runs, global const float2 *a, long3 size, long3 k) {
  float2 total = 0;
  for (long i = get_global_id(0) * 1024; i < min((long)(get_global_id(0) + 1) * 1024, size.x * size.y * size.z); i++) {
    long3 phase = (long3)(i % size.x, i / size.x % size.y, i / size.x / size.y) * k % size;
    float turn = -2 * ((float)phase.x / size.x + (float)phase.y / size.y + (float)phase.z / size.z);
    total += a[i] * cospi(turn) + (float2)(-a[i].y, a[i].x) * sinpi(turn);
  }
  runs[get_global_id(0)] = total;
}
kernel void same(global uint *wrong, global const float2 *a, global const float2 *b) {
  float2 gap = fabs(a[get_global_id(0)] - b[get_global_id(0)]);
  CHECK(gap.x < 2e-5f && gap.y < 2e-5f);
}
// What is timed: the count of each point's neighbours, and the sum of their indices.
kernel void visit(global const clhost_grid *grid, global const float3 *points, global uint2 *found, uint count,
                  int in_order) {
  if (get_global_id(0) >= count) return;
  int i = in_order ? clhost_grid_nth(grid, get_global_id(0)) : get_global_id(0);
  float3 p = points[i];
  uint2 own = 0;
  CLHOST_NEAR(grid, p, j) own += (uint2)(1, j);
  found[i] = own;
}
// Looks at every point, for a few. Rounding may put one that is at the very radius on either side.
kernel void visited(global uint *wrong, global const uint2 *found, global const float3 *points, uint count,
                    float radius) {
  uint i = get_global_id(0) * 7919 % count, doubtful = 0;
  uint2 own = 0;
  for (uint j = 0; j < count; j++) {
    float3 gap = (points[j] - points[i]) / radius;
    float squared = gap.x * gap.x + gap.y * gap.y + gap.z * gap.z;
    if (squared <= 1) own += (uint2)(1, j);
    doubtful += squared > 0.99999f && squared < 1.00001f;
  }
  CHECK(doubtful > 0 || (own.x == found[i].x && own.y == found[i].y));
}
]=]

---@param name string
---@param range cl.Range
---@param ... any
local function verify(name, range, ...)
  local wrong = cl.buffer("uint", 1)
  checks[name](range, wrong, ...)
  assert(wrong:get(0) == 0, ("%s: %d elements are wrong"):format(name, wrong:get(0)))
end

---@param vectors cl.Buffer
---@return number[] sums lane by lane, added up on the host
local function add_up(vectors)
  local sums = { 0, 0, 0, 0 }
  for _, vector in ipairs(vectors:read()) do
    for lane, value in ipairs(vector) do
      sums[lane] = sums[lane] + value
    end
  end
  return sums
end

---@param shape integer[]
local function time_pictures(shape)
  local width, height = shape[1], shape[2]
  local a <close> = random.uniform("float", shape, { seed = 1 })
  local b <close> = random.uniform("float", shape, { seed = 2 })
  local result <close> = cl.buffer("float", shape)
  local LAPLACIAN = "a(at.x - 1, at.y) + a(at.x + 1, at.y) + a(at.x, at.y - 1) + a(at.x, at.y + 1) - 4 * a"
  measure("laplacian", function()
    array.map(LAPLACIAN, { a = a }, { into = result })
  end)
  verify("laplacian", shape, result, a)

  local rows, columns = cl.buffer("float", { 1, height }), cl.buffer("float", { width, 1 })
  measure("row_sums", function()
    array.sum(a, { axis = "x", into = rows })
  end)
  verify("sums", height, rows, a, width, 1, width)
  measure("column_sums", function()
    array.sum(a, { axis = "y", into = columns })
  end)
  verify("sums", width, columns, a, 1, width, height)

  measure("transpose", function()
    array.transpose(a, "yx", { into = result })
  end)
  verify("transposed", shape, result, a)

  local squares, median, tallies = 0, 0, cl.buffer("float4", height)
  measure("squared_differences", function()
    squares = array.sum("(a - b) * (a - b)", { a = a, b = b })
  end)
  measure("median", function()
    median = array.percentile(a, 50)
  end)
  checks.tally(height, tallies, a, b, width, median)
  local sums = add_up(tallies)
  assert(math.abs(squares / sums[1] - 1) < 1e-5 and sums[2] <= #a / 2 and sums[3] <= #a / 2)
end

---@param count integer
local function time_neighbours(count)
  local radius = (NEIGHBOURS / count / (4 / 3 * math.pi)) ^ (1 / 3)
  local points <close> = random.uniform("float3", count, { seed = 3 })
  local found <close> = cl.buffer("uint2", count)
  local grid <close> = spatial.grid(points, radius)
  for _, name in ipairs { "neighbours", "scattered_neighbours" } do
    found:fill(0)
    measure(name, function()
      spatial.grid(points, radius, { into = grid })
      checks.visit({ count, round_up = true }, grid, points, found, count, name == "neighbours" and 1 or 0)
    end)
    verify("visited", 64, found, points, count, radius)
  end
end

---@param name string
local function time_fft(name)
  local shape = shape_of(name)
  local size, frequency = { shape[1], shape[2] or 1, shape[3] or 1 }, {}
  local signal <close> = random.uniform("float2", shape, { seed = 4 })
  local spectrum <close> = cl.buffer("float2", shape)
  measure("fft_" .. name, function()
    fft.forward(signal, { into = spectrum })
  end)
  for axis, side in ipairs(size) do
    frequency[axis] = side * 3 // 7
  end
  local runs = cl.buffer("float2", (#signal + 1023) // 1024)
  checks.one_frequency(runs, runs, signal, size, frequency)
  local expected, got = add_up(runs), spectrum:get(table.unpack(frequency, 1, #shape))
  assert(math.abs(got[1] - expected[1]) + math.abs(got[2] - expected[2]) < 1e-3 * math.sqrt(#signal), name)
  verify("same", #signal, fft.inverse(spectrum, { into = spectrum }), signal)
end

local picture, points = ...
if picture ~= "0" then
  time_pictures(shape_of(picture))
end
if points ~= "0" then
  time_neighbours(shape_of(points)[1])
end
for _, name in ipairs { select(3, ...) } do
  time_fft(name)
end

-- Times the standard library and checks its results. Prints `name seconds` for each repeat.
-- Usage: clhost library.lua -- ELEMENTS [core]
local array = require "cl.array"
local cl = require "cl"
local filter = require "cl.filter"
local noise = require "cl.noise"
local random = require "cl.random"

local elements, mode = ...
local count, core_only = assert(math.tointeger(tonumber(elements))), mode == "core"
local REPEATS = cl.device().type == "gpu" and 21 or 7

--- Times from the call until the device is idle, after two calls that build and warm up.
---@param name string
---@param body fun()
---@param calls? integer how many calls are timed together
local function measure(name, body, calls)
  for round = -1, REPEATS do
    cl.finish()
    local start = cl.now()
    for _ = 1, calls or 1 do
      body()
    end
    cl.finish()
    local seconds = (cl.now() - start) / (calls or 1)
    if round > 0 then
      print(name, seconds)
    end
  end
end

-- Checks look at every element, with a kernel that owes nothing to the library.
local checks = cl.source [=[
#define CHECK(condition) size_t i = get_global_id(0); if (!(condition)) atomic_inc(wrong)
kernel void mapped(global uint *wrong, global const float *r, global const float *x, global const float *y,
                   global const float *z) {
  CHECK(fabs(r[i] - (x[i] * 2 + y[i] * z[i])) < 1e-6f);
}
kernel void scanned(global uint *wrong, global const uint *r, global const uint *x) {
  CHECK(r[i] == x[i] + (i ? r[i - 1] : 0));
}
kernel void sorted(global uint *wrong, global const uint *r, global const uint *from, global const uint *x) {
  CHECK(from[i] < get_global_size(0) && r[i] == x[from[i]] &&
        (i == 0 || r[i - 1] < r[i] || (r[i - 1] == r[i] && from[i - 1] < from[i])));
}
kernel void chosen(global uint *wrong, global const float *r, global const float *x, global const float *y,
                   global const float *z) {
  CHECK(fabs(r[i] - (x[i] > 0.5f ? hypot(x[i], y[i]) : sin(z[i]) * 2 + y[i])) < 1e-5f);
}
// Looks at all of the mask that could be as near, for one element in each row.
kernel void nearest(global uint *wrong, global const float *r, global const uchar *mask, int side) {
  int y = get_global_id(0), x = y * 7919 % side, reach = r[y * side + x] + 2, least = INT_MAX;
  for (int v = max(y - reach, 0); v <= min(y + reach, side - 1); v++)
    for (int u = max(x - reach, 0); u <= min(x + reach, side - 1); u++)
      if (mask[v * side + u]) least = min(least, (u - x) * (u - x) + (v - y) * (v - y));
  if (fabs(sqrt((float)least) - r[y * side + x]) > 1e-3f) atomic_inc(wrong);
}
kernel void same(global uint *wrong, global const uint *a, global const uint *b) { CHECK(a[i] == b[i]); }
]=]

---@param name string
---@param ... cl.Buffer
local function verify(name, ...)
  local wrong = cl.buffer("uint", 1)
  checks[name](count, wrong, ...)
  assert(wrong:get(0) == 0, ("%s: %d elements are wrong"):format(name, wrong:get(0)))
end

local x, y, z =
  random.uniform("float", count, { seed = 1 }),
  random.uniform("float", count, { seed = 2 }),
  random.uniform("float", count, { seed = 3 })
local keys, indices = random.bits("uint", count, { seed = 4 }), array.range(count, { type = "uint" })
local floats, words, moved = cl.buffer("float", count), cl.buffer("uint", count), cl.buffer("uint", count)

measure("copy", function()
  words:copy_from(keys)
end)

local total = 0
measure("sum", function()
  total = array.sum(x)
end)
-- Uniform floats are whole multiples of 2^-24, so integers give their exact sum.
assert(math.abs(array.sum(array.map("x * 16777216", { x = x }, { into = words })) / 2 ^ 24 / total - 1) < 1e-6)
assert(math.abs(total / count - 0.5) < 2 / math.sqrt(count))

measure("map", function()
  array.map("x*2 + y*z", { x = x, y = y, z = z }, { into = floats })
end)
verify("mapped", floats, x, y, z)

measure("scan", function()
  array.scan(keys, { into = words })
end)
verify("scanned", words, keys)

measure("scan_floats", function()
  array.scan(x, { into = floats })
end)
assert(math.abs(floats:get(count - 1) / total - 1) < 1e-5)

measure("sort_pairs", function()
  array.sort(keys, { values = indices, into = { words, moved } })
end)
verify("sorted", words, moved, keys)

measure("sort", function()
  array.sort(keys, { into = moved })
end)
verify("same", moved, words)

if core_only then
  return
end

local CHOICE, operands, result = "x > 0.5f ? sqrt(x*x + y*y) : sin(z)*2 + y", { x = x, y = y, z = z }, floats
measure("map_new", function()
  result = array.map(CHOICE, operands)
end)
verify("chosen", result, x, y, z)

measure("scan_new", function()
  result = array.scan(keys)
end)
verify("scanned", result, keys)

local few = { x = x:slice(0, 256):clone(), y = y:slice(0, 256):clone(), z = z:slice(0, 256):clone() }
measure("small_map", function()
  result = array.map(CHOICE, few)
end, 1000)
assert(result:read_bytes() == array.map(CHOICE, operands):read_bytes { count = 256 })
measure("small_sum", function()
  total = array.sum(few.x)
end, 1000)
for _, value in ipairs(few.x:read()) do
  total = total - value
end
assert(math.abs(total) < 1e-4)
measure("small_zeros", function()
  result = cl.buffer("float", 256)
end, 1000)
assert(result:read_bytes() == ("\0"):rep(1024))

local bytes = ""
measure("read_bytes", function()
  bytes = keys:read_bytes()
end)
measure("upload", function()
  words:write(bytes)
end)
verify("same", words, keys)

local kept, bins = 0, cl.buffer("uint", 256)
measure("compact", function()
  kept = #array.compact(x, "x < 0.5f", { into = floats })
end)
measure("histogram", function()
  array.histogram(x, 256, 0, 1, { into = bins })
end)
assert(array.sum(bins) == count and array.sum(bins:slice(0, 128)) == kept)

measure("uniform", function()
  random.uniform("float", count, { seed = 1, into = floats })
end)
verify("same", floats:as "uint", x:as "uint")

local side = math.floor(math.sqrt(count)) // 2
local field, blurred = cl.buffer("float", { side, side }), cl.buffer("float", { side, side })
measure("perlin", function()
  noise.perlin(field.shape, { frequency = 16, into = field })
end)
measure("blur", function()
  filter.blur(field, 2, { edge = "wrap", into = blurred })
end)
assert(array.max(field) > 0.5 and math.abs(array.mean(blurred) - array.mean(field)) < 1e-5)

local masks = {
  distance = array.map("x > 0.3f", { x = field }, { type = "uchar" }),
  distance_sparse = array.map("x < 1e-3f", { x = x:slice(0, #field):as("float", field.shape) }, { type = "uchar" }),
}
for name, mask in pairs(masks) do
  measure(name, function()
    filter.distance_field(mask, { into = blurred })
  end)
  local wrong = cl.buffer("uint", 1)
  checks.nearest(side, wrong, blurred, mask, side)
  assert(wrong:get(0) == 0, name)
end

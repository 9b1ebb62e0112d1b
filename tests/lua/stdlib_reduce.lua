local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local support = require "support.stdlib"
local equal = check.equal

support.case("sums match Lua's", function(own)
  for _, name in ipairs(support.types(own, "char", "float")) do
    for _, n in ipairs(support.sizes) do
      local values, total = support.values(name, n), 0
      for _, value in ipairs(values) do
        total = total + value
      end
      equal(array.sum(cl.upload(name, values)), total, name .. n)
    end
  end
end)

support.case("extremes and their first positions match Lua's", function(own)
  for _, name in ipairs(support.gpu and support.types(own) or (own and { "uchar", "long", "half" } or { "float" })) do
    local less = support.less(name)
    for _, n in ipairs { table.unpack(support.sizes, 2) } do
      local values, low, high = support.values(name, n), 1, 1
      for i, value in ipairs(values) do
        low, high = less(value, values[low]) and i or low, less(values[high], value) and i or high
      end
      local buffer = cl.upload(name, values)
      equal({ array.min(buffer), array.max(buffer) }, { values[low], values[high] }, name .. n)
      equal({ array.argmin(buffer), array.argmax(buffer) }, { low - 1, high - 1 }, name .. n)
    end
  end
end)

check.case("a sum does not wait for one on another queue", function()
  local held, free, gate = cl.upload("int", { 1, 2 }), cl.upload("int", { 3, 4 }), cl.user_event()
  equal(array.sum(free), 7)
  cl.with(cl.queue(), function()
    cl.after(gate)
    check.raises(function()
      array.sum(held)
    end, "would never end")
  end)
  equal(array.sum(free), 7)
  gate:complete()
end)

check.case("NaNs lose to every number", function()
  local mixed, only = cl.upload("float", { 0 / 0, 2, -1, 0 / 0 }), cl.upload("float", { 0 / 0, 0 / 0 })
  equal({ array.min(mixed), array.max(mixed), array.argmin(mixed), array.argmax(mixed) }, { -1, 2, 2, 1 })
  assert(array.min(only) ~= array.min(only))
  equal(array.argmax(only), 0)
end)

check.case("vectors reduce lane by lane, and dot adds the lanes", function()
  local points = cl.upload("int3", { { 1, 2, 3 }, { 4, -5, 2000000000 } })
  equal(array.sum(points), { 5, -3, 2000000003 })
  equal(array.mean(points), { 2.5, -1.5, 1000000001.5 })
  equal(array.min(points), { 1, -5, 3 })
  equal(array.dot(points, points), 55 + 2000000000 * 2000000000)
  equal(array.sum(cl.buffer("int3", 0)), { 0, 0, 0 })
  equal(array.mean(cl.upload("ulong", { 1 << 63 })), 2.0 ^ 63)
end)

support.case("a mean of integers is right where their sum wraps", function()
  local n, large = support.simulated and 300 or 40009, 1700000000000000000
  for _, name in ipairs { "long", "ulong" } do
    equal(array.mean(cl.upload(name, { large, large, large, large, large, large })), 1.7e18, name)
    local values, expected = support.values(name, n), 0
    for k, value in ipairs(values) do
      values[k] = k % 2 == 0 and value or value | 3 << 61 -- so that the mean is far from 0
      values[k] = name == "long" and k % 4 == 1 and large or values[k]
      expected = expected + (name == "ulong" and values[k] < 0 and values[k] + 2.0 ^ 64 or values[k]) / n
    end
    support.near(array.mean(cl.upload(name, values)) / expected, 1, 1e-11, name)
  end
  equal(array.mean(cl.upload("ulong", { -1, -1, -1 })), 2.0 ^ 64)
  local least, most = math.mininteger, math.maxinteger
  local lanes = { { least, most, most }, { least, most, most }, { least, most, least }, { least, most, least + 1 } }
  equal(array.mean(cl.upload("long3", lanes)), { -2.0 ^ 63, 2.0 ^ 63, -0.25 })
end)

check.case("a mean of floats is right where their sum overflows", function()
  local large = 1.5 * 2.0 ^ 127
  local lanes = cl.upload("float3", { { large, 2.0 ^ -120, math.huge }, { large, 2.0 ^ -120, 1 } })
  equal(array.mean(lanes), { large, 2.0 ^ -120, math.huge })
  if support.doubles then
    equal(array.mean(cl.upload("double", { -1.5e308, -1.5e308 })), -1.5e308)
  end
end)

support.case("long float sums are accurate, and repeat exactly", function()
  local n = support.simulated and 20000 or (check.device.platform == "rusticl" and 1 << 22 or 1 << 26)
  local tenths <close> = cl.buffer("float", n)
  tenths:fill(0.1)
  local total = array.sum(tenths)
  support.near(total / (n * tenths:get(0)), 1, 3e-6)
  equal(array.sum(tenths), total)
end)

check.case("buffers may pass 2^31 bytes and elements", function()
  check.needs(support.gpu or os.getenv "CLHOST_TEST_LARGE", "a GPU's speed (set CLHOST_TEST_LARGE to run anyway)")
  local n = (1 << 31) + 11
  local bytes <close> = cl.buffer("uchar", n, { zero = false })
  array.map("i == last ? 0 : 1", { last = n - 2 }, { into = bytes })
  equal({ array.sum(bytes), array.argmin(bytes) }, { n - 1, n - 2 })
  equal(array.histogram(bytes, 2, 0, 2):read(), { 1, n - 1 })
  equal(array.compact(bytes, "x == 0"):read(), { 0 })
  equal(array.gather(bytes, cl.upload("long", { n - 2, n - 1 })):read(), { 0, 1 })
  local sorted <close> = array.sort(bytes, { descending = true })
  equal(sorted:read { offset = n - 2 }, { 1, 0 })
  equal(array.scan(bytes, { into = bytes }):get(n - 1), (n - 1) % 256)
  local words <close> = cl.buffer("uint", (1 << 29) + 11, { zero = false })
  array.map("3", {}, { into = words })
  equal(array.scan(words, { into = words }):get(#words - 1), 3 * #words)
end)

check.done()

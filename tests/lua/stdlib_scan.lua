local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local support = require "support.stdlib"
local equal, list = check.equal, check.list
local target = require "cl.private.target"

local function check_sums(name, n)
  local values = list(n, function(i)
    -- Totals that every type holds.
    return i % 97 == 0 and i < 9700 and 1 or 0
  end)
  if cl.type(name).size >= 4 then
    values = support.values(support.is_float(name) and name or "uchar", n)
  end
  local total = 0
  local totals = list(n, function(i)
    total = total + values[i + 1]
    return total
  end)
  local buffer = cl.upload(name, values)
  equal(array.scan(buffer):read(), totals, name .. n)
  table.insert(totals, 1, 0)
  totals[n + 1] = nil
  equal(array.scan(buffer, { exclusive = true, into = buffer }):read(), totals, name .. n)
end

-- The last element that is not zero: associative, but wrong if operands ever swap.
local function check_order(n)
  local values, last = {}, 0
  local expected = list(n, function(i)
    values[i + 1] = math.random(i % 3 == 0 and 50 or 20000) == 1 and i or 0
    last = values[i + 1] ~= 0 and i or last
    return last
  end)
  local buffer = cl.upload("int", values)
  equal(array.scan(buffer, { op = "b ? b : a", neutral = 0 }):read(), expected)
  equal(array.reduce(buffer, "b ? b : a", 0), last)
end

support.case("running sums match Lua's", function(own)
  for _, name in ipairs(support.types(own, "uchar", "float")) do
    for _, n in ipairs(support.sizes) do
      check_sums(name, n)
    end
  end
end)

support.case("operands keep their order", function()
  for _, n in ipairs(support.sizes) do
    check_order(n)
  end
end)

support.case("vectors and structs scan and reduce", function()
  local pairs_of = cl.upload("int2", { { 1, 9 }, { 5, 2 }, { 3, 4 } })
  local options = { op = "min(a, b)", neutral = 99, exclusive = true }
  equal(array.scan(pairs_of, options):read(), { { 99, 99 }, { 1, 9 }, { 1, 2 } })
  equal(array.reduce(cl.buffer("int2", 0), "min(a, b)", 99), { 99, 99 })
  local data = support.particles(2100)
  equal(array.reduce(cl.upload(support.particle(), data), "b.tag > a.tag ? b : a", { tag = -1 }), data[100])
end)

support.case("long float scans are accurate, and repeat exactly", function()
  local n = support.simulated and 5000 or (support.gpu and 1 << 26 or 1 << 21)
  local tenths <close> = cl.buffer("float", n)
  tenths:fill(0.1)
  local totals <close> = array.scan(tenths)
  for _, i in ipairs { n // 3, n - 1 } do
    support.near(totals:get(i) / ((i + 1) * tenths:get(0)), 1, 1e-5)
  end
  assert(array.scan(tenths):read_bytes() == totals:read_bytes())
end)

check.case("a recent NVIDIA device takes its own path", function()
  check.needs(check.device.name:find "[AHB][12]00" and check.device.platform:find "NVIDIA", "such a device")
  equal(target.path().name, "nvidia")
end)

support.on_path(target.paths.chained, "the single-pass scan, with warps emulated", function()
  -- Groups talk through plain volatile words, which is a race by OpenCL 1.2's rules and needs unbounded loops.
  local able = check.device.platform == "Portable Computing Language" or check.device.platform:find "NVIDIA"
  check.needs(able, "groups that can wait for each other")
  for _, n in ipairs { 0, 1, 8191, 8192, 8193, 33 * 8192 + 5 } do
    check_sums("float", n)
    check_order(n)
  end
  local n = 1025 * 8192 + 3
  local ones <close> = cl.buffer("float", n)
  ones:fill(1)
  equal(array.scan(ones):read { offset = n - 2 }, { n - 1, n })
end)

check.done()

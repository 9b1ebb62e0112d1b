local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local noise = require "cl.noise"
local random = require "cl.random"
local support = require "support.stdlib"
local case, equal, raises, near = check.case, check.equal, check.raises, support.near

local program = cl.source [[
#include <clhost/random.h>
#include <clhost/noise.h>
kernel void philox(global uint4 *out, uint4 counter, uint2 key) { *out = clhost_philox(counter, key); }
kernel void perlin(global float *out, float2 p, uint seed) { *out = clhost_perlin2(p, seed, (int2)(0)); }
]]

local function philox(counter, key)
  local out = cl.buffer("uint4", 1)
  program.philox(1, out, counter, key)
  return out:get(0)
end

case("Philox matches its published test vectors", function()
  equal(philox(0, 0), { 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 })
  equal(philox(0xffffffff, 0xffffffff), { 0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd })
  equal(
    philox({ 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344 }, { 0xa4093822, 0x299f31d0 }),
    { 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1 }
  )
end)

case("bits are the stream of the seed, whatever the type and length", function()
  local options = { seed = 0x80000001 << 32 | 7 }
  local words = random.bits("uint4", 300, options)
  equal(words:get(299), philox({ 299, 0, 0, 0 }, { 7, 0x80000001 }))
  equal(random.bits("uint", 1):read(), { 0x6627e8d5 })
  for _, name in ipairs { "char", "ushort", "int", "ulong2" } do
    for _, n in ipairs { 0, 1, 37 } do
      local bits = random.bits(name, n, options)
      equal(bits:read_bytes(), words:read_bytes():sub(1, bits.bytes))
    end
  end
  equal(random.uniform("float", 5, options):get(4), (words:get(1)[1] >> 8) / 2 ^ 24)
end)

case("uniform and normal numbers have the right moments", function()
  local n = support.simulated and 2001 or 100003
  for _, name in ipairs { "float", "half", check.device:has "cl_khr_fp64" and "double" or nil } do
    local function moments(values)
      local sums = { 0, 0, 0 }
      for _, x in ipairs(values) do
        sums[1], sums[2], sums[3] = sums[1] + x / n, sums[2] + x * x / n, sums[3] + (math.abs(x) < 1 and 1 / n or 0)
      end
      return sums
    end
    local uniform = random.uniform(name, n, { seed = 1 }):read()
    table.sort(uniform)
    assert(uniform[1] >= 0 and uniform[n] < 1)
    near(moments(uniform), { 1 / 2, 1 / 3, 1 }, 1.2 / n ^ 0.5, name)
    near(moments(random.normal(name, n, { seed = 2 }):read()), { 0, 1, 0.6827 }, 5 / n ^ 0.5, name)
  end
end)

case("Perlin noise is zero on its lattice, and the same in a kernel", function()
  local out = cl.buffer("float", 1)
  program.perlin(1, out, { 3, -2 }, 5)
  equal(out:get(0), 0)
  program.perlin(1, out, { 2.5 / 4, 6.5 / 4 }, 5)
  near(noise.perlin({ 16, 8 }, { seed = 5 }):get(2, 6), out:get(0), 1e-6)
end)

for _, kind in ipairs { "perlin", "simplex", "worley" } do
  for _, shape in ipairs { { 32, 24 }, { 12, 8, 8 } } do
    local function make(options)
      options.frequency = #shape == 2 and 4 or 3
      return noise[kind](shape, options)
    end
    local function along(axis, distance)
      local offset = { 0, 0, shape[3] and 0 }
      offset[axis] = distance
      return offset
    end
    local function largest_step(a, b)
      local from, to, largest = a:read(), b:read(), 0
      for i = 1, #from do
        largest = math.max(largest, math.abs(from[i] - to[i]))
      end
      return largest
    end

    case(("%s noise in %dD fills its range, is continuous, joins and tiles"):format(kind, #shape), function()
      local field = make {}
      local values = field:read()
      table.sort(values)
      assert(values[1] >= (kind == "worley" and 0 or -1) and values[#values] <= 1)
      assert(values[#values] - values[1] > 0.5 and values[#values * 19 // 20] < 1)
      assert(largest_step(field, make { seed = 1 }) > 0.3)
      assert(largest_step(field, make { octaves = 2 }) > 0.05)
      near(make({ offset = along(1, 5) }):read { count = 7 }, field:read { offset = 5, count = 7 }, 1e-5)
      for axis, extent in ipairs(shape) do
        assert(largest_step(field, make { offset = along(axis, 0.01) }) < 0.03)
        -- A nudge back from 0 is a whole period away from a nudge forward.
        local before = make { tile = true, octaves = 2, offset = along(axis, extent - 0.005) }
        assert(largest_step(before, make { tile = true, octaves = 2, offset = along(axis, 0.005) }) < 0.04)
      end
    end)
  end
end

case("noise warns of an offset that floats cannot resolve", function()
  support.quiet(noise.perlin, { 4, 4 }, { offset = { 8000000, 0 } })
  support.quiet(noise.perlin, { 4, 4 }, { offset = { 1e9, 0 }, tile = true })
  support.warns(function()
    noise.perlin({ 4, 4 }, { offset = { 0, -1000000000 } })
  end, "noise.perlin", "-1000000000")
end)

case("a stage that uses the library is computed once", function()
  -- A table's address shows whether the body ran again.
  local function total()
    return cl.stage("total", function()
      return array.sum(array.map("x * 2", { x = random.bits("uchar", 9) })), tostring {}
    end)
  end
  collectgarbage "stop"
  equal({ total() }, { total() })
  collectgarbage "restart"
end)

case("mistakes raise", function()
  raises(function()
    random.uniform("int", 4)
  end, "makes floats")
  raises(function()
    random.bits("uint", 4, { seed = 1.5 })
  end, "integer as seed")
  raises(function()
    noise.perlin({ 4, 4 }, { octave = 2 })
  end, "did you mean 'octaves'?")
  raises(function()
    noise.worley({ 4, 4 }, { offset = { 1, 2, 3 } })
  end, "2 numbers")
end)

check.done()

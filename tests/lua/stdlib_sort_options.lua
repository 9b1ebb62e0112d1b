local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local support = require "support.stdlib"
local equal, list = check.equal, check.list
local order_of, pick = support.order_of, support.pick

support.case("descending, by some bits, and in place", function()
  local values = support.values("uint", support.simulated and 300 or 40009)
  for _, bits in ipairs { 3, 11, 24, 32 } do
    local mask, keys = (1 << bits) - 1, cl.upload("uint", values)
    local order = order_of(values, function(a, b)
      return a & mask > b & mask
    end)
    equal(array.argsort(keys, { descending = true, bits = bits }):read(), order)
    assert(array.sort(keys, { descending = true, bits = bits, into = keys }) == keys)
    equal(keys:read(), pick(values, order))
  end
end)

support.case("floats have a total order", function()
  local nan, inf = 0x7fc00000, 0x7f800000
  local bits = { nan | 1 << 31, 0, inf, 1 << 31, nan, inf | 1 << 31, 1, 0xbf800000 }
  local keys = cl.upload("uint", bits):as "float"
  equal(array.argsort(keys):read(), { 5, 7, 3, 1, 6, 2, 0, 4 })
  equal(array.argsort(keys, { descending = true }):read(), { 0, 4, 2, 6, 1, 3, 7, 5 })
  equal(array.sort(keys, { values = keys }):as("uint"):read(), pick(bits, { 5, 7, 3, 1, 6, 2, 0, 4 }))
end)

support.case("values may be vectors or structs", function()
  local values = support.values("uchar", 301)
  local keys, order = cl.upload("uchar", values), order_of(values, support.less "uchar")
  local data = support.particles(#values)
  local particles = cl.upload(support.particle(), data)
  local points = list(#values, function(i)
    return { i, -i }
  end)
  equal(select(2, array.sort(keys, { values = cl.upload("float2", points) })):read(), pick(points, order))
  array.sort(keys, { values = particles, into = { keys, particles } })
  equal(particles:read(), pick(data, order))
end)

check.done()

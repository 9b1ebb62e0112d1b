local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local scans = require "support.scans"
local support = require "support.stdlib"
local equal = check.equal

support.case("operands keep their order", function()
  for _, n in ipairs(support.sizes) do
    scans.check_order(n)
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

check.done()

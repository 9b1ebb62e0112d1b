local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local scans = require "support.scans"
local support = require "support.stdlib"

support.case("running sums match Lua's", function(own)
  for _, name in ipairs(support.types(own, "uchar", "float")) do
    for _, n in ipairs(support.sizes) do
      scans.check_sums(name, n)
    end
  end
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

check.done()

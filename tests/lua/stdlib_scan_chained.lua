local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local scans = require "support.scans"
local support = require "support.stdlib"
local target = require "cl.private.target"
local equal = check.equal

check.case("a recent NVIDIA device takes its own path", function()
  check.needs(check.device.name:find "[AHB][12]00" and check.device.platform:find "NVIDIA", "such a device")
  equal(target.path().name, "nvidia")
end)

support.on_path(target.paths.chained, "the single-pass scan, with warps emulated", function()
  -- Groups talk through plain volatile words, which is a race by OpenCL 1.2's rules and needs unbounded loops.
  local able = check.device.platform == "Portable Computing Language" or check.device.platform:find "NVIDIA"
  check.needs(able, "groups that can wait for each other")
  for _, n in ipairs { 0, 1, 8191, 8192, 8193, 33 * 8192 + 5 } do
    scans.check_sums("float", n)
    scans.check_order(n)
  end
  local n = 1025 * 8192 + 3
  local ones <close> = cl.buffer("float", n)
  ones:fill(1)
  equal(array.scan(ones):read { offset = n - 2 }, { n - 1, n })
end)

check.done()

local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local support = require "support.stdlib"
local equal = check.equal
local order_of, pick = support.order_of, support.pick

support.case("keys sort stably, with their values", function(own)
  for _, name in ipairs(support.types(own, "short", support.simulated and "uchar" or "ulong")) do
    for _, n in ipairs(support.sizes) do
      local values = support.values(name, n)
      local keys, order = cl.upload(name, values), order_of(values, support.less(name))
      local sorted, indices = array.sort(keys, { values = array.range(n) })
      equal(sorted:read(), pick(values, order), name .. n)
      equal(indices:read(), order, name .. n)
      equal(keys:read(), values, name .. n)
    end
  end
end)

check.done()

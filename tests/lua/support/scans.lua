-- Checks of a scan against Lua, for any path.
local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local support = require "support.stdlib"
local equal, list = check.equal, check.list
local scans = {}

function scans.check_sums(name, n)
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
function scans.check_order(n)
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

return scans

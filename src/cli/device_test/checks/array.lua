-- `cl.array`. Each new type or expression costs a build, so most checks use the same integers.
local array = require "cl.array"
local cl = require "cl"
local compare = require "compare"
local integers, list, same, LONG = compare.integers, compare.list, compare.same, compare.LONG

---@param name string a function of `cl.array`
---@param check fun(buffer: cl.Buffer, values: integer[])
local function with_integers(name, check)
  cl.action("array." .. name, function()
    local values = integers(LONG, -50000, 49999)
    check(cl.upload("int", values), values)
  end)
end

--- The running results of `combine`, from the first value on.
---@param values number[]
---@param combine fun(a: number, b: number): number
---@return number[]
local function running(values, combine)
  local results = { values[1] }
  for index = 2, #values do
    results[index] = combine(results[index - 1], values[index])
  end
  return results
end

---@param values number[]
---@return number[]
local function totals(values)
  return running(values, function(a, b)
    return a + b
  end)
end

--- The indices, from 0, that put the values in order and keep equal ones as they were.
---@param values integer[]
---@return integer[]
local function order(values)
  local tagged = list(#values, function(index)
    return values[index + 1] << 32 | index
  end)
  table.sort(tagged)
  return list(#tagged, function(index)
    return tagged[index + 1] & 0xffffffff
  end)
end

---@param values integer[]
---@param indices integer[]
---@return integer[]
local function picked(values, indices)
  return list(#indices, function(index)
    return values[indices[index + 1] + 1]
  end)
end

---@param index integer
---@return integer
local function itself(index)
  return index
end

with_integers("map", function(buffer, values)
  local expected = list(LONG, function(index)
    return values[index + 1] * 0.5 + index % 7
  end)
  same("the result", array.map("x * a + i % 7", { x = buffer, a = 0.5 }), expected)
end)

cl.action("array.range", function()
  same("the range", array.range(LONG), list(LONG, itself))
end)

with_integers("sum", function(buffer, values)
  local total = totals(values)[LONG]
  same("a sum of integers", array.sum(buffer), total)
  same("a sum of floats", array.sum(cl.upload("float", values)), total, 100)
end)

with_integers("mean", function(buffer, values)
  same("the mean", array.mean(buffer), totals(values)[LONG] / LONG, 1e-6)
end)

with_integers("dot", function(buffer, values)
  local others, total = integers(LONG, -9, 9), 0
  for index, value in ipairs(values) do
    total = total + value * others[index]
  end
  same("the product", array.dot(buffer, cl.upload("int", others)), total)
end)

for _, name in ipairs { "min", "max" } do
  with_integers(name, function(buffer, values)
    same("the " .. name, array[name](buffer), running(values, math[name])[LONG])
  end)

  with_integers("arg" .. name, function(buffer, values)
    local extreme, first = running(values, math[name])[LONG], 0
    while values[first + 1] ~= extreme do
      first = first + 1
    end
    same("the index", array["arg" .. name](buffer), first)
  end)
end

with_integers("reduce", function(buffer, values)
  local folds = running(values, function(a, b)
    return a ~ b
  end)
  same("the fold", array.reduce(buffer, "a ^ b", 0), folds[LONG])
end)

with_integers("scan", function(buffer, values)
  local expected = totals(values)
  same("the totals", array.scan(buffer), expected)
  table.insert(expected, 1, 0)
  expected[LONG + 1] = nil
  same("the exclusive totals", array.scan(buffer, { exclusive = true }), expected)
end)

with_integers("sort", function(buffer, values)
  local indices = order(values)
  same("keys alone", array.sort(buffer), picked(values, indices))
  local keys, carried = array.sort(buffer, { values = cl.upload("uint", list(LONG, itself)) })
  same("the keys", keys, picked(values, indices))
  same("their values", carried, indices)
end)

with_integers("argsort", function(buffer, values)
  same("the indices", array.argsort(buffer), order(values))
end)

with_integers("compact", function(buffer, values)
  local kept = {}
  for _, value in ipairs(values) do
    kept[#kept + 1] = value > 1000 and value or nil
  end
  same("what is kept", array.compact(buffer, "x > 1000"), kept)
end)

with_integers("gather", function(buffer, values)
  local indices = integers(LONG, 0, LONG - 1)
  same("the result", array.gather(buffer, cl.upload("int", indices)), picked(values, indices))
end)

with_integers("scatter", function(buffer, values)
  local indices, expected = order(values), {}
  for from, to in ipairs(indices) do
    expected[to + 1] = values[from]
  end
  same("the result", array.scatter(buffer, cl.upload("int", indices)), expected)
end)

with_integers("histogram", function(buffer, values)
  local counts = list(100, function()
    return 0
  end)
  for _, value in ipairs(values) do
    local bin = (value + 50000) // 1000 + 1
    counts[bin] = counts[bin] + 1
  end
  same("the counts", array.histogram(buffer, 100, -50000, 50000), counts)
end)

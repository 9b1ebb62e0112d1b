-- Calling a stage twice in one run meets the same cache that a reload does.
local cl = require "cl"
local check = require "check"
local case, equal, raises = check.case, check.equal, check.raises

local program = cl.source "kernel void add(global int *data, int amount) { data[get_global_id(0)] += amount; }"

local function plus(buffer, amount)
  local result = buffer:clone()
  program.add(result, result, amount)
  return result
end

case("a result follows the contents of its arguments", function()
  local input = cl.upload("int", { 1 })
  equal(cl.stage("plus", plus, input, 1):read(), { 2 })
  equal(cl.stage("plus", plus, input, 2):read(), { 3 })
  input:map(function(view)
    view[0] = 10
  end)
  equal(cl.stage("plus", plus, input, 2):read(), { 12 })
  program.add(1, input:slice(0, 1), 10)
  equal(cl.stage("plus", plus, input, 2):read(), { 22 })
end)

case("changing a result changes no other", function()
  local function make()
    local buffer = cl.upload("int", { 1, 2 })
    return { whole = buffer, tail = buffer:slice(1), list = {} }
  end
  local first = cl.stage("make", make)
  program.add(1, first.tail, 5)
  first.list[1] = true
  local second, third = cl.stage("make", make), cl.stage("make", make)
  program.add(1, second.tail, 7)
  third.whole:release()
  equal({ first.whole:read(), second.whole:read(), third.tail:read(), second.list }, { { 1, 7 }, { 1, 9 }, { 2 }, {} })
end)

case("captures, globals, metatables and string methods are inputs", function()
  local settings, hidden = { nested = { value = 1 } }, { value = 1 }
  local proxy = setmetatable({}, { __index = hidden })
  local function helper()
    return settings.nested.value
  end
  local function total()
    return helper() + proxy.value + OFFSET + ("x"):extra() -- luacheck: ignore 113
  end
  local changes = {
    { settings.nested, "value", 10 },
    { hidden, "value", 100 },
    { _G, "OFFSET", 1000 },
    { string, "extra", string.byte },
  }
  rawset(_G, "OFFSET", 1)
  rawset(string, "extra", string.len)
  for _, change in ipairs(changes) do
    cl.stage("total", total)
    rawset(table.unpack(change))
    equal(cl.stage("total", total), total())
  end
end)

case("a stage with an effect always runs", function()
  local count, log, buffer = 0, {}, cl.buffer("int", 1)
  for _ = 1, 3 do
    cl.stage("counts", function()
      count = count + 1
    end)
    cl.stage("logs", function()
      log[#log + 1] = true
    end)
    cl.stage("writes", function(target)
      program.add(1, target, 1)
    end, buffer)
  end
  equal({ count, #log, buffer:get(0) }, { 3, 3, 3 })
  assert(cl.stage("time", cl.now) < cl.stage("time", cl.now))
end)

case("math.random gives what it would without the stage", function()
  local function draw()
    return math.random(1 << 40)
  end
  math.randomseed(5)
  local expected = { draw(), draw(), draw() }
  for _ = 1, 2 do
    math.randomseed(5)
    equal({ cl.stage("draw", draw), cl.stage("draw", draw), draw() }, expected)
  end
end)

case("what a stage passes through is the same object", function()
  local function wrap(buffer, options)
    return { buffer = buffer, options = options }, buffer:slice(0, 1)
  end
  for _ = 1, 2 do
    local buffer, options = cl.buffer("int", 1), {}
    local wrapped, slice = cl.stage("wrap", wrap, buffer, options)
    slice:fill(4)
    assert(rawequal(wrapped.buffer, buffer) and wrapped.options == options and buffer:get(0) == 4)
  end
end)

case("a stage whose step fails is not remembered", function()
  local failing = cl.native(function()
    error "late"
  end)
  local function risky()
    local buffer = cl.buffer("int", 1)
    failing(buffer)
    return buffer
  end
  for _ = 1, 2 do
    raises(function()
      cl.stage("risky", risky)
    end, "late")
  end
end)

case("keep gives the same value until a key differs, and names what it cannot keep", function()
  local function fresh()
    return {}
  end
  local first = cl.keep("state", fresh, 1, { size = 2 })
  assert(cl.keep("state", fresh, 1, { size = 2 }) == first and cl.keep("state", fresh, 1, { size = 3 }) ~= first)
  raises(function()
    cl.keep("bad", function()
      return { units = { {}, { think = print } } }
    end)
  end, "bad.units[2].think is a function")
end)

check.done()

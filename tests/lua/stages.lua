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

case("two buffers that one launch writes are told apart, however large they are", function()
  check.needs(check.device.memory > 1 << 28, "room for two buffers of over 64 MiB")
  local set = cl.source("kernel void set(global int *a, global int *b) { a[0] = 1; b[0] = 2; }").set
  local function first(buffer)
    return buffer:get(0)
  end
  for _, count in ipairs { 1 << 24, (1 << 24) + 1 } do
    local a <close>, b = cl.buffer("int", count, { zero = false }), cl.buffer("int", count, { zero = false })
    set(1, a, b)
    equal({ cl.stage("first", first, a), cl.stage("first", first, b) }, { 1, 2 })
    b:release()
  end
end)

case("a write by a callback is seen", function()
  local function first(buffer)
    return buffer:get(0)
  end
  -- A key of `cl.keep` is hashed as a stage's argument is, and does not wait for callbacks to be over.
  for _, hash in ipairs { cl.stage, cl.keep } do
    local buffer = cl.upload("int", { 1 })
    cl.stage("first", first, buffer)
    buffer:fill(1):on_complete(function()
      buffer:fill(2)
    end)
    hash("first", hash == cl.keep and os.time or first, buffer)
    cl.finish()
    equal(cl.stage("first", first, buffer), 2)
  end
  local flag = false
  local function wait_and_look()
    cl.finish()
    return flag
  end
  equal(cl.stage("look", wait_and_look), false)
  cl.marker():on_complete(function()
    flag = true
  end)
  equal(cl.stage("look", wait_and_look), true)
end)

case("a stage that draws and then sets the seed depends on the seed before", function()
  local function draw_and_reseed()
    local drawn = math.random(1 << 40)
    math.randomseed(1)
    return drawn
  end
  for _, seed in ipairs { 1, 2, 1, 2 } do
    math.randomseed(seed)
    local expected = { draw_and_reseed(), math.random(1 << 40) }
    math.randomseed(seed)
    equal({ cl.stage("reseed", draw_and_reseed), math.random(1 << 40) }, expected)
  end
end)

case("a result is the same whether the stage ran or was spared", function()
  local function make()
    return { 1, 2, nil, 4 }
  end
  local function sampler()
    return cl.sampler { label = "own" }
  end
  for _ = 1, 2 do
    equal(#cl.stage("holes", make), #make())
    equal(not check.info.images or cl.stage("sampler", sampler).label == "own", true)
  end
end)

case("a table that is replaced by an equal one has been changed", function()
  local state = { inner = {} }
  for _ = 1, 2 do
    local before = state.inner
    cl.stage("replace", function()
      state.inner = {}
    end)
    assert(state.inner ~= before)
  end
end)

case("a native kernel's own state is an input", function()
  local calls = { count = 0 }
  local tally = cl.native(function()
    calls.count = calls.count + 1
    return calls.count
  end)
  local function count()
    return tally():result()
  end
  local first, second = cl.stage("count", count), cl.stage("count", count)
  tally()
  equal({ first, second, cl.stage("count", count) }, { 1, 2, 4 })
  local function time()
    return cl.native(function()
      return cl.now()
    end):invoke()
  end
  assert(cl.stage("time", time) < cl.stage("time", time))
end)

case("a table with a vast length and few items is quick to look through", function()
  local items = {}
  for power = 40, 3, -1 do
    items[#items + 1] = ("[1 << %d] = 1"):format(power)
  end
  local sparse = load("return { 1, 2, 3, 4, [5] = 1, " .. table.concat(items, ", ") .. " }")()
  assert(#sparse > 1 << 30)
  for value = 1, 2 do
    sparse[1 << 20] = value
    equal(cl.stage("sparse", rawget, sparse, 1 << 20), value)
  end
  raises(function()
    cl.param("choice", 1, { choices = sparse })
  end, "item 6", "no holes")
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

local cl = require "cl"
local check = require "check"
local case, equal, raises = check.case, check.equal, check.raises

local program = cl.source "kernel void increment(global int *data) { data[get_global_id(0)] += 1; }"

local double = cl.native(function(view)
  for i = 0, #view - 1 do
    view[i] = view[i] * 2
  end
end)

case("kernel, step, kernel on zeros gives 3", function()
  local data = cl.buffer("int", 100)
  program.increment(data, data)
  double(data)
  program.increment(data, data)
  equal(
    data:read(),
    check.list(100, function()
      return 3
    end)
  )
end)

case("slices arrive at their own offset, aligned or not", function()
  for _, offset in ipairs { 3, 256 } do
    local data = cl.buffer("int", 300)
    data:fill(1)
    double(data:slice(offset, 2))
    equal(data:read { offset = offset - 1, count = 4 }, { 1, 2, 2, 1 })
  end
end)

case("each buffer is itself, in any order and however often it is given", function()
  local a, b, c = cl.upload("int", { 1, 2 }), cl.upload("int", { 3 }), cl.upload("int", { 4 })
  local firsts = cl.native(function(...)
    local found = {}
    for i, view in ipairs { ... } do
      found[i] = view[0]
    end
    return found
  end)
  equal(
    { firsts(c, a:slice(1), b, a:slice(0, 1)):result(), firsts(a, b, c, b):result() },
    { { 4, 2, 3, 1 }, { 1, 3, 4, 3 } }
  )
end)

case("overlapping arguments are the same memory", function()
  local data = cl.upload("int", { 1, 2, 3, 4 })
  local event = cl.native(function(a, b, empty)
    a[2] = 30
    b[2] = 40
    return b[1], #empty
  end)(data:slice(0, 3), data:slice(1), data:slice(0, 0))
  equal({ { event:result() }, data:read() }, { { 30, 0 }, { 1, 2, 30, 40 } })
end)

case("plain data goes in and comes out as copies", function()
  local settings = { scale = 2, nested = { "a", true }, data = cl.upload("float2", { { 1, 2 } }) }
  settings.self = settings
  local event = cl.native(function(given, absent, big)
    return { y = given.self.data[0][2] * given.scale, word = given.nested[1] }, absent, big
  end)(settings, nil, math.maxinteger)
  settings.scale = 100
  equal({ event:result() }, { { y = 4, word = "a" }, nil, math.maxinteger })
  raises(function()
    double { callback = print }
  end, "argument 1.callback is a function")
end)

case("cl.const lends a read-only view", function()
  local data = cl.upload("int", { 5 })
  equal(
    cl.native(function(view)
      return view[0]
    end)(cl.const(data)):result(),
    5
  )
  raises(function()
    double(cl.const(data)):wait()
  end, "read-only")
  equal(data:read(), { 5 })
end)

case("captures are copied when the kernel is made", function()
  local floor, factor = math.floor, { value = 3 }
  local Counter = {}
  Counter.__index = Counter
  function Counter:twice()
    return self.n * 2
  end
  local function fib(n)
    return n < 2 and n or fib(n - 1) + fib(n - 2)
  end
  local native = cl.native(function(x)
    local helper = require "support.helper"
    return floor(x) * factor.value, fib(10), setmetatable({ n = 4 }, Counter):twice(), helper.square(5), cl.is_error(1)
  end)
  factor.value = 100
  equal({ native(2.5):result() }, { 6, 55, 8, 25, false })
  equal({ native.address, (native:invoke(1.5)) }, { 0, 3 })
end)

case("what cannot be captured is named", function()
  local state, total = { inner = { buffer = cl.buffer("int", 1) } }, 0
  raises(function()
    cl.native(function()
      return state.inner
    end)
  end, "state.inner.buffer is a buffer")
  raises(function()
    cl.native(function()
      return function()
        total = total + 1
      end
    end)
  end, "assigns to the captured variable 'total'")
  rawset(_G, "SPEED", 3)
  -- luacheck: push ignore 111 113
  raises(function()
    cl.native(function()
      return SPEED
    end)
  end, "global 'SPEED'")
  raises(function()
    cl.native(function()
      RESULT = 1
    end)
  end, "assigns to the global 'RESULT'")
  raises(function()
    cl.native(function()
      return LATER
    end):invoke()
  end, "cannot use the global LATER")
  -- luacheck: pop
  raises(function()
    cl.native(function()
      return cl.buffer("int", 1)
    end):invoke()
  end, "cannot use cl.buffer")
  raises(function()
    cl.native "unregistered"
  end, "no native kernel 'unregistered'")
  equal(cl.native_from_pointer(0, {}), nil)
end)

case("invoke runs now, after the work before it", function()
  local data = cl.buffer("int", 2)
  program.increment(data, data)
  double:invoke(data)
  equal(data:read(), { 2, 2 })
end)

case("a step waits for what is before it without holding the script up", function()
  local gate, data = cl.user_event(), cl.upload("int", { 1 })
  cl.after(gate)
  local event = double(data)
  equal(event:wait(0.02), false)
  gate:complete()
  equal(data:get(0), 2)
end)

case("the script runs on while a step does", function()
  check.needs_threads()
  local flag = os.tmpname()
  local event = cl.native(function(path)
    repeat
      local file = io.open(path)
    until not (file and file:close())
  end)(flag)
  equal(event:wait(0.02), false)
  os.remove(flag)
  assert(event:wait())
end)

case("an error fails its event and those behind it, and the queue works on", function()
  local data, line = cl.upload("int", { 1 }), debug.getinfo(1, "l").currentline + 2
  local failing = cl.native(function()
    error "boom"
  end)
  failing.label = "fragile"
  local failed, skipped = failing(), double(data)
  local problem = raises(function()
    data:read()
  end, "native kernel 'fragile' failed: boom")
  equal({ problem.cause.cause.message, problem.cause.cause.where }, { "boom", "natives.lua:" .. line })
  equal({ failed.status, failed.error.cause.message, skipped.status }, { "failed", "boom", "failed" })
  equal(skipped.error.cause, failed.error)
  equal(data:get(0), 1)
  double(data)
  equal(data:get(0), 2)
end)

case("a failure follows memory to other queues, and leaves the rest alone", function()
  local touched, untouched, other = cl.buffer("int", 1), cl.upload("int", { 7 }), cl.queue()
  cl.with(
    cl.queue(),
    cl.native(function()
      error(cl.error { message = "coded", code = -6 })
    end),
    touched
  )
  equal(cl.with(other, untouched.read, untouched), { 7 })
  equal(
    raises(function()
      cl.with(other, touched.read, touched)
    end, "coded").cause.code,
    -6
  )
end)

case("a view does not outlive its step, and only plain data comes back", function()
  local stash = {}
  local native, data =
    cl.native(function(view, leak)
      local old = stash.view
      stash.view = view
      return leak and view or old and old[0]
    end), cl.buffer("int", 1)
  native(data):wait()
  raises(function()
    native(data):wait()
  end, "after its function has returned")
  raises(function()
    native(data, true):wait()
  end, "result 1 is a view")
end)

case("a step takes a buffer of which a kernel has had a slice", function()
  local a, b = cl.buffer("int", 512), cl.buffer("int", 4)
  cl.source("kernel void put(global int *p) { p[1] = 7; }").put(1, a:slice(128, 8))
  cl.native(function(from, to)
    from[0], to[3] = from[129] + 1, from[129] + 2
  end)(a, b)
  equal({ a:get(0), a:get(129), b:get(3) }, { 8, 7, 9 })
end)

check.done()

local cl = require "cl"
local check = require "check"
local case, equal, raises = check.case, check.equal, check.raises

local program = cl.source [[
kernel void add(global int *data, int amount) { data[get_global_id(0)] += amount; }
kernel void copy(global const int *from, global int *to) { to[get_global_id(0)] = from[get_global_id(0)]; }
]]

case("events are values", function()
  local event, other = cl.marker(), cl.marker()
  local again = cl.event_from_handle(event.handle)
  assert(again == event and event ~= other and ({ [event] = true })[again])
  assert(tostring(event):find(("0x%x"):format(event.handle), 1, true))
  equal(cl.event_from_handle(0), nil)
  raises(function()
    cl.event_from_handle(12345)
  end, "not the handle of an event")
  local handle = other.handle
  other:release()
  raises(function()
    cl.event_from_handle(handle)
  end, "not the handle")
  event:wait()
  equal({ event.status, event.error, event:result(), cl.info(event).command }, { "complete", nil, nil, "marker" })
end)

case("a write behind a user event returns at once, and its data arrives", function()
  local gate, buffer = cl.user_event(), cl.buffer("int", 3)
  cl.after(gate)
  local written = buffer:write { 1, 2, 3 }
  local read = buffer:read_async { offset = 1 }
  collectgarbage()
  equal({ written:wait(0.01), gate:wait(0), gate.status }, { false, false, "submitted" })
  assert(written.status == "queued" or written.status == "submitted")
  gate:complete()
  equal({ read:result(), read:result(), written.status, gate.status }, { { 2, 3 }, { 2, 3 }, "complete", "complete" })
  raises(function()
    gate:complete()
  end, "already complete")
  raises(function()
    written:complete()
  end, "not a user event")
end)

case("a wait that nothing can end raises", function()
  local gate, buffer = cl.user_event(), cl.buffer("int", 1)
  cl.after(gate)
  for _, wait in ipairs { cl.finish, cl.wait, gate.wait } do
    raises(function()
      wait(gate)
    end, "would never end")
  end
  raises(function()
    buffer:read()
  end, "would never end")
  gate:complete()
  equal(buffer:read(), { 0 })
end)

case("finish returns when a callback completes the user event", function()
  local gate, buffer = cl.user_event(), cl.buffer("int", 1)
  program.add(1, buffer, 1):on_complete(function()
    gate:complete()
  end)
  cl.after(gate)
  program.add(1, buffer, 1)
  cl.finish()
  equal(buffer:get(0), 2)
end)

case("10,000 callbacks each run once, and never inside another", function()
  local buffer, calls, depth = cl.buffer("int", 1), {}, 0
  local finished = cl.marker()
  finished:wait()
  for i = 1, 10000 do
    local event = i % 3 == 0 and finished or program.add(1, buffer, 1)
    event:on_complete(function(given)
      depth = depth + 1
      assert(rawequal(given, event) and depth == 1 and given.status == "complete")
      calls[i] = (calls[i] or 0) + 1
      if i % 100 == 0 then
        program.add(1, buffer, 1):wait()
      end
      depth = depth - 1
    end)
  end
  cl.finish()
  equal(
    calls,
    check.list(10000, function()
      return 1
    end)
  )
  equal(buffer:get(0), 10000 - 3333 + 100)
end)

case("an error in a callback reaches the wait, and the others still run", function()
  local ran = false
  cl.marker()
    :on_complete(function()
      error "in the callback"
    end)
    :on_complete(function()
      ran = true
    end)
  raises(cl.finish, "in the callback")
  cl.finish()
  assert(ran)
end)

case("a failed user event fails what is behind it, once", function()
  local gate, buffer, seen = cl.user_event(), cl.buffer("int", 1), nil
  local before = cl.marker()
  cl.after(gate)
  local behind = buffer:fill(5):on_complete(function(event)
    seen = event.status
  end)
  gate:fail(cl.error { message = "no luck", code = -5 })
  local problem = raises(function()
    buffer:read()
  end, "no luck")
  equal({ problem.name, problem.cause.code }, { "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", -5 })
  equal(
    { before.status, gate.status, gate.error.message, seen, behind.error.cause.message },
    { "complete", "failed", "no luck", "failed", "no luck" }
  )
  buffer:fill(6)
  equal(buffer:get(0), 6)
  raises(function()
    behind:wait()
  end, "no luck")
end)

case("queues are ordered by the memory that they touch", function()
  local first, second = cl.queue(), cl.queue { label = "second" }
  local gate, source, target = cl.user_event(), cl.upload("int", { 1 }), cl.buffer("int", 1)
  cl.with(first, function()
    cl.after(gate)
    program.copy(1, source, target)
  end)
  -- Two reads do not wait for each other; a write waits for both.
  equal(cl.with(second, source.read, source), { 1 })
  local overwritten = cl.with(second, source.fill, source, 9)
  equal(overwritten:wait(0.01), false)
  gate:complete()
  equal({ target:read(), source:read() }, { { 1 }, { 9 } })
  assert(
    second.device == cl.device() and second.label == "second" and first ~= second and second.handle ~= first.handle
  )
  second:finish()
end)

case("cl.with passes results through, and ends with its function", function()
  local gate, queue = cl.user_event(), cl.queue()
  equal({ cl.with(queue, math.modf, 1.5) }, { 1, 0.5 })
  pcall(cl.with, queue, function()
    cl.after(gate)
    error "leave"
  end)
  assert(cl.marker():wait())
  gate:complete()
end)

case("timing needs a profiling queue", function()
  local buffer = cl.buffer("int", 64)
  raises(function()
    program.add(buffer, buffer, 1):timing()
  end, "profile = true")
  local ok, queue = pcall(cl.queue, { profile = true })
  check.needs(ok and check.device.platform ~= "rusticl", "profiling")
  local timing = cl.with(queue, program.add, buffer, buffer, 1):timing()
  assert(timing.finished >= timing.started and timing.duration > 0 and timing.duration < 60)
end)

case("destructors fire once, last added first, after pending work", function()
  local buffer, gate, log = cl.buffer("int", 256), cl.user_event(), {}
  local handle = buffer.handle
  for _, name in ipairs { "first", "second" } do
    buffer:on_release(function(freed, data)
      log[#log + 1] = { freed, data }
    end, name)
  end
  cl.after(gate)
  program.add(buffer, buffer, 1)
  buffer:release()
  buffer:release()
  collectgarbage()
  equal({ cl.marker():wait(0.02), log }, { false, {} })
  gate:complete()
  cl.finish()
  collectgarbage()
  cl.finish()
  equal(log, { { handle, "second" }, { handle, "first" } })
end)

case("a destructor waits for the last slice, and fires on collection", function()
  local fired = 0
  local slice = cl.buffer("int", 1024):slice(512)
  slice:on_release(function()
    fired = fired + 1
  end)
  program.add(slice, slice, 1)
  collectgarbage()
  cl.finish()
  equal(fired, 0)
  slice = nil -- luacheck: ignore 311
  collectgarbage()
  cl.finish()
  equal({ fired, cl.destructor_from_pointer(0) }, { 1 })
end)

case("work crosses devices by copy_from and cl.after, and no other way", function()
  local other
  for _, device in ipairs(cl.devices()) do
    other = device ~= cl.device() and device or other
  end
  check.needs(other, "a second device")
  local here, there = cl.upload("int", { 4, 5 }), cl.with(other, cl.buffer, "int", 2)
  equal(
    raises(function()
      program.add(2, there, 1)
    end, "is on device " .. other.index).name,
    "CL_INVALID_CONTEXT"
  )
  there:copy_from(here)
  local gate = cl.user_event()
  cl.after(gate)
  local late = program.add(2, here, 1)
  local behind = cl.with(other, cl.after, late)
  equal(behind:wait(0.02), false)
  gate:complete()
  behind:wait()
  equal({ late.status, there:read(), there.device == other }, { "complete", { 4, 5 }, true })
end)

case("a failure among many open user events reaches just the work behind it", function()
  local gates, markers = {}, {}
  cl.with(cl.queue(), function()
    for k = 1, 300 do
      gates[k] = cl.user_event()
      markers[k] = cl.after(gates[k])
      if k % 3 == 0 and k < 100 then
        gates[k]:complete()
      end
    end
  end)
  gates[200]:fail "the two hundredth"
  for k = 300, 1, -1 do
    if gates[k].status ~= "complete" and k ~= 200 then
      gates[k]:complete()
    end
  end
  raises(cl.finish, "the two hundredth")
  for k, marker in ipairs(markers) do
    equal(marker.status, k < 200 and "complete" or "failed", k)
  end
end)

check.done()

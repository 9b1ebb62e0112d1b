-- Random graphs of commands over three queues, against a model that runs them one by one.
-- The arguments are how many graphs to run, and the first seed.
local cl = require "cl"
local check = require "check"

local GRAPHS, FIRST = tonumber(arg[1] or 40), tonumber(arg[2] or 1)
local SIZE, MODULUS = 160, 9973

local program = cl.source [[
kernel void blend(global const int *from, global int *to, int count, int salt) {
  for (int i = 0; i < count; i++) to[i] = (to[i] * 3 + from[i] + salt) % 9973;
}
]]
local step = cl.native(function(from, to, salt, fails)
  assert(not fails, "injected")
  local sum = 0
  for i = 0, #to - 1 do
    to[i] = (to[i] * 5 + from[i] + salt) % MODULUS
    sum = sum + to[i]
  end
  return sum
end)
local queues = { cl.queue(), cl.queue(), cl.queue() }

local function pick(list)
  return list[math.random(#list)]
end

-- Each gives its event, and changes the model's `to` values and gives its result.
local commands = {
  function(from, to, salt)
    for i = 1, to.count do
      to.values[to.offset + i] = (to.values[to.offset + i] * 3 + from.values[from.offset + i] + salt) % MODULUS
    end
    if salt % 2 == 0 then
      -- On a GPU a launch whose result is dropped has no event, if its buffers have been arguments before.
      for _, range in ipairs { 0, 1 } do
        program.blend(range, from.slice, to.slice, to.count, salt)
      end
      return nil, from, to
    end
    return program.blend(1, from.slice, to.slice, to.count, salt), from, to
  end,
  function(from, to, salt, fails)
    local sum = 0
    for i = 1, to.count do
      to.values[to.offset + i] = (to.values[to.offset + i] * 5 + from.values[from.offset + i] + salt) % MODULUS
      sum = sum + to.values[to.offset + i]
    end
    return step(cl.const(from.slice), to.slice, salt, fails), from, to, sum, fails
  end,
  function(from, to)
    table.move(from.values, from.offset + 1, from.offset + to.count, to.offset + 1, to.values)
    return to.slice:copy_from(from.slice), from, to
  end,
  function(_, to, salt)
    local data = check.list(to.count, function(i)
      return salt % 2 == 0 and salt or salt + i
    end)
    table.move(data, 1, to.count, to.offset + 1, to.values)
    return salt % 2 == 0 and to.slice:fill(salt) or to.slice:write(data), nil, to
  end,
  function(from)
    return from.slice:read_async(), from, nil, table.move(from.values, from.offset + 1, from.offset + from.count, 1, {})
  end,
}

local function run(seed, injects)
  math.randomseed(seed)
  local buffers, gates, nodes, spoilt = {}, {}, {}, {}
  for i = 1, 4 do
    local values = check.list(SIZE, function()
      return math.random(MODULUS) - 1
    end)
    buffers[i] = { values = values, memory = cl.upload("int", values) }
  end
  if seed % 2 == 1 then
    cl.finish()
  end
  local function part(buffer, count)
    local offset = pick { 0, 128, math.random(0, 128) }
    return {
      buffer = buffer,
      values = buffer.values,
      offset = offset,
      count = count,
      slice = buffer.memory:slice(offset, count),
    }
  end

  for _ = 1, math.random(5, 40) do
    local queue, roll = pick(queues), math.random(10)
    if roll == 1 then
      gates[#gates + 1] = { event = cl.user_event(), failed = injects and math.random(4) == 1 }
      spoilt[queue] = spoilt[queue] or gates[#gates].failed
      cl.with(queue, cl.after, gates[#gates].event)
    elseif roll == 2 and #nodes > 0 then
      local earlier = pick(nodes)
      spoilt[queue] = spoilt[queue] or earlier.failed
      cl.with(queue, cl.after, earlier.event)
    else
      local source, count = math.random(4), math.random(32)
      local from, to = part(buffers[source], count), part(buffers[(source + math.random(0, 2)) % 4 + 1], count)
      local fails = injects and math.random(8) == 1
      local event, read, written, result, failed = cl.with(queue, pick(commands), from, to, math.random(100), fails)
      read, written = read and read.buffer or {}, written and written.buffer or {}
      failed = failed or spoilt[queue] or read.spoilt or written.spoilt or written.read_spoilt or false
      spoilt[queue], written.spoilt, read.read_spoilt = failed, failed, read.read_spoilt or failed
      nodes[#nodes + 1] = event and { event = event, result = result, failed = failed }
    end
  end
  while #gates > 0 do
    local gate = table.remove(gates, math.random(#gates))
    gate.event[gate.failed and "fail" or "complete"](gate.event, "injected")
  end

  local note = "seed " .. seed
  local ok, problem = pcall(cl.finish)
  check.equal(not ok, spoilt[queues[1]] or spoilt[queues[2]] or spoilt[queues[3]] or false, note)
  assert(ok or problem.message:find "injected", problem)
  for _, node in ipairs(nodes) do
    check.equal(node.event.status, node.failed and "failed" or "complete", note)
    if node.failed then
      assert(tostring(node.event.error):find "injected", note)
    else
      check.equal(node.event:result(), node.result, note)
    end
  end
  for _, buffer in ipairs(buffers) do
    local values = buffer.memory:read()
    check.equal(buffer.spoilt or values, buffer.spoilt or buffer.values, note)
  end
end

for _, injects in ipairs { false, true } do
  check.case(
    injects and "failures reach exactly what depends on them" or "graphs equal their sequential run",
    function()
      for seed = FIRST, FIRST + GRAPHS // 2 - 1 do
        run(seed, injects)
      end
    end
  )
end

check.case("a failure spreads through a launch on a slice that goes as a copy", function()
  run(634, true)
end)

-- On a GPU most of these launches have no event, so the other queue and the reads have only their place to go by.
check.case("another queue waits for launches whose results were dropped", function()
  local ones, total, copy = cl.upload("int", { 1 }), cl.buffer("int", 1), cl.buffer("int", 1)
  local expected = 0
  for burst = 1, 70 do
    -- A launch that has to wait for another queue gets an event.
    cl.finish()
    local gate = cl.user_event()
    cl.with(queues[1], function()
      cl.after(gate)
      for salt = 1, burst do
        program.blend(1, ones, total, 1, salt)
        expected = (expected * 3 + 1 + salt) % MODULUS
      end
    end)
    cl.with(queues[2], copy.copy_from, copy, total)
    gate:complete()
    check.equal(cl.with(queues[2], copy.get, copy, 0), expected, "after " .. burst)
  end
end)

check.done()

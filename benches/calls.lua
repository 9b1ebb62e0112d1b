-- The benchmarks in clhost. Its arguments are the mode, and the number of elements to stream.
local cl = require "cl"

local REPEATS = 7
local mode, stream = ...
local axpy = cl.program("kernels.cl").axpy

--- Prints the seconds that one call takes, for each repeat after a first that warms up.
---@param name string
---@param calls integer
---@param body fun()
---@param per? integer How many things one call does.
local function measure(name, calls, body, per)
  for round = 0, REPEATS do
    local start = cl.now()
    for _ = 1, calls do
      body()
    end
    cl.finish()
    if round > 0 then
      print(name, (cl.now() - start) / calls / (per or 1))
    end
  end
end

---@param items integer
---@return cl.Buffer y
---@return cl.Buffer x
local function allocate(items)
  local x = cl.buffer("float", items)
  x:fill(1)
  return cl.buffer("float", items), x
end

local y, x = allocate(256)
axpy(256, y, x, 1)
assert(y:get(255) == 1)
if mode == "once" then
  return
end

measure("launch", 5000, function()
  axpy(256, y, x, 1)
end)
measure("launch_event", 5000, function()
  assert(axpy(256, y, x, 1))
end)
local count = 1 + 10000 * (REPEATS + 1)
measure("round_trip", 1000, function()
  axpy(256, y, x, 1)
  count = count + 1
  assert(y:get(255) == count)
end)
local empty = cl.native(function() end)
measure("chain", 500, function()
  axpy(256, y, x, 1)
  empty(y)
  axpy(256, y, x, 1):wait()
end)
assert(y:get(0) == count + 1000 * (REPEATS + 1))

local items = assert(math.tointeger(stream))
local large_y, large_x = allocate(items)
measure("stream", 20, function()
  axpy(items, large_y, large_x, 1)
end)
assert(large_y:get(items - 1) == 20 * (REPEATS + 1))

local MILLION, list = 1000000, {}
for i = 1, MILLION do
  list[i] = i + 0.5
end
local floats = cl.upload("float", list)
measure("table_up", 3, function()
  floats:write(list)
end, MILLION)
measure("table_down", 3, function()
  assert(floats:read()[MILLION] == MILLION + 0.5)
end, MILLION)
measure("view", 1, function()
  floats:map(function(view)
    for i = 0, MILLION - 1 do
      view[i] = view[i] + 1
    end
  end)
end, MILLION)

local slow = cl.native(function(_, seconds)
  local start = cl.now()
  repeat
  until cl.now() - start > seconds
end)
for _ = 1, REPEATS do
  local start = cl.now()
  local event = slow(y, 0.05)
  print("enqueue_slow", cl.now() - start)
  event:wait()
end

-- Calls every function and method with wrong values: wrong_calls.lua [CALLS [SEED [trace]]].
-- Each starts from a right call and spoils one argument, or a part of one, so that it gets past the first check.
local check, cl, right = require "check", require "cl", require "support.right_calls"
local pick, grid, ints, picture, program = right.pick, right.grid, right.ints, right.picture, right.program
local Thing = cl.type(program, "Thing")

local calls, seed = tonumber(arg[1] or 1000), tonumber(arg[2] or 1)
math.randomseed(seed)

local function nothing() end

local function released(object)
  object:release()
  return object
end

local function wrong_values()
  local cycle, deep, wide, stale = { 1 }, {}, { 1 }, nil
  cycle[2], cycle.x, cycle.offset = cycle, cycle, cycle
  for _ = 1, 5000 do
    deep = { deep }
  end
  -- Small, but 2^64 leaves if it is walked as a tree.
  for _ = 1, 64 do
    wide = { wide, wide }
  end
  grid():map(function(view)
    stale = view
  end)
  local hostile = {}
  for _, name in ipairs { "__index", "__newindex", "__len", "__pairs", "__tostring", "__call", "__concat" } do
    hostile[name] = function()
      error "a metamethod raised"
    end
  end
  local failed = cl.user_event()
  failed:fail "it failed"
  pcall(failed.wait, failed)
  -- stylua: ignore
  return {
    true, false, 0, 1, 2, 3, -1, -7, 0.5, -0.0, 1e-320, 0 / 0, math.huge, -math.huge, 1e308, 256, 1 << 31, 1 << 32,
    1 << 40, 1 << 53, 1 << 62, math.maxinteger, math.mininteger, 2.0 ^ 63,
    "", " ", "12", "float", "uchar3", "half", "\0", "a\0b", "\xff\xfe", "é", "%s%d", "[", ("long"):rep(5000),
    {}, { {} }, { 0 }, { -1, -1 }, { 0, 0, 0 }, { 1, 2, 3, 4, 5 }, { 1 << 32, 1 << 32 }, { math.maxinteger, 0 },
    { 1.5, "x" }, { 0 / 0, math.huge }, { [0] = 1, [2] = 2, [1 << 60] = 3 }, { [true] = 1, [{}] = 2, [0.5] = 3 },
    { offset = 1 << 62, count = 1 << 62 }, cycle, deep, wide, setmetatable({}, hostile), _G, cl,
    setmetatable({ 1 }, { __len = function() return math.maxinteger end }),
    nothing, error, type, function() return cycle, wide end, coroutine.create(nothing), io.stdout,
    grid(), ints(), cl.buffer("float", 0), cl.buffer(Thing, 2), grid():slice(3, 5), picture(), cl.const(grid()), stale,
    released(grid()), released(picture()), released(cl.queue()), released(cl.marker()), released(cl.native(nothing)),
    cl.marker(), failed, cl.native(nothing), check.device, program, program.idle, Thing, cl.null, cl.local_array(2),
    cl.error {},
  }
end

local function sorted_keys(t)
  local keys = {}
  for key in pairs(t) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    return tostring(a) < tostring(b)
  end)
  return keys
end

-- Puts a wrong value in place of `value`, or somewhere inside it.
local function spoil(value, wrong)
  if type(value) ~= "table" or next(value) == nil or math.random(4) == 1 then
    return wrong
  end
  local key = pick(sorted_keys(value))
  value[key] = spoil(value[key], wrong)
  return value
end

-- A range of billions is not wrong, only slow; and a callback that raises would fail whichever call came next.
local function is_right_but_unbearable(name, at, wrong)
  local is_billions = math.type(wrong) and wrong >= 1 << 31 and wrong <= 1 << 32
  return (name == "launch" or name == "named") and at == 2 and is_billions
    or (name == "on_release" or name == "on_complete") and type(wrong) == "function"
end

check.case("wrong calls raise, and the host works on", function()
  local names, slow_names, values, refused = sorted_keys(right.quick), sorted_keys(right.slow), nil, 0
  for number = 0, calls - 1 do
    values = number % 1000 == 0 and wrong_values() or values
    local is_slow = number % 50 == 0
    local name = is_slow and slow_names[number // 50 % #slow_names + 1] or pick(names)
    local call = table.pack((right.slow[name] or right.quick[name])())
    local at, wrong = math.random(2, math.max(call.n, 2) + math.random(8) // 8), values[math.random(-2, #values)]
    if not is_right_but_unbearable(name, at, wrong) then
      call[at], call.n = spoil(call[at], wrong), math.max(call.n, at)
      if arg[3] then
        print(number, name, at, (select(2, pcall(tostring, wrong))):sub(1, 50))
      end
      refused = refused + (pcall(table.unpack(call, 1, call.n)) and 0 or 1)
      pcall(cl.finish)
    end
  end
  print(("%d calls, of which %d were refused"):format(calls, refused))
  assert(refused > calls / 2)
  check.equal(require("cl.array").sum(ints()), 6)
end)

cl.on_frame(nothing, { frames = 0 })
check.done()

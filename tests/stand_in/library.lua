-- Runs each of the standard library's programs once, over several tiles, and compares the results with Lua's.
-- `clhost devices --test` has a time limit, which PoCL's builds for groups can pass on a busy machine.
local array = require "cl.array"
local cl = require "cl"
local fft = require "cl.fft"
local filter = require "cl.filter"
local mesh = require "cl.mesh"
local noise = require "cl.noise"
local random = require "cl.random"

local COUNT, SIDE = 40009, 40

---@param name string
---@param buffer cl.Buffer
---@param count integer
---@param expected fun(i: integer): number
local function compare(name, buffer, count, expected)
  local values = buffer:read()
  assert(#values == count, name)
  for i, value in ipairs(values) do
    local wanted = expected(i - 1)
    assert(math.abs(value - wanted) < 1e-4, ("%s has %s at %d, not %s"):format(name, value, i - 1, wanted))
  end
end

local falling = array.map("n - 1 - i", { n = COUNT }, { into = cl.buffer("int", COUNT) })
local function fall(i)
  return COUNT - 1 - i
end
compare("map", falling, COUNT, fall)
assert(array.sum(falling) == COUNT * (COUNT - 1) // 2)
compare("scan", array.scan(falling), COUNT, function(i)
  return (i + 1) * (fall(0) + fall(i)) // 2
end)
compare("sort", array.sort(falling, { bits = 16 }), COUNT, math.abs)
compare("gather", array.gather(falling, falling), COUNT, math.abs)
compare("compact", array.compact(falling, "x % 2 == 0"), (COUNT + 1) // 2, function(i)
  return fall(2 * i)
end)
compare("histogram", array.histogram(falling, 5, 0, 50000), 5, function(bin)
  return bin < 4 and 10000 or 9
end)

assert(array.percentile(falling, 50) == (COUNT - 1) / 2)

local WIDTH, HEIGHT = 540, 70
local wide = falling:slice(0, WIDTH * HEIGHT):as("int", { WIDTH, HEIGHT })
compare("map with neighbours", array.map("b - b(at.x, at.y + 1)", { b = wide }), #wide, function(i)
  return i < #wide - WIDTH and WIDTH or 0
end)
compare("max along an axis", array.max(wide, { axis = "x" }), HEIGHT, function(y)
  return fall(y * WIDTH)
end)
compare("transpose", array.transpose(wide), #wide, function(i)
  return fall(i % HEIGHT * WIDTH + i // HEIGHT)
end)
local impulse = cl.buffer("float2", 96)
impulse:set(1, { 1, 0 })
compare("fft", fft.forward(impulse):as "float", 192, function(i)
  return math.cos(2 * math.pi * (i // 2) / 96 + i % 2 * math.pi / 2)
end)

local dot = cl.buffer("float", { SIDE, SIDE })
dot:set(0, 0, 1)
compare("distance_field", filter.distance_field(dot), SIDE * SIDE, function(i)
  return math.sqrt((i % SIDE) ^ 2 + (i // SIDE) ^ 2)
end)
compare("convolve", filter.convolve(dot, { 3 }), SIDE * SIDE, function(i)
  return i == 0 and 3 or 0
end)
local level = cl.buffer("float", { 40, 25 })
level:fill(0.5)
compare("blur", filter.blur(level, 2), 1000, function()
  return 0.5
end)
compare("sobel", filter.sobel(level):as "float", 2000, function()
  return 0
end)
assert(filter.colormap(dot):get(0)[1] == 255)

local block = mesh.from_volume(cl.buffer("float", { 9, 9, 9 }), { level = 1 })
compare(
  "distance_field of a mesh",
  mesh.distance_field(block, { 3, 1, 1 }, { bounds = { { 0, 4, 4 }, { 12, 5, 5 } } }),
  3,
  function(i)
    return ({ -2, -3, 1 })[i + 1]
  end
)

-- A short buffer needs only one group, and begins as a long one does.
local uniform = random.uniform("float", 4, { seed = 1 }):read()
compare("uniform", random.uniform("float", COUNT, { seed = 1 }):slice(0, 4), 4, function(i)
  return uniform[i + 1]
end)
local field = noise.perlin({ SIDE, SIDE }):read()
assert(math.max(table.unpack(field)) > 0.1 and math.min(table.unpack(field)) < -0.1)

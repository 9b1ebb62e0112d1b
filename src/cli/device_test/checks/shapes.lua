-- The library's functions that know of shapes and places, on a volume whose rows are longer than a tile.
local array = require "cl.array"
local cl = require "cl"
local compare = require "compare"
local fft = require "cl.fft"
local spatial = require "cl.spatial"
local grid, list, same = compare.grid, compare.list, compare.same

local WIDTH, HEIGHT, DEPTH = 70, 9, 2
local SHAPE, VALUES = { WIDTH, HEIGHT, DEPTH }, compare.integers(WIDTH * HEIGHT * DEPTH, -50000, 49999)

--- The volume's value, with opposite edges joined.
---@param x integer
---@param y integer
---@param z integer
---@return integer
local function at(x, y, z)
  return VALUES[(z % DEPTH * HEIGHT + y % HEIGHT) * WIDTH + x % WIDTH + 1]
end

---@param name string a function of `cl.array`
---@param check fun(volume: cl.Buffer)
local function with_volume(name, check)
  cl.action("array." .. name, function()
    check(cl.upload("int", VALUES, { shape = SHAPE }))
  end)
end

with_volume("count", function(volume)
  local function rises(x, y, z)
    return at(x + 1, y - 1, z) > at(x, y, z) and 1 or 0
  end
  for axis, shape in pairs { x = { 1, HEIGHT, DEPTH }, y = { WIDTH, 1, DEPTH } } do
    local expected = grid(shape, function(x, y, z)
      local total = 0
      for n = 0, (axis == "x" and WIDTH or HEIGHT) - 1 do
        total = total + (axis == "x" and rises(n, y, z) or rises(x, n, z))
      end
      return total
    end)
    local counts = array.count("b(at.x + 1, at.y - 1, at.z) > b", { b = volume }, { axis = axis, edge = "wrap" })
    same("the counts along " .. axis, counts, expected)
  end
end)

with_volume("percentile", function(volume)
  local sorted = { table.unpack(VALUES) }
  table.sort(sorted)
  same("the median", array.percentile(volume, 50), (sorted[#sorted // 2] + sorted[#sorted // 2 + 1]) / 2)
end)

with_volume("transpose", function(volume)
  local expected = grid({ HEIGHT, DEPTH, WIDTH }, function(y, z, x)
    return at(x, y, z)
  end)
  same("the result", array.transpose(volume, "yzx"), expected)
end)

with_volume("flip", function(volume)
  local expected = grid(SHAPE, function(x, y, z)
    return at(-1 - x, y, -1 - z)
  end)
  same("the result", array.flip(volume, "xz"), expected)
end)

with_volume("roll", function(volume)
  local expected = grid(SHAPE, function(x, y, z)
    return at(x - 3, y + 2, z)
  end)
  same("the result", array.roll(volume, { 3, -2 }), expected)
end)

for name, sign in pairs { forward = -1, inverse = 1 } do
  cl.action("fft." .. name, function()
    -- Three spikes, whose spectrum is three waves.
    local side, spikes = 60, { { 1, 0, 0.5 }, { 17, 44, -1 }, { 58, 7, 0.25 } }
    local signal, scale = cl.buffer("float2", { side, side }), name == "inverse" and side * side or 1
    for _, spike in ipairs(spikes) do
      signal:set(spike[1], spike[2], { spike[3] * scale, 0 })
    end
    local expected = grid(signal.shape, function(x, y)
      local re, im = 0, 0
      for _, spike in ipairs(spikes) do
        local angle = sign * 2 * math.pi * (x * spike[1] + y * spike[2]) / side
        re, im = re + spike[3] * math.cos(angle), im + spike[3] * math.sin(angle)
      end
      return { re, im }
    end)
    same("the result", fft[name](signal), expected, 1e-5)
  end)
end

cl.action("spatial.grid", function()
  local count = compare.LONG > 10000 and 700 or 100
  local coordinates = compare.integers(3 * count, -12, 12)
  local points = list(count, function(index)
    return { table.unpack(coordinates, 3 * index + 1, 3 * index + 3) }
  end)
  local expected = list(count, function(index)
    local p, total = points[index + 1], 0
    for j, q in ipairs(points) do
      total = total + ((p[1] - q[1]) ^ 2 + (p[2] - q[2]) ^ 2 + (p[3] - q[3]) ^ 2 <= 3.5 ^ 2 and j or 0)
    end
    return total
  end)
  local code = [[
    int around(global const clhost_grid *grid, float3 p) {
      int total = 0;
      CLHOST_NEAR(grid, p, j) total += j + 1;
      return total;
    }]]
  local uploaded = cl.upload("float3", points)
  local operands = { grid = spatial.grid(uploaded, 3.5), p = uploaded }
  same("the sums of neighbours", array.map("around(grid, p)", operands, { code = code, type = "int" }), expected)
end)

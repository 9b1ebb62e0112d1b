-- `cl.random` and `cl.noise`, against their definitions worked out in Lua.
local cl = require "cl"
local compare = require "compare"
local noise = require "cl.noise"
local random = require "cl.random"
local grid, list, same = compare.grid, compare.list, compare.same

local WORD, SEED, COUNT = 0xffffffff, 77, 1201

--- One word of the stream of Philox4x32-10.
---@param index integer
---@return integer
local function word(index)
  local a, b, c, d = index // 4, 0, 0, 0
  for turn = 0, 9 do
    local left, right = a * 0xD2511F53, c * 0xCD9E8D57
    a, c = (right >> 32 ~ b ~ SEED + turn * 0x9E3779B9) & WORD, (left >> 32 ~ d ~ turn * 0xBB67AE85) & WORD
    b, d = right & WORD, left & WORD
  end
  return (select(index % 4 + 1, a, b, c, d))
end

---@param index integer
---@return number
local function uniform(index)
  return (word(index) >> 8) / 2 ^ 24
end

cl.action("random.bits", function()
  same("the words", random.bits("uint", COUNT, { seed = SEED }), list(COUNT, word))
end)

cl.action("random.uniform", function()
  same("the numbers", random.uniform("float", COUNT, { seed = SEED }), list(COUNT, uniform))
end)

cl.action("random.normal", function()
  local expected = list(COUNT, function(index)
    local radius, angle = math.sqrt(-2 * math.log(1 - uniform(index & ~1))), 2 * math.pi * uniform(index | 1)
    return radius * (index % 2 == 0 and math.cos(angle) or math.sin(angle))
  end)
  same("the numbers", random.normal("float", COUNT, { seed = SEED }), expected, 1e-4)
end)

---@param x integer
---@return integer
local function mix(x)
  x = x & WORD
  x = (x ~ x >> 16) * 0x9e3779b1 & WORD
  x = (x ~ x >> 15) * 0x85ebca77 & WORD
  return x ~ x >> 14
end

--- A lattice point's own place in the unit square.
---@param x integer
---@param y integer
---@return number, number
local function place(x, y)
  local hash = mix(mix(mix(SEED + 0x632be5ab) + x) + y)
  return ((hash >> 16) + 0.5) / 65536, ((hash & 0xffff) + 0.5) / 65536
end

--- The height of the slope through a lattice point, `dx` and `dy` away from it.
---@param x integer
---@param y integer
---@param dx number
---@param dy number
---@return number
local function slope(x, y, dx, dy)
  local u, v = place(x, y)
  return ((u - 0.5) * dx + (v - 0.5) * dy) / math.sqrt((u - 0.5) ^ 2 + (v - 0.5) ^ 2)
end

---@param distance number
---@return number weight that falls smoothly from 1 to 0 at a distance of 1
local function fade(distance)
  local t = math.max(1 - math.abs(distance), 0)
  return t ^ 3 * (t * (t * 6 - 15) + 10)
end

--- `take` folds every lattice point near an element into its value. It also gets the element's distance from the point.
---@param name string a function of `cl.noise`
---@param start number
---@param take fun(value: number, x: integer, y: integer, dx: number, dy: number): number
local function lattice(name, start, take)
  cl.action("noise." .. name, function()
    local shape = { 32, 19 }
    local expected = grid(shape, function(column, row)
      local px, py, value = (column + 0.5) / 8, (row + 0.5) / 8, start
      for y = math.floor(py) - 2, math.floor(py) + 2 do
        for x = math.floor(px) - 2, math.floor(px) + 2 do
          value = take(value, x, y, px - x, py - y)
        end
      end
      return math.max(-1, math.min(value, 1))
    end)
    same("the field", noise[name](shape, { seed = SEED, frequency = 4 }), expected, 1e-4)
  end)
end

lattice("perlin", 0, function(sum, x, y, dx, dy)
  return sum + math.sqrt(2) * fade(dx) * fade(dy) * slope(x, y, dx, dy)
end)

lattice("simplex", 0, function(sum, x, y, dx, dy)
  local shift = y % 2
  dx = dx - shift / 2
  return sum + 10.8 * math.max(0.8 - dx ^ 2 - dy ^ 2, 0) ^ 4 * slope(2 * x + shift, 2 * y, dx, dy)
end)

lattice("worley", 1, function(nearest, x, y, dx, dy)
  local u, v = place(x, y)
  return math.min(nearest, math.sqrt((u - dx) ^ 2 + (v - dy) ^ 2))
end)

-- `cl.filter`, on a field that is wider than a group.
local cl = require "cl"
local compare = require "compare"
local filter = require "cl.filter"
local grid, same = compare.grid, compare.same

local WIDTH, HEIGHT = 301, 13
local SHAPE, LEVELS = { WIDTH, HEIGHT }, compare.integers(WIDTH * HEIGHT, 0, 64)

--- The field's value, which past an edge is that of the edge.
---@param x integer
---@param y integer
---@return number
local function at(x, y)
  return LEVELS[math.max(0, math.min(y, HEIGHT - 1)) * WIDTH + math.max(0, math.min(x, WIDTH - 1)) + 1] / 64
end

---@param name string a function of `cl.filter`
---@param argument any what it takes after the field
---@param tolerance number
---@param answer fun(x: integer, y: integer): any
local function over_the_field(name, argument, tolerance, answer)
  cl.action("filter." .. name, function()
    local result = filter[name](cl.upload("float", grid(SHAPE, at), { shape = SHAPE }), argument)
    same("the result", result, grid(name == "resize" and argument or SHAPE, answer), tolerance)
  end)
end

--- The mean around a point under `weight(dx, dy)`, which is zero from 5 away.
---@param cx number
---@param cy number
---@param weight fun(dx: number, dy: number): number
---@return number
local function mean(cx, cy, weight)
  local sum, total = 0, 0
  for y = math.floor(cy) - 5, math.floor(cy) + 5 do
    for x = math.floor(cx) - 5, math.floor(cx) + 5 do
      local share = weight(x - cx, y - cy)
      sum, total = sum + share * at(x, y), total + share
    end
  end
  return sum / total
end

over_the_field("blur", 1, 1e-4, function(x, y)
  return mean(x, y, function(dx, dy)
    return math.exp(-(dx * dx + dy * dy) / 2)
  end)
end)

over_the_field("resize", { 100, 20 }, 1e-4, function(x, y)
  return mean((x + 0.5) * WIDTH / 100 - 0.5, (y + 0.5) * HEIGHT / 20 - 0.5, function(dx, dy)
    return math.max(1 - math.abs(dx) * 100 / WIDTH, 0) * math.max(1 - math.abs(dy), 0)
  end)
end)

over_the_field("convolve", { { 1, 2, 0 }, { 0, 0, -3 } }, 0, function(x, y)
  return at(x + 1, y + 1) + 2 * at(x, y + 1) - 3 * at(x - 1, y)
end)

over_the_field("sobel", nil, 1e-6, function(x, y)
  local along_x, along_y = 0, 0
  for aside = -1, 1 do
    local share = aside == 0 and 1 / 4 or 1 / 8
    along_x = along_x + share * (at(x + 1, y + aside) - at(x - 1, y + aside))
    along_y = along_y + share * (at(x + aside, y + 1) - at(x + aside, y - 1))
  end
  return { along_x, along_y }
end)

over_the_field("normal_map", { strength = 2 }, 0.51, function(x, y)
  local dx, dy = at(x + 1, y) - at(x - 1, y), at(x, y + 1) - at(x, y - 1)
  local scale = 127.5 / math.sqrt(dx * dx + dy * dy + 1)
  return { 127.5 - dx * scale, 127.5 + dy * scale, 127.5 + scale, 255 }
end)

over_the_field("colormap", { colors = { { 1, 0, 0 }, { 0, 0.4, 1 } } }, 0.51, function(x, y)
  return { 255 * (1 - at(x, y)), 102 * at(x, y), 255 * at(x, y), 255 }
end)

cl.action("filter.distance_field", function()
  local points = {}
  local mask = grid(SHAPE, function(x, y)
    points[#points + 1] = at(x, y) == 1 and { x, y } or nil
    return at(x, y) // 1
  end)
  local expected = grid(SHAPE, function(x, y)
    local nearest = math.huge
    for _, point in ipairs(points) do
      nearest = math.min(nearest, (x - point[1]) ^ 2 + (y - point[2]) ^ 2)
    end
    return math.sqrt(nearest)
  end)
  same("the distances", filter.distance_field(cl.upload("float", mask, { shape = SHAPE })), expected, 1e-4)
end)

cl.action("filter.dilate", function()
  -- The two elements inside are an odd number of steps apart in one row, so no other is equally near both.
  local mask = grid(SHAPE, function(x, y)
    return y == 5 and (x == 20 or x == 171) and 1 or 0
  end)
  local indices = cl.upload("int", compare.list(WIDTH * HEIGHT, math.abs), { shape = SHAPE })
  local expected = grid(SHAPE, function(x)
    return 5 * WIDTH + (x <= 95 and 20 or 171)
  end)
  same("the result", filter.dilate(indices, cl.upload("uchar", mask, { shape = SHAPE })), expected)
end)

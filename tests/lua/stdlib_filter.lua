local check = require "check"
local cl = require "cl"
local filter = require "cl.filter"
local support = require "support.stdlib"
local case, equal, raises, list, near = check.case, check.equal, check.raises, check.list, support.near

local SHAPES = { { 1 }, { 13 }, { 1, 1 }, { 17, 11 }, { 5, 4, 3 } }

local function extents(shape)
  return shape[1], shape[2] or 1, shape[3] or 1
end

-- `{f(x, y, z), ...}` over a shape.
local function grid(shape, f)
  local w, h, d = extents(shape)
  return list(w * h * d, function(i)
    return f(i % w, i // w % h, i // (w * h))
  end)
end

-- Calls `body(buffer, at, edge)` for each shape and edge; `at(x, y, z)` reads the buffer, past its edges too.
local function each_field(shapes, value, body)
  for _, shape in ipairs(shapes) do
    for _, edge in ipairs { "clamp", "wrap" } do
      local values, w, h, d = grid(shape, value), extents(shape)
      local function inside(at, extent)
        return edge == "wrap" and at % extent or math.max(0, math.min(at, extent - 1))
      end
      body(cl.upload("float", values, { shape = shape }), function(x, y, z)
        return values[(inside(z, d) * h + inside(y, h)) * w + inside(x, w) + 1]
      end, edge)
    end
  end
end

local function any()
  return math.random(0, 64) / 64
end

-- The mean around a point under `weight(axis, distance)`, which is zero beyond `reach`.
local function mean(at, centre, axes, reach, weight)
  local sum, total = 0, 0
  local function span(axis)
    local middle = math.floor(centre[axis])
    return axis <= axes and middle - reach or 0, axis <= axes and middle + reach or 0
  end
  local x0, x1 = span(1)
  local y0, y1 = span(2)
  local z0, z1 = span(3)
  for z = z0, z1 do
    for y = y0, y1 do
      for x = x0, x1 do
        local w = weight(1, x - centre[1]) * weight(2, y - centre[2]) * weight(3, z - centre[3])
        sum, total = sum + w * at(x, y, z), total + w
      end
    end
  end
  return sum / total
end

support.case("blur is a Gaussian mean", function()
  each_field({ { 70 }, { 45, 14 }, { 3, 40 }, table.unpack(SHAPES) }, any, function(buffer, at, edge)
    local expected = grid(buffer.shape, function(...)
      return mean(at, { ... }, #buffer.shape, 7, function(_, distance)
        return math.exp(-0.5 * (distance / 1.2) ^ 2)
      end)
    end)
    near(filter.blur(buffer, 1.2, { edge = edge }):read(), expected, 1e-5, edge)
    equal(filter.blur(buffer, 0):read(), buffer:read())
  end)
end)

case("resize is a mean under a tent", function()
  each_field(SHAPES, any, function(buffer, at, edge)
    local shape, ratio = { table.unpack({ 7, 15, 2 }, 1, #buffer.shape) }, { 1, 1, 1 }
    for axis, extent in ipairs(shape) do
      ratio[axis] = buffer.shape[axis] / extent
    end
    local expected = grid(shape, function(x, y, z)
      local centre = { (x + 0.5) * ratio[1] - 0.5, (y + 0.5) * ratio[2] - 0.5, (z + 0.5) * ratio[3] - 0.5 }
      return mean(at, centre, #shape, 4, function(axis, distance)
        return math.max(1 - math.abs(distance) / math.max(ratio[axis], 1), 0)
      end)
    end)
    near(filter.resize(buffer, shape, { edge = edge }):read(), expected, 1e-5, edge)
    equal(filter.resize(buffer, buffer.shape):read(), buffer:read())
  end)
end)

case("convolve flips its weights", function()
  each_field({ { 1, 1 }, { 17, 11 }, { 5, 4, 3 } }, any, function(buffer, at, edge)
    local expected = grid(buffer.shape, function(x, y, z)
      return at(x + 1, y + 1, z) + 2 * at(x, y + 1, z) - 3 * at(x - 1, y, z)
    end)
    equal(filter.convolve(buffer, { { 1, 2, 0 }, { 0, 0, -3 } }, { edge = edge }):read(), expected)
  end)
  local impulse = cl.upload("float", { 0, 0, 1, 0, 0 })
  equal(filter.convolve(impulse, cl.upload("float", { 1, 2, 3 })):read(), { 0, 1, 2, 3, 0 })
end)

case("integer pixels round once, and saturate", function()
  local pixels = cl.upload("uchar4", { { 0, 10, 200, 255 }, { 255, 13, 200, 255 } }, { shape = { 2, 1 } })
  equal(filter.resize(pixels, { 4, 1 }):get(1, 0), { 64, 11, 200, 255 })
  equal(filter.convolve(pixels, { 2 }):get(0, 0), { 0, 20, 255, 255 })
  equal(filter.blur(pixels, 9, { edge = "wrap" }):get(0, 0)[3], 200)
  equal(#filter.blur(cl.buffer("float", { 0, 3 }), 1), 0)
end)

case("sobel and normal_map follow the slope", function()
  each_field({ { 1, 1 }, { 17, 11 } }, any, function(buffer, at, edge)
    local function rise(x, y, aside)
      return at(x + 1, y + aside, 0) - at(x - 1, y + aside, 0), at(x + aside, y + 1, 0) - at(x + aside, y - 1, 0)
    end
    local slopes = grid(buffer.shape, function(x, y)
      local a, b, c = { rise(x, y, -1) }, { rise(x, y, 0) }, { rise(x, y, 1) }
      return { (a[1] + 2 * b[1] + c[1]) / 8, (a[2] + 2 * b[2] + c[2]) / 8 }
    end)
    equal(filter.sobel(buffer, { edge = edge }):read(), slopes)
    local normals = grid(buffer.shape, function(x, y)
      local dx, dy = rise(x, y, 0)
      local scale = 127.5 / math.sqrt(4 * dx * dx + 4 * dy * dy + 1)
      return { 127.5 - 2 * dx * scale, 127.5 + 2 * dy * scale, 127.5 + scale, 255 }
    end)
    near(filter.normal_map(buffer, { strength = 4, edge = edge }):read(), normals, 0.501)
  end)
  local downhill = cl.upload("float", { 2, 1, 0 }, { shape = { 1, 3 } })
  equal(filter.normal_map(downhill, { flip_green = true }):get(0, 1)[2], 218)
end)

-- Types that a float cannot hold, each with a level at which it would lose all of a small variation. Without doubles,
-- blur, convolve and resize keep only about 40 bits.
local LEVELS = { { "int", -2000000000 }, { "uint", 4000000000 }, { "long", -(1 << (support.doubles and 62 or 36)) } }
if support.doubles then
  table.move({ { "ulong", -1000 }, { "double", 1e9 } }, 1, 2, #LEVELS + 1, LEVELS)
end

local function shifted(values, level)
  return list(#values, function(i)
    return values[i + 1] + level
  end)
end

case("blur, resize and convolve keep the low bits of large values", function()
  -- Adding a level to the input must add it to the result. The cases above check the results for small floats.
  local shape = { 9, 4 }
  local small = grid(shape, function()
    return math.random(0, 200)
  end)
  for _, trial in ipairs(LEVELS) do
    local name, level = table.unpack(trial)
    for _, call in ipairs {
      { filter.blur, 0.8 },
      { filter.resize, { 4, 7 } },
      { filter.convolve, { { 0.25, -0.5 }, { 0.125, 1.125 } } },
    } do
      local expected = call[1](cl.upload("float", small, { shape = shape }), call[2]):read()
      local result = call[1](cl.upload(name, shifted(small, level), { shape = shape }), call[2])
      equal(result.type, name)
      near(shifted(result:read(), -level), expected, name == "double" and 1e-3 or 0.501, name)
    end
  end
end)

case("large integers round to even, saturate, and take weights as they are", function()
  local name, most = "int2", 0x7fffffff
  if support.doubles then
    name, most = "long2", math.maxinteger
  end
  local least = -most - 1
  local ends = cl.upload(name, { { least, most }, { least + 3, most - 4 }, { 5, -1 } })
  equal(filter.convolve(ends, { 1 }):read(), ends:read())
  equal(filter.convolve(ends, { -2 }):read(), { { most, least }, { most, least }, { -10, 2 } })
  equal(filter.convolve(ends, { 0.5 }):get(2), { 2, 0 })
  local counts = cl.upload("uint", { 4294967295, 1, 3 })
  equal(filter.convolve(counts, cl.upload("int", { 16777217 })):read(), { 4294967295, 16777217, 50331651 })
  equal(filter.convolve(counts, { 1 / 3 }):read(), { 1431655765, 0, 1 })
  equal(filter.convolve(cl.upload("ulong", { -3, 7 }), cl.upload("float", { 1, -1 })):read(), { 0, 0 })
end)

case("slopes and colours come from the differences of large values", function()
  local ramp = grid({ 3, 3 }, function(x, y)
    return x + 2 * y
  end)
  local normal = { 127.5 - 127.5 / 6 ^ 0.5, 127.5 + 255 / 6 ^ 0.5, 127.5 + 127.5 / 6 ^ 0.5, 255 }
  for _, trial in ipairs { { "long", 1 << 62 }, table.unpack(LEVELS) } do
    local name, level = table.unpack(trial)
    local heights = cl.upload(name, shifted(ramp, level), { shape = { 3, 3 } })
    equal(filter.sobel(heights):get(1, 1), { 1, 2 }, name)
    near(filter.normal_map(heights):get(1, 1), normal, 0.501, name)
    if name ~= "ulong" then
      equal(filter.colormap(heights, { range = { level + 1, level + 6 } }):get(1, 1), { 102, 102, 102, 255 }, name)
    end
  end
  local cliff = cl.upload("long", { math.mininteger, 0, math.maxinteger }, { shape = { 3, 1 } })
  equal(filter.sobel(cliff):get(1, 0), { 2.0 ^ 63, 0 })
  equal(filter.colormap(cliff, { range = { math.mininteger, math.maxinteger } }):get(2, 0), { 255, 255, 255, 255 })
  local range = { 1e9 + 24, 1e9 + 224 }
  equal(filter.colormap(cl.upload("float", { 1e9 + 64 }), { range = range }):get(0), { 51, 51, 51, 255 })
end)

case("long sums do not drift", function()
  local n = support.simulated and 3000 or 30000000
  local tenths <close> = cl.buffer("float", n)
  tenths:fill(0.1)
  local tenth = tenths:get(0)
  near(filter.resize(tenths, 1):get(0), tenth, 1e-8, "resize")
  local few, taps = tenths:slice(0, 2), support.simulated and 3000 or 20000
  near(filter.blur(few, support.simulated and 500 or 4096):get(0), tenth, 1e-8, "blur")
  near(filter.convolve(few, tenths:slice(0, taps)):get(0) / taps, tenth * tenth, 2e-9, "convolve")
  tenths:set(n // 2, math.huge)
  equal(filter.resize(tenths, 1):get(0), math.huge)
end)

case("resize is the same mean under a wide tent", function()
  each_field({ { 1300, 2 } }, any, function(buffer, at, edge)
    local expected = grid({ 2, 2 }, function(x, y)
      local function in_row(column)
        return at(column, y, 0)
      end
      return mean(in_row, { (x + 0.5) * 650 - 0.5, 0, 0 }, 1, 651, function(_, distance)
        return math.max(1 - math.abs(distance) / 650, 0)
      end)
    end)
    near(filter.resize(buffer, { 2, 2 }, { edge = edge }):read(), expected, 1e-7, edge)
  end)
end)

support.case("distance_field is exact", function()
  for _, odds in ipairs { 2, 9, 60 } do
    local function sparse()
      return math.random(odds) == 1 and 1 or 0
    end
    each_field(SHAPES, sparse, function(mask, at, edge)
      local function squared(a, b, extent)
        return math.min(math.abs(a - b), edge == "wrap" and extent - math.abs(a - b) or extent) ^ 2
      end
      local w, h, d = extents(mask.shape)
      local expected = grid(mask.shape, function(x, y, z)
        return math.sqrt(math.min(table.unpack(grid(mask.shape, function(u, v, t)
          return at(u, v, t) == 0 and math.huge or squared(x, u, w) + squared(y, v, h) + squared(z, t, d)
        end))))
      end)
      near(filter.distance_field(mask, { edge = edge }):read(), expected, 1e-5, edge)
    end)
  end
end)

support.case("distance_field is exact across words of bits and bands of a column", function()
  local shapes = support.simulated and { { 35, 19 } } or { { 70, 41 }, { 3, 530 }, { 33, 9, 17 } }
  for _, shape in ipairs(shapes) do
    for _, count in ipairs(support.simulated and { 6 } or { 1, 6, 40 }) do
      local w, h, d = extents(shape)
      local mask, points = cl.buffer("float", shape), {}
      for k = 1, count do
        points[k] = { math.random(w) - 1, math.random(h) - 1, math.random(d) - 1 }
        mask:set((points[k][3] * h + points[k][2]) * w + points[k][1], 1)
      end
      for _, edge in ipairs { "clamp", "wrap" } do
        local function squared(gap, extent)
          return math.min(math.abs(gap), edge == "wrap" and extent - math.abs(gap) or extent) ^ 2
        end
        local expected = grid(shape, function(x, y, z)
          local nearest = math.huge
          for _, at in ipairs(points) do
            nearest = math.min(nearest, squared(x - at[1], w) + squared(y - at[2], h) + squared(z - at[3], d))
          end
          return math.sqrt(nearest)
        end)
        near(filter.distance_field(mask, { edge = edge }):read(), expected, 1e-4, edge)
      end
    end
  end
end)

case("colormap blends between stops", function()
  local values = cl.upload("float", { -5, 2.5, 10, 99, 0 / 0 })
  local colors = filter.colormap(values, { colors = { { 1, 0, 0 }, { 0, 0.4, 1, 0 } }, range = { 0, 10 } })
  local first, last = { 255, 0, 0, 255 }, { 0, 102, 255, 0 }
  near(colors:read(), { first, { 191, 25.5, 64, 191 }, last, last, first }, 0.5)
  equal(filter.colormap(cl.upload("float", { 0.2 })):get(0), { 51, 51, 51, 255 })
  equal(filter.colormap(cl.upload("float", { 0.5 }), { colors = "signed" }):get(0), { 255, 255, 255, 255 })
end)

case("mistakes raise", function()
  local field = cl.buffer("float", { 4, 4 })
  for text, call in pairs {
    ["did you mean 'wrap'?"] = { filter.blur, field, 1, { edge = "warp" } },
    ["at least 0"] = { filter.blur, field, -1 },
    ["cannot write into"] = { filter.blur, field, 1, { into = field } },
    ["cannot make 8"] = { filter.resize, field, 8 },
    ["one length"] = { filter.convolve, field, { { 1, 2 }, { 3 } } },
    ["two-dimensional"] = { filter.sobel, cl.buffer("float", 4) },
    ["did you mean 'gray'?"] = { filter.colormap, field, { colors = "grey" } },
  } do
    raises(function()
      call[1](table.unpack(call, 2))
    end, text)
  end
end)

check.done()

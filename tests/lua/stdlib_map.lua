local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local support = require "support.stdlib"
local equal, raises, list = check.equal, check.raises, check.list

support.case("map fuses buffers, constants and the index", function()
  for _, n in ipairs(support.sizes) do
    local x, y = support.values("float", n), support.values("float", n)
    local xs = cl.upload("float", x)
    local expected = list(n, function(i)
      return x[i + 1] * 3 + y[i + 1] * 0.5 + i
    end)
    local operands = { x = xs, y = cl.upload("float", y), a = 3, b = 0.5 }
    equal(array.map("x * a + y * b + i", operands):read(), expected)
    equal(xs:read(), x)
    assert(array.map("x * a + y * b + i", operands, { into = xs }) == xs)
    equal(xs:read(), expected)
  end
end)

support.case("map and range take every scalar type", function(own)
  for _, name in ipairs(support.types(own, "uchar", "half")) do
    local numbers = array.range(101, { type = name })
    equal(numbers.type, name)
    equal(numbers:read(), list(101, math.abs), name)
  end
  equal(array.range(3).type, "int")
  equal(#array.range(0), 0)
  raises(function()
    array.range(257, { type = "uchar" })
  end, "256", "257")
end)

check.case("map picks a type that holds its operands, and keeps their shape", function()
  local bytes = cl.upload("uchar", { 1, 2, 3, 4 }, { shape = { 2, 2 } })
  local halved = array.map("x * a", { x = bytes, a = 0.5 })
  equal({ halved.type, halved.shape, halved:read() }, { "float", { 2, 2 }, { 0.5, 1, 1.5, 2 } })
  equal(array.map("x * 100", { x = bytes }, { type = "int" }):read(), { 100, 200, 300, 400 })
  local points = cl.upload("half3", { { 1, 2, 3 }, { 4, 5, 6 } })
  equal(array.map("p * 0.5f + v", { p = points, v = { 1, 0, 0 } }):read(), { { 1.5, 1, 1.5 }, { 3, 2.5, 3 } })
end)

check.case("map warns of a whole number that a float rounds, and operand_types keeps it", function()
  local x = cl.upload("int2", { { 0, 1 } })
  local function add(v, options)
    return array.map("x + convert_int2(v)", { x = x, v = v }, options):get(0)
  end
  for _, large in ipairs { 16777217, 16777217.0 } do
    local rounded = support.warns(function()
      return add { large, 3 }
    end, "'v' as a float2", "16777217 becomes 16777216", 'operand_types = { v = "int2" }')
    equal(rounded, { 16777216, 4 })
    equal(support.quiet(add, { large, 3 }, { operand_types = { v = "int2" } }), { 16777217, 4 })
  end
  equal(support.quiet(add, { 16777217, 3 }, { operand_types = { v = "float2" } }), { 16777216, 4 })
  equal(support.quiet(add, { 16777218, 0.1 }), { 16777218, 1 })

  local longs = cl.upload("long", { 1 })
  support.warns(function()
    array.map("x + a", { x = longs, a = -1e12 }, { type = "long" })
  end, 'operand_types = { a = "long" }')
  equal(array.map("x + a", { x = longs, a = -1e12 }, { operand_types = { a = "long" } }):read(), { -999999999999 })
  equal(support.quiet(array.map, "x * a * b", { x = longs, a = 1e12, b = 6.02214076e23 }).type, "float")
  equal(array.map("x * a", { x = longs, a = 2 }, { operand_types = { a = "float" } }).type, "float")
  if support.doubles then
    local doubles = cl.upload("double", { 0 })
    equal(support.quiet(array.map, "x + v.x", { x = doubles, v = { 16777217, 3 } }):read(), { 16777217 })
    support.warns(function()
      array.map("x + v.y", { x = doubles, v = { 0, (1 << 53) + 1 } })
    end, "as a double2", '"long2"')
  end
end)

check.case("range warns when its type cannot hold the count", function()
  equal(support.quiet(array.range, 2049, { type = "half" }):get(2048), 2048)
  support.warns(function()
    array.range(2050, { type = "half" })
  end, "past 2048", "2049")
end)

check.case("map reads and copies structs", function()
  local data = support.particles(5)
  local particles = cl.upload(support.particle(), data)
  equal(array.map("p.at.z + p.pair[1] * 10", { p = particles }, { type = "int" }):read(), { 0, 9, 18, 27, 36 })
  equal(array.map("i == 1 ? p : q", { p = particles, q = cl.buffer(particles.type, 5) }):get(1), data[2])
end)

check.case("packed and nested structs keep their layout", function()
  check.needs(check.device.platform ~= "rusticl", "correct copies of packed structs")
  local program = cl.source [[
    typedef struct __attribute__((packed)) { char a; int b; } Packed;
    typedef struct { char first; struct { short pair[2], last; } inner; long big; } Nested;
    kernel void k(global Packed *p, global Nested *n) {}
  ]]
  local p = cl.upload(cl.type(program, "Packed"), { { a = 1, b = 20 }, { a = 2, b = 40 } })
  local n = cl.upload(cl.type(program, "Nested"), { { inner = { last = 300 } }, { big = 4000 } })
  equal(array.map("p.a + p.b + n.inner.last + n.big", { p = p, n = n }, { type = "int" }):read(), { 321, 4042 })
end)

check.case("an error in an expression points at the script's line", function()
  local x = cl.buffer("float", 4)
  local line = debug.getinfo(1, "l").currentline
  local problem = raises(function()
    array.map("x + missing", { x = x })
  end, "missing")
  assert(problem.where:find("stdlib_map.lua:" .. line + 2, 1, true), problem.where)
end)

check.case("mistakes raise in the script's terms", function()
  local x = cl.buffer("float", 4)
  local function refuses(text, f, ...)
    local arguments = table.pack(...)
    local problem = raises(function()
      f(table.unpack(arguments, 1, arguments.n))
    end, text)
    equal(problem.code, -30)
    assert(problem.where:find "stdlib_map.lua", problem.where)
  end
  refuses("did you mean 'type'?", array.map, "x", { x = x }, { tpye = "int" })
  refuses("'y' has 5 elements", array.map, "x + y", { x = x, y = cl.buffer("float", 5) })
  refuses("'i' is the index", array.map, "i", { i = x })
  refuses("as 'a'", array.map, "x * a", { x = x, a = "2" })
  refuses("no number or list called 'x'", array.map, "x", { x = x }, { operand_types = { x = "int" } })
  refuses("other than half", array.map, "x * a", { x = x, a = 2 }, { operand_types = { a = "half" } })
  refuses("4 elements of float", array.map, "x", { x = x }, { into = cl.buffer("float", 3) })
  refuses("takes a buffer", array.sum, { 1, 2 })
  refuses("integers", array.gather, x, x)
  refuses("cannot write into", array.gather, x, cl.buffer("int", 4), { into = x })
  refuses("neutral", array.scan, x, { op = "a * b" })
  refuses("scalars", array.sort, cl.buffer("float2", 4))
  refuses("a value for each", array.sort, x, { values = cl.buffer("int", 3) })
  refuses("from 1 to 32", array.sort, cl.buffer("int", 3), { bits = 33 })
  refuses("less than high", array.histogram, x, 4, 1, 1)
  refuses("empty", array.min, cl.buffer("int", 0))
end)

check.case("every function warns of an argument too many, and still works", function()
  local grid, indices = cl.upload("float", { 3, 1, 4, 2 }, { shape = { 2, 2 } }), cl.upload("int", { 1, 0, 3, 2 })
  -- All the arguments that each function takes. Those not listed take a buffer and options.
  local calls = {
    [{ "map" }] = { "x", { x = grid }, {} },
    [{ "range" }] = { 4, {} },
    [{ "sum", "mean", "min", "max", "argmin", "argmax", "count" }] = { grid },
    [{ "percentile" }] = { grid, 50 },
    [{ "flip", "transpose" }] = { grid, "yx", {} },
    [{ "roll" }] = { grid, 1, {} },
    [{ "dilate" }] = { grid, cl.upload("uchar", { 0, 1, 0, 0 }, { shape = { 2, 2 } }), {} },
    [{ "dot" }] = { grid, grid },
    [{ "reduce" }] = { grid, "a + b", 0 },
    [{ "compact" }] = { grid, "x > 1", {} },
    [{ "gather", "scatter" }] = { grid, indices, {} },
    [{ "histogram" }] = { grid, 2, 0, 4, {} },
    [{ "bits" }] = { "int", 4, {} },
    [{ "uniform", "normal" }] = { "float", 4, {} },
    [{ "perlin", "simplex", "worley" }] = { { 2, 2 }, {} },
    [{ "blur" }] = { grid, 1, {} },
    [{ "convolve", "resize" }] = { grid, { 2, 1 }, {} },
  }
  local arguments_of = {}
  for names, arguments in pairs(calls) do
    for _, name in ipairs(names) do
      arguments_of[name] = arguments
    end
  end
  local function contents(result)
    return type(result) == "userdata" and result:read() or result
  end
  for _, module in ipairs { "array", "fft", "filter", "noise", "random" } do
    for name, f in pairs(require("cl." .. module)) do
      local arguments = { table.unpack(arguments_of[name] or { grid, {} }) }
      local taken = #arguments
      local expected = contents(support.quiet(f, table.unpack(arguments, 1, taken + 2)))
      arguments[taken + 1] = "extra"
      local result = support.warns(function()
        return f(table.unpack(arguments))
      end, ("%s.%s ignores argument %d ('extra')"):format(module, name, taken + 1))
      equal(contents(result), expected, name)
    end
  end
end)

check.case("a warning of an argument too many says what to do, and does not go on for ever", function()
  local x = cl.upload("float", { -3, -1 })
  support.warns(function()
    array.max(x, 0)
  end, "argument 2 (0)", 'array.map("a > b ? a : b"')
  equal(array.map("a > b ? a : b", { a = x, b = -2 }):read(), { -2, -1 })
  support.warns(function()
    array.min(x, x)
  end, tostring(x), 'array.map("a < b ? a : b"')
  support.warns(function()
    array.scan(x, nil, nil, false)
  end, "argument 4 (false)", "options go by name in one table, as argument 2")

  local messages = support.warnings(function()
    for frame = 1, 40 do
      array.range(0, nil, nil, frame)
    end
  end)
  assert(messages[1] ~= messages[2])
  equal(messages[39], messages[40])
end)

support.case("compact keeps order", function()
  for _, n in ipairs(support.sizes) do
    local values, expected = support.values("int", n), {}
    for i, value in ipairs(values) do
      expected[#expected + 1] = (value > 0 and i % 3 ~= 1) and value or nil
    end
    local buffer = cl.upload("int", values)
    equal(array.compact(buffer, "x > 0 && i % 3"):read(), expected)
    equal(array.compact(buffer, "x > 0 && i % 3", { into = cl.buffer("int", n) }):read(), expected)
  end
  local data = support.particles(300)
  equal(array.compact(cl.upload(support.particle(), data), "x.tag == 7"):read(), { data[8], data[108], data[208] })
end)

check.case("gather and scatter move any element, and stay inside their buffers", function()
  local data = support.particles(3)
  local particles, indices = cl.upload(support.particle(), data), cl.upload("int", { 2, 0, 1 })
  equal(array.gather(particles, indices):read(), { data[3], data[1], data[2] })
  equal(array.scatter(particles, indices):read(), { data[2], data[3], data[1] })
  local bytes, wild = cl.upload("uchar", { 5, 6, 7 }), cl.upload("long", { -1, 1, 1 << 40 })
  equal(array.gather(bytes, wild):read(), { 0, 6, 0 })
  equal(array.scatter(bytes, wild, { into = cl.upload("uchar", { 9, 9 }) }):read(), { 9, 6 })
  equal(array.gather(cl.buffer("uchar", 0), wild):read(), { 0, 0, 0 })
end)

support.case("histogram bins exactly, edges included", function()
  for _, trial in ipairs { { "float", 12, -3, 3 }, { "short", 7, -20000, 30001 }, { "ushort", 5000, 0, 65535 } } do
    local name, bins, low, high = table.unpack(trial)
    for _, n in ipairs(support.sizes) do
      local values, expected = support.values(name, n), cl.buffer("uint", bins):read()
      for _, x in ipairs(values) do
        if x >= low and x <= high then
          local bin = math.min((x - low) * bins // (high - low) + 1, bins)
          expected[bin] = expected[bin] + 1
        end
      end
      equal(array.histogram(cl.upload(name, values), bins, low, high):read(), expected, name)
    end
  end
  equal(array.histogram(cl.upload("float", { 0 / 0, math.huge, 1 }), 2, 0, 1):read(), { 0, 1 })
end)

support.case("histogram bins integers exactly between any bounds", function()
  local function counts(name, values, ...)
    return array.histogram(cl.upload(name, values), ...):read()
  end
  equal(counts("long", { (1 << 61) - 1, 1 << 61 }, 2, 0, 1 << 62), { 1, 1 })

  -- The values are the first and last of each bin, and one beyond each bound. Lua's integers wrap as ulongs do.
  for _, trial in ipairs {
    { "long", 7, math.mininteger + 1, math.maxinteger - 1 },
    { "long", 300, -(1 << 62) - 12345, 1 << 40 },
    { "ulong", 11, 5, -2 },
    { "ulong", 3, -1000, -2 },
  } do
    local name, bins, low, high = table.unpack(trial)
    local width = ((high - low >> 1) // bins) << 1
    local spare, values = high - low - width * bins, { low - 1, low, high, high + 1 }
    for bin = 1, bins - 1 do
      local edge = low + bin * width + (bin * spare + bins - 1) // bins
      table.move({ edge - 1, edge }, 1, 2, #values + 1, values)
    end
    local twos = list(bins, function()
      return 2
    end)
    equal(counts(name, values, bins, low, high), twos, name .. bins)
  end

  -- Bounds that are fractions, or beyond the type.
  equal(counts("ulong", { 0, math.maxinteger, math.mininteger, -1 }, 2, 0, 2.0 ^ 64), { 2, 2 })
  equal(counts("ulong", { 0, 4, 5, -1 }, 2, -5, 15), { 2, 1 })
  equal(counts("long", { 0, 1, 1 << 61, (1 << 61) + 1 }, 2, 0.5, 1 << 62), { 2, 1 })
  equal(counts("int", { 16777216, 16777217, 16777218, 16777219 }, 2, 16777216.5, 16777218.5), { 1, 1 })
  equal(counts("int", { -1, 0, 1 }, 2, -1e300, 1e300), { 1, 2 })
  equal(counts("int", { -1, 0, 1 }, 4, -1e-300, 1e-300), { 0, 0, 1, 0 })
  equal(counts("int", { 0, 1, 2147483647 }, 2, 0.25, 0.75), { 0, 0 })
  equal(counts("int", { 0, 1, 2147483647 }, 2, 3e9 + 0.5, 4e9), { 0, 0 })
end)

check.case("a map that differs in any way from the last with its expression is not taken for it", function()
  local x = cl.upload("int", { 1, 2, 3 })
  local function again(operands, options)
    equal(array.map("x * a", { x = x, a = 2 }):read(), { 2, 4, 6 })
    local result = array.map("x * a", operands, options)
    return { result.type, result.shape, result:read() }
  end
  equal(again { x = cl.upload("int", { 4, 5 }, { shape = { 1, 2 } }), a = -3 }, { "int", { 1, 2 }, { -12, -15 } })
  equal(again { x = x, a = 0.5 }, { "float", { 3 }, { 0.5, 1, 1.5 } })
  equal(again { x = x, a = x }, { "int", { 3 }, { 1, 4, 9 } })
  equal(again { x = x, a = 2, unused = cl.buffer("float", 3) }, { "float", { 3 }, { 2, 4, 6 } })
  equal(again({ x = x, a = 1 << 32 }, { type = "long" }), { "long", { 3 }, { 1 << 32, 2 << 32, 3 << 32 } })
  equal(again({ x = x, a = 2 }, { into = cl.buffer("short", 3) }), { "short", { 3 }, { 2, 4, 6 } })
  equal(again({ x = x, a = 2 }, { operand_types = { a = "float" } }), { "float", { 3 }, { 2, 4, 6 } })

  local function twice(operands, options, changed)
    array.map("x + y", operands, options)
    return array.map("x + y", changed or operands, options)
  end
  raises(function()
    twice({ x = x, y = x }, nil, { x = x, y = cl.buffer("int", 2) })
  end, "buffers of one length")
  raises(function()
    twice({ x = x, y = x }, { into = x:clone() }, { x = x:slice(0, 2), y = x:slice(0, 2) })
  end, "needs 2 elements")
  raises(function()
    twice({ x = x, y = x }, nil, { x = x, y = cl.marker() })
  end, "takes a buffer, number, boolean or vector as 'y'")
  support.warns(function()
    twice({ x = x, y = 1.0 }, nil, { x = x, y = 16777217.0 })
  end, "rounds it")
end)

check.case("histogram of floats takes the widest bounds, and warns of those that it must move", function()
  local wide = cl.upload("float", { -2.5e38, -1e38, 1e38, 1.2e38, 2.5e38, math.huge })
  equal(array.histogram(wide, 4, -3e38, 3e38):read(), { 1, 1, 2, 1 })
  equal(array.histogram(wide, 5, 0, 1e39):read(), { 2, 1, 0, 0, 0 })
  support.quiet(array.histogram, wide, 256, 0.1, 0.2)
  support.warns(function()
    array.histogram(wide, 10, 1e9 + 10, 1e9 + 100)
  end, "1000000010 to 1000000100 becomes 1000000000 to 1000000128")
end)

check.done()

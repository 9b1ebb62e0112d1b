-- Names, types and warnings in expressions. tests/python/array_calls.py checks their values over many shapes.
local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local support = require "support.stdlib"
local equal, raises, quiet, warns = check.equal, check.raises, support.quiet, support.warns

local function floats(values, shape)
  return cl.upload("float", values, { shape = shape })
end

local function described(buffer)
  return { buffer.type, buffer.shape, buffer:read() }
end

check.case("an operand wins over any name that an expression has of its own", function()
  local row, others = floats { 1, 2, 4 }, { at = 10, size = 100, uv = 1000, sample = 10000 }
  others.min, others.distance = row, row
  local text = "at + size + uv + sample + min + min(i + 1) * distance(2, 0) + distance(0)"
  equal(quiet(array.map, text, others):read(), { 11120, 11129, 11131 })
end)

check.case("code has functions and macros of any name, and the noise and random headers", function()
  local code = [[
    #define ITEMS(dx) h(at.x + dx, at.y)
    float map(float x) { return 2 * x; }
    float inside(int2 p) { return clhost_perlin2(convert_float2(p), 1, 0) + (clhost_random_uniform(1, 2).x < 1); }
  ]]
  -- Perlin noise is zero at whole coordinates.
  local result = array.map("map(ITEMS(1) - ITEMS(-1)) + inside(at.xy)", { h = floats({ 1, 2, 4, 8 }, { 4, 1 }) }, {
    code = code,
  })
  equal(described(result), { "float", { 4, 1 }, { 3, 7, 13, 9 } })
end)

check.case("the shape comes from the option, the paired operands, into, or else what is indexed", function()
  local text, small = "b(at.x, at.y) + size.x", floats({ 1, 2, 3, 4 }, { 2, 2 })
  local function shaped(operands, options)
    local result = quiet(array.map, text, operands, options)
    return { result.shape, result:read() }
  end
  equal(shaped { b = small }, { { 2, 2 }, { 3, 4, 5, 6 } })
  equal(shaped({ b = small }, { shape = { 2, 3 } }), { { 2, 3 }, { 3, 4, 5, 6, 5, 6 } })
  equal(shaped({ b = small }, { into = cl.buffer("float", { 2, 1 }) }), { { 2, 1 }, { 3, 4 } })
  equal(shaped { b = small, like = cl.buffer("float", 3) }, { { 3 }, { 4, 5, 5 } })
  local column = { into = cl.buffer("float", { 1, 3 }) }
  equal(shaped({ b = small, like = cl.buffer("float", 3) }, column), { { 1, 3 }, { 2, 4, 4 } })
  warns(function()
    array.map(text, { b = small, like = cl.buffer("float", { 3, 1 }) }, column)
  end, "3 x 1 into 1 x 3", "into:as(type, shape)")
  local largest = warns(function()
    return array.map("a(i) + b(i)", { a = floats { 10 }, b = small })
  end, "'b' is 2 x 2 and 'a' is 1", "give the option shape")
  equal(described(largest), { "float", { 2, 2 }, { 11, 12, 13, 14 } })
end)

check.case("operands of one length pair up flat, with a warning if their shapes disagree", function()
  local operands = { a = floats({ 1, 2 }, { 2, 1 }), b = floats({ 10, 20 }, { 1, 2 }) }
  for _ = 1, 2 do
    local flat = warns(function()
      return array.map("a + b", operands)
    end, "'a' is 2 x 1 and 'b' is 1 x 2", "give the option shape")
    equal(described(flat), { "float", { 2, 1 }, { 11, 22 } })
  end
  equal(quiet(array.map, "a + b", operands, { shape = { 2, 2 } }):read(), { 11, 12, 21, 22 })
  equal(quiet(array.map, "a + b", { a = operands.a, b = floats { 10, 20 } }):read(), { 11, 22 })
end)

check.case("one expression serves many shapes, in any order and again", function()
  for _, n in ipairs { 3, 2, 2, 2, 5, 3, 5, 5, 2 } do
    local doubled = array.map("x + x", { x = array.range { n, 2 } })
    equal({ doubled.shape, doubled:get(n - 1, 1), array.sum(doubled) }, { { n, 2 }, 4 * n - 2, 2 * n * (2 * n - 1) })
  end
end)

check.case("a default type that drops fractions is warned of, and auto is the expression's own", function()
  local operands = { x = cl.upload("int", { 1, 3 }) }
  for _ = 1, 2 do
    local truncated = warns(function()
      return array.map("x * 0.5f", operands)
    end, "drops the fractions", 'type = "auto"', 'type = "int"')
    equal(described(truncated), { "int", { 2 }, { 0, 1 } })
  end
  equal(quiet(array.map, "x * 0.5f", operands, { type = "int" }):read(), { 0, 1 })
  equal(described(quiet(array.map, "x * 0.5f", operands, { type = "auto" })), { "float", { 2 }, { 0.5, 1.5 } })
  equal(described(array.map("at.xy", {}, { shape = { 1, 2 } })), { "int2", { 1, 2 }, { { 0, 0 }, { 0, 1 } } })
  local problem = raises(function()
    array.map("(float2)(x, 1)", operands)
  end, "makes int", 'type = "auto"')
  equal(problem.name, "CL_BUILD_PROGRAM_FAILURE")
end)

check.case("asking an expression's type waits for none of the script's work", function()
  check.needs_threads()
  local operands, gate = { x = cl.upload("int", { 1, 3 }) }, cl.user_event()
  cl.after(gate)
  local above = quiet(array.map, "x > 1.5f", operands)
  gate:complete()
  equal(described(above), { "int", { 2 }, { 0, 1 } })
end)

check.case("a struct goes by its own name, or by the declaration in code", function()
  local data = support.particles(3)
  local particles = cl.upload(support.particle(), data)
  local code = "int id_of(Particle p) { return p.id; }"
  local shifted = array.map("p(id_of(p) + 1)", { p = particles }, { code = code, type = "auto" })
  equal({ shifted.type, shifted:read() }, { particles.type, { data[2], data[3], data[3] } })
  local own = "typedef struct { char tag; float3 at; int id; short pair[2]; } Particle;\n"
  equal(array.map("id_of(p)", { p = particles }, { code = own .. code, type = "int" }):read(), { 0, 1, 2 })
  raises(function()
    array.map("id_of(p)", { p = particles }, { code = "typedef struct { int id; } Particle;\n" .. code, type = "int" })
  end, "the_buffer_has_another_Particle")
end)

check.case("a reduction of an expression has the expression's type, or the one given", function()
  local operands = { x = cl.upload("int", { 1, 3, 8, 2 }, { shape = { 2, 2 } }) }
  local options = { type = "float" }
  equal({ array.mean("x * 0.5f", operands, options), array.sum("x * 0.5f", operands, options) }, { 1.75, 7 })
  equal(array.argmax("x % 8", operands, { type = "int" }), 1)
  equal(array.count(cl.upload("float", { 0, 0.25, -0.0, 0 / 0 })), 2)
end)

check.case("an error in an expression with neighbours points at its place in the script", function()
  local line = debug.getinfo(1, "l").currentline
  local problem = raises(function()
    array.map("h(at.x + 1, at.y) - h(missing, 0)", { h = floats { 1 } })
  end, "missing")
  assert(problem.log:find("h(at.x + 1, at.y) - h(missing, 0)", 1, true), problem.log)
  assert(problem.where:find("stdlib_expressions.lua:" .. line + 2, 1, true), problem.where)
end)

check.done()

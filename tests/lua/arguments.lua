local cl = require "cl"
local check = require "check"
local case, equal, raises = check.case, check.equal, check.raises

local has_double = check.device:has "cl_khr_fp64"
local scalars = { "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float" }
scalars[#scalars + 1] = has_double and "double" or nil
local source = { has_double and "#pragma OPENCL EXTENSION cl_khr_fp64 : enable" or "" }
for _, name in ipairs(scalars) do
  source[#source + 1] = ("kernel void put_T(global T *out, T value) { *out = value; }"):gsub("T", name)
end
local program = cl.source(table.concat(source, "\n") .. [[

kernel void scale(global float *data, float by) { data[get_global_id(0)] *= by; }
kernel void add(global const float *a, global const float *b, global float *sum) {
  size_t i = get_global_id(0);
  sum[i] = a[i] + b[i];
}
kernel void vectors(global float4 *out, float4 a, int2 b, float3 c) { out[0] = a; out[1] = (float4)(c, b.x + b.y); }
kernel void triples(global float3 *data) { data[get_global_id(0)] += (float3)(1, 2, 3); }
kernel void is_null(global int *out, global const void *maybe) { *out = maybe == 0; }
kernel void many(global int *out, int a, int b, int c, int d, int e, int f, int g, int h) {
  *out = ((((((a * 2 + b) * 2 + c) * 2 + d) * 2 + e) * 2 + f) * 2 + g) * 2 + h;
}
kernel void lookup(global float *out, constant float *table, unsigned int at) { *out = table[at]; }
kernel void halves(global half *data) { vstore_half(vload_half(0, data) * 2, 0, data); }
]])

case("every scalar type arrives intact", function()
  for _, name in ipairs(scalars) do
    local out = cl.buffer(name, 1)
    program["put_" .. name](1, out, 3)
    equal(out:get(0), 3, name)
  end
end)

case("integers are exact to their limits, and refused past them", function()
  for name, limits in pairs {
    char = { -128, 127 },
    ushort = { 0, 65535 },
    int = { -2 ^ 31, 2 ^ 31 - 1 },
    uint = { 0, 2 ^ 32 - 1 },
  } do
    local out, put = cl.buffer(name, 1), program["put_" .. name]
    for side, past in ipairs { -1, 1 } do
      put(1, out, limits[side])
      equal(out:get(0), limits[side], name)
      raises(function()
        put(1, out, limits[side] + past)
      end, "does not fit " .. name)
    end
  end
  for _, name in ipairs { "long", "ulong" } do
    local out = cl.buffer(name, 1)
    for _, value in ipairs { math.maxinteger, math.mininteger, -1, (1 << 53) + 1 } do
      program["put_" .. name](1, out, value)
      equal(out:get(0), value, name)
    end
  end
end)

case("doubles keep all their bits", function()
  check.needs(has_double, "cl_khr_fp64")
  local out = cl.buffer("double", 1)
  program.put_double(1, out, math.pi)
  equal(out:get(0), math.pi)
end)

case("floats round to nearest, booleans are 0 and 1, and 2.0 is an integer", function()
  local float, int, half = cl.buffer("float", 1), cl.buffer("int", 1), cl.upload("half", { 1.5 })
  program.put_float(1, float, 0.1)
  equal(float:get(0), (string.unpack("f", string.pack("f", 0.1))))
  program.put_int(1, int, true)
  equal(int:get(0), 1)
  program.put_int(1, int, 2.0)
  equal(int:get(0), 2)
  program.halves(1, half)
  equal(half:get(0), 3)
end)

case("a wrong argument names the kernel, the parameter and both types, and shows the signature", function()
  local bytes, ints, floats = cl.buffer("uchar", 1), cl.buffer("int", 4), cl.buffer("float", 4)
  local signature = "scale(global float *data, float by)"
  local problem = raises(function()
    program.put_uchar(1, bytes, 256)
  end, "'put_uchar'", "uchar value", "256 does not fit uchar (0 to 255)")
  equal({ problem.code, problem.name }, { -50, "CL_INVALID_ARG_VALUE" })
  for _, wrong in ipairs { { 1.5, "not a whole number" }, { "12", 'the string "12"' }, { ints, "a buffer of int" } } do
    raises(function()
      program.put_int(1, ints, wrong[1])
    end, "int value", wrong[2])
  end
  for _, wrong in ipairs { { 7, "the number 7" }, { { 1, 2 }, "a table" }, { ints, "a buffer of int" } } do
    raises(function()
      program.scale(4, wrong[1], 2)
    end, "'scale'", "float *data", "expected a buffer of float", wrong[2], signature)
  end
  problem = raises(function()
    program.scale(4, floats)
  end, "takes 2 arguments", "'float by' is missing", signature)
  equal(problem.name, "CL_INVALID_KERNEL_ARGS")
  raises(function()
    program.scale(4, floats, 1, 2)
  end, "not 3")
  raises(function()
    program:scale(4, floats, 1)
  end, "a dot, not a colon")
end)

case("arguments go by name", function()
  local a, b, sum = cl.upload("float", { 1, 2 }), cl.upload("float", { 10, 20 }), cl.buffer("float", 2)
  program.add(sum, { sum = sum, b = b, a = a })
  equal(sum:read(), { 11, 22 })
  raises(function()
    program.add(sum, { a = a, b = b, smu = sum })
  end, "no parameter 'smu'", "did you mean 'sum'")
  raises(function()
    program.add(sum, { a = a })
  end, "nothing for 'b', 'sum'")
  raises(function()
    return program.scal
  end, "did you mean 'scale'")
end)

case("a kernel's later launches take vectors as its first does", function()
  local vectors, out = program.vectors, cl.buffer("float4", 2)
  for round = 1, 3 do
    vectors({ 1 }, out, { round, 2.5, 3, 4 }, { 5, true }, { 6, 7, round })
    equal(out:read(), { { round, 2.5, 3, 4 }, { 6, 7, round, 6 } })
    vectors({ 1, 1 }, out, round, { 5, round }, { 6, 7, 8 })
    equal(out:read(), { { round, round, round, round }, { 6, 7, 8, 5 + round } })
    for complaint, wrong in pairs { ["lists 3"] = { 1, 2, 3 }, ["lane 2"] = { 1, 2.5 }, ["lane 1"] = { "1", 2 } } do
      raises(function()
        vectors(1, out, 0, wrong, 0)
      end, complaint)
    end
  end
end)

case("more arguments than the quick path takes", function()
  local out = cl.buffer("int", 1)
  program.many(1, out, 1, 0, 1, 1, 0, 0, 1, 1)
  equal(out:get(0), tonumber("10110011", 2))
end)

case("vectors come from lists, or from one number", function()
  local out = cl.buffer("float4", 2)
  program.vectors(1, out, 5, { 3, 4 }, { 1, 2, 3 })
  equal(out:read(), { { 5, 5, 5, 5 }, { 1, 2, 3, 7 } })
  raises(function()
    program.vectors(1, out, { 1, 2, 3 }, 0, 0)
  end, "float4 takes a list of 4 values, but this table lists 3")
  raises(function()
    program.vectors(1, out, 0, { 1, 0.5 }, 0)
  end, "lane 2")
end)

case("a buffer fits its scalar at any width, but 3 only fits 3", function()
  local quads = cl.upload("float4", { { 1, 2, 3, 4 } })
  program.scale(4, quads, 2)
  equal(quads:get(0), { 2, 4, 6, 8 })
  local triples = cl.upload("float3", { { 1, 1, 1 }, { 2, 2, 2 }, { 3, 3, 3 }, { 4, 4, 4 } })
  program.triples(triples, triples)
  equal({ triples.bytes, triples:read() }, { 64, { { 2, 3, 4 }, { 3, 4, 5 }, { 4, 5, 6 }, { 5, 6, 7 } } })
  raises(function()
    program.triples(1, quads)
  end, "expected a buffer of float3")
  raises(function()
    program.scale(1, triples, 1)
  end, "got a buffer of float3")
  program.triples(1, quads:as "float3")
  equal(quads:as("float3"):get(0), { 3, 6, 9 })
end)

case("void pointers take any buffer, and cl.null", function()
  local out = cl.buffer("int", 1)
  program.is_null(1, out, cl.null)
  equal(out:get(0), 1)
  program.is_null(1, out, cl.buffer("uchar4", 1))
  equal(out:get(0), 0)
end)

case("constant memory has a limit", function()
  local out = cl.buffer("float", 1)
  program.lookup(1, out, cl.upload("float", { 5, 6, 7 }), 2)
  equal(out:get(0), 7)
  check.needs(check.info.max_constant < 64 << 20, "a small limit on constant memory")
  raises(function()
    program.lookup(1, out, cl.buffer("float", check.info.max_constant // 4 + 1), 0)
  end, "constant memory")
end)

case("a temporary survives a full collection", function()
  local sum = cl.buffer("float", 1000)
  local function ramp(i)
    return i
  end
  program.add(sum, cl.upload("float", check.list(1000, ramp)), cl.upload("float", check.list(1000, ramp)), sum)
  collectgarbage()
  for _ = 1, 4 do
    cl.buffer("float", 1000):fill(-1)
  end
  equal(
    sum:read(),
    check.list(1000, function(i)
      return 2 * i
    end)
  )
end)

case("a kernel may have no parameters", function()
  local bare = cl.source "kernel void nothing(void) {} kernel void other(global int *out) { *out = 1; }"
  assert(bare.nothing(1):wait() and bare.nothing(1, {}):wait())
  equal({ cl.info(bare.nothing).args, #cl.info(bare.other).args }, { {}, 1 })
end)

case("names that shadow built-ins keep their spelling", function()
  check.needs(check.device.platform == "Portable Computing Language", "kernels named as built-ins")
  local shadow = cl.source "kernel void step(global float *out, float length) { *out = length; }"
  local out = cl.buffer("float", 1)
  shadow.step(1, { out = out, length = 4 })
  equal(out:get(0), 4)
end)

case("a program lists its kernels, and cl.info their parameters", function()
  local names = {}
  for name, kernel in pairs(program) do
    names[name] = kernel == program[name]
  end
  assert(names.scale and names.put_int and not names.log)
  equal(cl.info(program.lookup).args[2], { name = "table", type = "float*", space = "constant", const = true })
  equal(cl.info(program).log, "")
end)

check.done()

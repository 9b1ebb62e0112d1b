local cl = require "cl"
local check = require "check"
local case, equal, raises = check.case, check.equal, check.raises

local program = cl.source [[
kernel void bump(global int *data) { data[get_global_id(0)] += 100; }
kernel void shift(global const int *from, global int *to) { to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void both(global int *a, global int *b) { a[0] += 1; b[1] += 1; }
]]

local function ramp(shape)
  local count = 1
  for _, extent in ipairs(shape) do
    count = count * extent
  end
  local list = check.list(count, function(i)
    return i
  end)
  return cl.upload("int", list, { shape = shape }), list
end

case("a new buffer is zeros, also when its memory is reused", function()
  for _, type in ipairs { "uchar", "float3", "long" } do
    for _ = 1, 3 do
      local buffer <close> = cl.buffer(type, 1001)
      equal(buffer:read_bytes(), ("\0"):rep(buffer.bytes))
      buffer:fill(7)
    end
  end
end)

case("every scalar and vector type round-trips", function()
  for scalar, size in pairs {
    char = 1,
    uchar = 1,
    short = 2,
    ushort = 2,
    int = 4,
    uint = 4,
    long = 8,
    ulong = 8,
    half = 2,
    float = 4,
    double = 8,
  } do
    for _, lanes in ipairs { 1, 2, 3, 4, 8, 16 } do
      local list = check.list(3, function(i)
        return lanes == 1 and i or check.list(lanes, function(lane)
          return i * 16 + lane
        end)
      end)
      local buffer = cl.upload(lanes == 1 and scalar or scalar .. lanes, list)
      equal({ buffer:read(), buffer.bytes }, { list, 3 * size * (lanes == 3 and 4 or lanes) })
    end
  end
end)

case("bytes are the device's own", function()
  equal(cl.upload("short", { 1, -2 }):read_bytes(), string.pack("=i2i2", 1, -2))
  equal(cl.upload("float", string.pack("=ff", 0.5, 8)):read(), { 0.5, 8 })
  raises(function()
    cl.upload("float", "12345")
  end, "5 bytes are not a whole number of float")
end)

case("a transfer of several staging pieces arrives whole", function()
  local data = check.list(251, string.char)
  data = table.concat(data):rep(300000)
  local buffer <close> = cl.buffer("uchar", #data + 5)
  buffer:write(data, { offset = 3 })
  assert(buffer:read_bytes() == "\0\0\0" .. data .. "\0\0" and buffer:get(#data + 2) == 250)
end)

case("a fill of over 2^31 bytes reaches the end", function()
  local is_gpu = check.device.type == "gpu" and not check.imitated
  check.needs(is_gpu and check.info.max_allocation > 3 << 30, "a GPU's memory")
  local buffer <close> = cl.buffer("uchar", (1 << 31) + 11)
  buffer:fill(7, { offset = 1 })
  equal({ buffer:get(0), buffer:get(1 << 30), buffer:get((1 << 30) + 1), buffer:get(#buffer - 1) }, { 0, 7, 7, 7 })
end)

case("a bad element is named by its place", function()
  raises(function()
    cl.upload("uchar", { 1, 2, 256 })
  end, "item 3", "256")
  raises(function()
    cl.upload("float2", { { 1, 2 }, { 1, "2" } })
  end, "item 2", "lane 2")
  raises(function()
    cl.upload("int", { [0] = 1, 2 })
  end, "counts from 1")
  raises(function()
    cl.upload("int", { 1, 2, 3 }, { shape = { 2, 2 } })
  end, "has 4 elements, not 3")
  raises(function()
    cl.buffer("flaot", 1)
  end, "did you mean 'float'")
end)

case("fields, labels, equality and release", function()
  local buffer = cl.buffer("float", { 4, 2 }, { label = "height" })
  equal({ buffer.type, buffer.shape, buffer.bytes, #buffer, buffer.label }, { "float", { 4, 2 }, 32, 8, "height" })
  assert(buffer.device == cl.device() and buffer == buffer:as "float" and buffer ~= buffer:clone())
  assert(math.type(buffer.handle) == "integer" and buffer.handle ~= 0)
  buffer.label = "depth"
  equal(tostring(buffer), "buffer 'depth' of float [4 x 2]")
  raises(function()
    return buffer.shpae
  end, "did you mean 'shape'")
  raises(function()
    buffer.read()
  end, "colon")
  buffer:release()
  buffer:release()
  equal(
    raises(function()
      buffer:read()
    end, "buffer 'depth' is used after its release").name,
    "CL_INVALID_MEM_OBJECT"
  )
  raises(function()
    program.bump(1, buffer)
  end, "after its release")
end)

case("empty buffers are legal", function()
  local empty = cl.buffer("int", { 0, 3 })
  program.bump(empty, empty)
  empty:write {}
  empty:fill(1)
  empty:copy_from(cl.upload("int", {}))
  equal(
    { empty:read(), empty:clone():read_bytes(), empty:read_async():result(), #empty:slice(0, 0) },
    { {}, "", {}, 0 }
  )
  equal(
    empty:map(function(view)
      return #view
    end),
    0
  )
end)

case("a buffer that is too large is refused", function()
  equal(
    raises(function()
      cl.buffer("float", 1 << 50)
    end, "in one piece").name,
    "CL_INVALID_BUFFER_SIZE"
  )
  raises(function()
    cl.buffer("double16", math.maxinteger)
  end, "too many")
end)

case("get and set count from 0, x first", function()
  local buffer = ramp { 4, 3, 2 }
  equal({ buffer:get(1, 2, 1), buffer:get(23) }, { 21, 23 })
  buffer:set(3, 0, 1, -1)
  equal(buffer:get(15), -1)
  for _, at in ipairs { { 4, 0, 0 }, { -1 }, { 24 } } do
    raises(function()
      buffer:get(table.unpack(at))
    end, "out of range")
  end
end)

case("random parts read, write, fill and copy as a table does", function()
  local shape = { 5, 4, 3 }
  local whole = ramp { 7 + 60 }
  local buffer = whole:slice(7, 60):as("int", shape)
  local model = buffer:read()
  for round = 1, 120 do
    local part = { origin = {}, size = {} }
    local cells
    if round % 2 == 0 then
      part = { offset = math.random(0, 60) }
      part.count = math.random(0, 60 - part.offset)
      cells = check.list(part.count, function(i)
        return part.offset + i + 1
      end)
    else
      for axis, extent in ipairs(shape) do
        part.origin[axis] = math.random(0, extent - 1)
        part.size[axis] = math.random(1, extent - part.origin[axis])
      end
      local o, s = part.origin, part.size
      cells = check.list(s[1] * s[2] * s[3], function(i)
        return ((o[3] + i // (s[1] * s[2])) * 4 + o[2] + i // s[1] % s[2]) * 5 + o[1] + i % s[1] + 1
      end)
    end
    local data = check.list(#cells, function(i)
      return round % 3 == 0 and round or round * 100 + i
    end)
    if round % 3 == 0 then
      buffer:fill(round, part)
    elseif round % 3 == 1 then
      buffer:write(data, part)
    else
      buffer:copy_from(cl.upload("int", data), part)
    end
    for i, cell in ipairs(cells) do
      model[cell] = data[i]
    end
    equal({ buffer:read(part), buffer:read() }, { data, model }, "round " .. round)
  end
  equal(whole:read { count = 7 }, { 0, 1, 2, 3, 4, 5, 6 })
end)

case("a part that does not fit is refused", function()
  local buffer = ramp { 4, 4 }
  raises(function()
    buffer:read { offset = 10, count = 7 }
  end, "7 elements from offset 10 run past the end of 16")
  raises(function()
    buffer:fill(0, { origin = { 0, 3 }, size = { 1, 2 } })
  end, "in y")
  raises(function()
    buffer:write { 1, 2 }
  end, "2 elements given where there is room for 16", "{offset = 0}")
  raises(function()
    buffer:copy_from(cl.buffer("float", 16))
  end, "types must match")
end)

case("copies may overlap, either way", function()
  local buffer = ramp { 6 }
  buffer:copy_from(buffer:slice(0, 4), { offset = 2 })
  equal(buffer:read(), { 0, 1, 0, 1, 2, 3 })
  buffer:copy_from(buffer:slice(3), { offset = 2 })
  equal(buffer:read(), { 0, 1, 1, 2, 3, 3 })
end)

case("a kernel writes through a slice at any offset", function()
  for _, offset in ipairs { 0, 1, 33, 128, 1024 } do
    local buffer, model = ramp { 2048 }
    local slice = buffer:slice(offset, 300):slice(0, 200)
    program.bump(slice, slice)
    for i = offset + 1, offset + 200 do
      model[i] = model[i] + 100
    end
    equal(buffer:read(), model, "offset " .. offset)
  end
end)

case("unaligned slices of one buffer as two arguments", function()
  local buffer = ramp { 8 }
  program.shift(3, buffer:slice(1, 3), buffer:slice(5, 3))
  program.both(1, buffer:slice(1, 2), buffer:slice(1, 2))
  equal(buffer:read(), { 0, 2, 3, 3, 4, 1, 2, 3 })
  raises(function()
    program.both(1, buffer:slice(1, 3), buffer)
  end, "overlaps 'b'")
end)

case("a slice outlives the buffer that it came from", function()
  local buffer = ramp { 8 }
  local slice = buffer:slice(6)
  buffer:release()
  cl.buffer("int", 8):fill(9)
  equal(slice:read(), { 6, 7 })
end)

case("as reinterprets the same memory", function()
  local buffer = cl.upload("float", { 1, 2, 3, 4 }, { shape = { 2, 2 } })
  equal(
    { buffer:as("uint"):get(0, 0), buffer:as("uint").shape, buffer:as("float2").shape },
    { 0x3f800000, { 2, 2 }, { 2 } }
  )
  buffer:as("float4"):set(0, 9)
  equal(buffer:read(), { 9, 9, 9, 9 })
  raises(function()
    buffer:as "float8"
  end, "16 bytes are not a whole number of float8")
end)

case("a view reads and writes in place", function()
  local buffer, escaped = ramp { 3, 2 }, nil
  program.bump(6, buffer)
  local a, b = buffer:map(function(view)
    escaped = view
    view[0] = view[5] + 1
    view:set(1, 1, view:get(2, 0))
    view:fill(7, { origin = { 1, 0 }, size = { 2, 1 } })
    view:write({ 8 }, { offset = 3 })
    equal({ #view, view.shape, view:read { offset = 4 } }, { 6, { 3, 2 }, { 102, 105 } })
    for text, wrong in pairs { ["out of range"] = { 6, 0 }, ["index -1"] = { -1, 0 }, ["whole number"] = { 0, 0.5 } } do
      raises(function()
        view[wrong[1]] = wrong[2]
      end, text)
    end
    raises(function()
      return view:get(3, 0)
    end, "out of range")
    raises(function()
      program.bump(1, buffer)
    end, "in use by map()")
    return "one", "two"
  end)
  equal({ a, b, buffer:read() }, { "one", "two", { 106, 7, 7, 8, 102, 105 } })
  raises(function()
    return escaped[0]
  end, "after its function has returned")
end)

case("a view of vectors, and an error inside map", function()
  local buffer = cl.buffer("float3", 2)
  raises(function()
    buffer:slice(1):map(function(view)
      view[0] = { 1, 2, 3 }
      error "stop"
    end)
  end, "stop")
  equal(buffer:read(), { { 0, 0, 0 }, { 1, 2, 3 } })
end)

case("slices that lie apart, overlap or are very many all reach their kernels", function()
  local add = cl.source("kernel void add(global int *to, global const int *from) { *to += *from; }").add
  -- One word of every 512 bytes, to which all drivers can align.
  local buffer, expected = cl.buffer("int", 128 * 150), {}
  for k = 0, 149 do
    buffer:set(128 * k, k)
    expected[k] = k
  end
  for _, length in ipairs { 1, 200, 1 } do
    for k = 1, 145, 2 do
      cl.finish()
      -- The first launch of a round has one slice, so the host's list of them fills up between two arguments.
      add(1, buffer:slice(128 * (k + 2), length), k == 1 and cl.upload("int", { 1 }) or buffer:slice(128 * (k - 1), 1))
      expected[k + 2] = expected[k + 2] + (k == 1 and 1 or expected[k - 1])
    end
  end
  for k = 0, 149 do
    equal(buffer:get(128 * k), expected[k], k)
  end
end)

case("a large write changes its part, and no stage's remembered result", function()
  check.needs(check.device.platform ~= "Oclgrind", "the memory")
  local size = 17 << 20
  local function ones()
    return cl.stage("ones", function()
      return cl.upload("uchar", ("\1"):rep(size + 2))
    end)
  end
  local buffer = ones()
  for _, byte in ipairs { "\2", "\3" } do
    cl.finish()
    buffer:write(byte:rep(size), { offset = 1 })
    assert(buffer:read_bytes() == "\1" .. byte:rep(size) .. "\1")
  end
  assert(ones():read_bytes() == ("\1"):rep(size + 2))
end)

check.done()

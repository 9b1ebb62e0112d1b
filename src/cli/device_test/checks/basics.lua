-- What every script relies on: memory, launches, structs, images, queues and steps.
local cl = require "cl"
local compare = require "compare"
local grid, integers, list, same, LONG = compare.grid, compare.integers, compare.list, compare.same, compare.LONG

---@return cl.Program
local function kernels()
  return cl.program "basics.cl"
end

--- A copy of `values` with `change(value, index)` in place of each of the `count` from `offset` on.
---@param values any[]
---@param offset integer
---@param count integer
---@param change fun(value: any, index: integer): any
---@return any[]
local function changed(values, offset, count, change)
  return list(#values, function(index)
    local value = values[index + 1]
    return index >= offset and index < offset + count and change(value, index - offset) or value
  end)
end

---@param amount integer
---@return fun(value: integer): integer
local function plus(amount)
  return function(value)
    return value + amount
  end
end

cl.action("transfers", function()
  local values = integers(LONG, -1000, 1000)
  local buffer = cl.upload("int", values)
  same("an upload", buffer, values)
  same("a clone", buffer:clone(), values)
  same("an asynchronous read", buffer:read_async():result(), values)
  buffer:map(function(view)
    view[7] = view[7] + 1
  end)
  same("a mapped buffer", buffer, changed(values, 7, 1, plus(1)))

  local shape, box = { 13, 7, 3 }, { origin = { 5, 2, 1 }, size = { 4, 3, 2 } }
  local volume, inside = cl.upload("int", values):slice(0, 13 * 7 * 3):as("int", shape), integers(24, 1, 9)
  volume:write(inside, box)
  same("a box that was written", volume:read(box), inside)
  local around = grid(shape, function(x, y, z)
    local is_inside = x >= 5 and x < 9 and y >= 2 and y < 5 and z >= 1
    return is_inside and inside[(z - 1) * 12 + (y - 2) * 4 + x - 4] or values[(z * 7 + y) * 13 + x + 1]
  end)
  same("the volume around it", volume, around)

  -- This is large enough to take a GPU's path through pinned memory.
  local bytes = string.pack(("i4"):rep(251), table.unpack(values, 1, 251)):rep(LONG // 5)
  same("the equality of a large upload's bytes", cl.upload("uchar", bytes):read_bytes() == bytes, true)
end)

cl.action("fills", function()
  for _, fill in ipairs {
    { "uchar", 0, 201 },
    { "short", 0, -300 },
    { "float", 0, 1.5 },
    { "long", 0, -(1 << 40) },
    { "uchar4", { 0, 0, 0, 0 }, { 1, 2, 3, 4 } },
    { "float3", { 0, 0, 0 }, { 1, 2, 3 } },
  } do
    local name, zero, value = fill[1], fill[2], fill[3]
    for _, count in ipairs { 5, 1027, LONG } do
      -- A new buffer may well take over the memory of this one.
      local used = cl.upload("uchar", ("\255"):rep(count * cl.buffer(name, 1).bytes))
      used:release()
      local buffer <close> = cl.buffer(name, count)
      local zeros = list(count, function()
        return zero
      end)
      same("a new buffer of " .. name, buffer, zeros)
      buffer:fill(value, { offset = 1, count = count - 2 })
      local filled = changed(zeros, 1, count - 2, function()
        return value
      end)
      same("a filled buffer of " .. name, buffer, filled)
    end
  end
end)

cl.action("launches", function()
  local program = kernels()
  for _, shape in ipairs { { 97 }, { 33, 19 }, { 7, 5, 3 } } do
    local out = cl.buffer("int", shape, { zero = false })
    program.number(out, out, -4)
    local expected = grid(shape, function(x, y, z)
      return x + 100 * y + 10000 * z - 4
    end)
    same(("a launch in %dD"):format(#shape), out, expected)
  end

  local values = integers(LONG, 0, 6)
  local buffer, group = cl.upload("int", values), math.min(32, cl.info(program.add).max_group)
  for _ = 1, 20 do
    program.add({ LONG, group = group, round_up = true }, buffer, 3, LONG)
  end
  same("twenty launches in a row", buffer, changed(values, 0, LONG, plus(60)))

  local out = cl.buffer("long", 6, { zero = false })
  program.arguments(1, out, -5, 65000, 1 << 40 | 3, 12, { 1, 2, -3 }, cl.upload("uchar", { 7, 8, 9 }))
  same("a kernel's arguments", out, { -5, 65000, 1 << 40 | 3, 12, -3, 9 })
end)

cl.action("groups", function()
  local program = kernels()
  local group = math.min(256, cl.info(program.mirror).max_group, cl.info(cl.device()).max_group_sizes[1])
  local values = integers(4 * group, 0, 6)
  local buffer = cl.upload("int", values)
  program.mirror({ #values, group = group }, buffer, cl.local_array(group))
  local mirrored = list(#values, function(index)
    return values[index // group * group + group - index % group]
  end)
  same("an exchange through local memory", buffer, mirrored)

  local counts, expected = cl.upload("uint", { 0, 0, 0, 0, 0, 0, 0 }), { 0, 0, 0, 0, 0, 0, 0 }
  for _, value in ipairs(values) do
    expected[value + 1] = expected[value + 1] + 1
  end
  program.tally(buffer, buffer, counts)
  same("atomic counts", counts, expected)
end)

cl.action("arithmetic", function()
  local x = list(257, function(index)
    return index / 16 - 8
  end)
  local out = cl.buffer("float4", #x, { zero = false })
  kernels().functions(out, cl.upload("float", x), out)
  local expected = changed(x, 0, #x, function(value)
    return { math.sin(value), math.exp(value / 8), math.sqrt(math.abs(value)), 1 / (value + 9) }
  end)
  same("sin, exp, sqrt and division", out, expected, 2e-6)
end)

cl.action("structs", function()
  local program = kernels()
  local particle = cl.type(program, "Particle")
  same("a struct's size", particle.size, 48)
  local before = list(37, function(index)
    return { tag = index, position = { index, 0.5, -index }, cells = { 1, 2, index }, serial = index << 33 }
  end)
  local particles = cl.upload(particle, before)
  program.advance(particles, particles, { tag = 2, position = { 1, 2, 3 }, cells = { 0, -40, 0 }, serial = 1 << 50 })
  local after = list(37, function(index)
    local position, serial = { index + 1, 2.5, 3 - index }, (index << 33) + (1 << 50)
    return { tag = index + 2, position = position, cells = { 1, 2, index - 40 }, serial = serial }
  end)
  same("particles", particles, after)
end)

cl.action("slices", function()
  local program, values = kernels(), integers(1201, 0, 99)
  local buffer = cl.upload("int", values)
  -- Drivers can align the first two, and not the last.
  for _, offset in ipairs { 0, 1024, 3 } do
    program.add(97, buffer:slice(offset, 97), 1000, 97)
    values = changed(values, offset, 97, plus(1000))
    same(("a buffer, after a launch on its slice at %d"):format(offset), buffer, values)
  end
  buffer:slice(10, 500):copy_from(buffer:slice(0, 500))
  local moved = changed(values, 10, 500, function(_, index)
    return values[index + 1]
  end)
  same("a copy between slices that overlap", buffer, moved)
end)

cl.action("images", function()
  if not cl.info(cl.device()).images then
    return print "the device has no images"
  end
  local program, shape = cl.program "images.cl", { 19, 11 }
  local painted = cl.image("rgba8", shape)
  program.paint(painted, painted)
  local pixels = grid(shape, function(x, y)
    return { x, y, 51, 255 }
  end)
  same("a painted image", painted, pixels)

  local values, image = integers(19 * 11, 0, 64), cl.image("rgba32f", shape)
  image:write(values)
  local out = cl.buffer("float", shape, { zero = false })
  program.between(out, image, cl.sampler { filter = "linear" }, out)
  local means = grid(shape, function(x, y)
    return (values[y * 19 + x + 1] + values[y * 19 + math.min(x + 1, 18) + 1]) / 2
  end)
  same("samples between pixels", out, means, 1e-3)

  local volume, column = cl.image("rgba32f", { 4, 3, 5 }), cl.buffer("float", 5, { zero = false })
  volume:fill(7, { origin = { 1, 2, 1 }, size = { 1, 1, 3 } })
  program.layers(column, volume, cl.sampler(), column)
  same("samples of a 3D image", column, { 0, 7, 7, 7, 0 })
end)

cl.action("queues", function()
  local program, values = kernels(), integers(1201, 0, 99)
  local buffer, other, gate = cl.upload("int", values), cl.queue(), cl.user_event()
  cl.with(other, function()
    cl.after(gate)
    return program.add(buffer, buffer, 1, #buffer)
  end)
  local copy = buffer:clone()
  local last = program.add(buffer, buffer, 10, #buffer)
  gate:complete()
  last:wait()
  same("a copy that waits for another queue", copy, changed(values, 0, #values, plus(1)))
  same("a launch that follows it", buffer, changed(values, 0, #values, plus(11)))
end)

cl.action("steps", function()
  local program, values = kernels(), integers(1201, 0, 99)
  local negate = cl.native(function(view)
    for index = 0, #view - 1 do
      view[index] = -view[index]
    end
    return #view
  end)
  local buffer = cl.upload("int", values)
  program.add(97, buffer:slice(1024, 97), 5, 97)
  local whole, part = negate(buffer), negate(buffer:slice(1024, 97))
  program.add(buffer, buffer, 1, #buffer)
  local expected = list(#values, function(index)
    return 1 + (index >= 1024 and index < 1024 + 97 and values[index + 1] + 5 or -values[index + 1])
  end)
  same("a buffer, after kernels and steps in turn", buffer, expected)
  same("the steps' results", { whole:result(), part:result() }, { #values, 97 })
end)

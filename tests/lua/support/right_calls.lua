-- A right call of every function and method, for wrong_calls.lua to spoil. Each gives the function, then its arguments.
local check, cl = require "check", require "cl"
local array, filter, noise, random = require "cl.array", require "cl.filter", require "cl.noise", require "cl.random"
local fft, mesh, spatial = require "cl.fft", require "cl.mesh", require "cl.spatial"

local function pick(list)
  return list[math.random(#list)]
end

local function nothing() end

local program = cl.source [[
  typedef struct { float3 at; int id; uchar tags[3]; } Thing;
  kernel void idle(global float *out, global const Thing *things, float4 v, Thing one, local int *scratch, uchar n) {}
]]
local Thing = cl.type(program, "Thing")
cl.save("grid.npy", cl.buffer("float", { 4, 4 }))
cl.save("module.lua", "return 1")
cl.save("empty.cl", "")

local function grid()
  return cl.buffer("float", { 4, 4 })
end

local function ints()
  return cl.upload("int", { 3, 1, 2, 0 })
end

local function picture()
  return check.info.images and cl.image("rgba8", { 4, 4 }) or cl.buffer("uchar4", { 4, 4 })
end

local function method(name, object, ...)
  return object[name], object, ...
end

local function in_view(name)
  return function(...)
    local args = table.pack(...)
    grid():map(function(view)
      view[name](view, table.unpack(args, 1, args.n))
    end)
  end
end

local function part()
  return pick { { offset = 1, count = 2 }, { origin = { 1, 1 }, size = { 2, 1 } } }
end

local function memory()
  return pick { grid, grid, picture }()
end

local function object()
  return pick { grid(), cl.marker(), cl.native(nothing), check.device, program, program.idle, Thing, cl.error {} }
end

-- A right call of each thing. Those in `cl` go by their names; the others give their function first.
local right = {
  action = function()
    return "act" .. math.random(1 << 40), nothing
  end,
  after = function()
    return cl.marker(), cl.marker()
  end,
  buffer = function()
    return "float", { 2, 2 }, { label = "b", zero = true }
  end,
  const = grid,
  destructor = function()
    return "absent"
  end,
  destructor_from_pointer = function()
    return 0
  end,
  device = function()
    return check.device.index
  end,
  devices = nothing,
  error = function()
    return { message = "m", code = -5, cause = "c" }
  end,
  event_from_handle = function()
    return 0
  end,
  files = function()
    return "*.npy"
  end,
  finish = nothing,
  image = function()
    return "rgba8", { 2, 2 }, { label = "i" }
  end,
  info = object,
  input = function()
    return "in", { type = "float", shape = { 4, 4 }, srgb = false, image = false, default = grid }
  end,
  is_error = object,
  keep = function()
    return "kept", grid, math.random(9), { 1 }
  end,
  load = function()
    return "grid.npy", { type = "float", shape = { 2, 8 }, srgb = false, image = false, label = "l" }
  end,
  local_array = function()
    return 4
  end,
  marker = nothing,
  native = function()
    return nothing
  end,
  native_from_library = function()
    return "absent.so", "f", { "int" }
  end,
  native_from_pointer = function()
    return 0, { "float*", "uint" }
  end,
  now = nothing,
  on_frame = function()
    return nothing, { frames = 0 }
  end,
  output = function()
    return "out", pick { grid(), { 1 } }, { tolerance = { abs = 1, rel = 0 }, range = { 0, 1 } }
  end,
  param = function()
    return "p" .. math.random(500),
      1,
      { type = "float", min = 0, max = 2, step = 1, choices = { 1 }, help = "h", live = true }
  end,
  program = function()
    return "empty.cl"
  end,
  warn = function()
    return "a message"
  end,
  progress = function()
    return 1, 2, "label"
  end,
  queue = function()
    return { profile = true, label = "q" }
  end,
  sampler = function()
    return { filter = "linear", address = "edge", normalized = true, label = "s" }
  end,
  save = function()
    return pick { "o.png", "o.exr", "o.npy", "o.csv", "o.json", "o.jpg", "o.hdr", "o.r16" },
      grid(),
      pick { {}, { bits = 16, range = { 0, 1 }, srgb = true } }
  end,
  stage = function()
    return "stage", pick {
      nothing,
      function(...)
        return ...
      end,
    }, 1, { 2 }
  end,
  stop = nothing,
  type = function()
    return table.unpack(pick { { "float3" }, { program, "Thing" } })
  end,
  upload = function()
    return table.unpack(pick {
      { "float2", { { 1, 2 }, { 3, 4 } }, { shape = { 2, 1 } } },
      { Thing, { { at = { 1, 2, 3 }, tags = { 1, 2, 3 } } } },
      { "uchar", "ab" },
    })
  end,
  user_event = nothing,
  wait = function()
    return cl.marker(), cl.marker()
  end,
  with = function()
    return check.device, nothing, 1
  end,
}

local others = {
  require = function()
    return require, "module"
  end,
  launch = function()
    return program.idle,
      { 2, 2, group = { 1, 1 }, offset = { 0, 0 }, round_up = true },
      grid(),
      cl.buffer(Thing, 1),
      { 1, 2, 3, 4 },
      { at = 1, id = 2 },
      cl.local_array(2),
      7
  end,
  named = function()
    return program.idle, grid(), { out = grid(), things = cl.null, v = 1, one = {}, scratch = cl.local_array(1), n = 1 }
  end,
  step = function()
    return cl.native(function(...)
      return select(2, ...)
    end), grid(), { 1, { 2 } }
  end,
  invoke = function()
    return method(
      "invoke",
      cl.native(function(_, x)
        return x
      end),
      grid(),
      { 1 }
    )
  end,
  read = function()
    return method("read", memory(), part())
  end,
  read_bytes = function()
    return method("read_bytes", memory(), part())
  end,
  read_async = function()
    return method("read_async", memory(), part())
  end,
  write = function()
    return method("write", memory(), { 1, 2 }, part())
  end,
  fill = function()
    return method("fill", memory(), 1, part())
  end,
  copy_from = function()
    return method("copy_from", grid(), cl.buffer("float", 2), part())
  end,
  get = function()
    return method("get", memory(), 1, 1)
  end,
  set = function()
    return method("set", memory(), 1, 1, 1)
  end,
  clone = function()
    return method("clone", memory())
  end,
  slice = function()
    return method("slice", grid(), 1, 2)
  end,
  as = function()
    return method("as", grid(), "uchar2", { 8, 4 })
  end,
  map = function()
    return method("map", grid(), nothing)
  end,
  on_release = function()
    return method("on_release", grid(), nothing, 1)
  end,
  release = function()
    return method("release", memory())
  end,
  has = function()
    return method("has", check.device, "cl_khr_fp64")
  end,
  queue_finish = function()
    return method("finish", cl.queue())
  end,
  event_wait = function()
    return method("wait", cl.marker(), 1)
  end,
  result = function()
    return method("result", grid():read_async())
  end,
  timing = function()
    return method("timing", cl.marker())
  end,
  on_complete = function()
    return method("on_complete", cl.marker(), nothing)
  end,
  complete = function()
    return method("complete", cl.marker())
  end,
  fail = function()
    return function(why)
      local event = cl.user_event()
      pcall(event.fail, event, why)
      event:wait(0)
    end,
      "why"
  end,
  index = function()
    return function(it, key)
      return it[key]
    end,
      object(),
      pick { "shape", "handle", "label", "fields", "cause", "status" }
  end,
  assign = function()
    return function(it, key, value)
      if type(it) == "userdata" then
        it[key] = value
      end
    end,
      object(),
      "label",
      "l"
  end,
  operators = function()
    return function(a, b)
      return a == b, tostring(a), #a, a .. b
    end, object(), object()
  end,
  view_get = function()
    return in_view "get", 1, 1
  end,
  view_set = function()
    return in_view "set", 1, 1, 1
  end,
  view_read = function()
    return in_view(pick { "read", "read_bytes" }), part()
  end,
  view_write = function()
    return in_view "write", { 1, 2 }, part()
  end,
  view_fill = function()
    return in_view "fill", 1, part()
  end,
  view_index = function()
    return function(i, v)
      grid():map(function(view)
        view[i] = v or view[i]
      end)
    end, 1, 1
  end,
}

-- These can run the compiler, and so are called less often.
local slow = {
  source = function()
    return cl.source, "kernel void k(int x) {}", { defines = { N = 1 }, include = { "." }, options = "" }
  end,
  ["array.map"] = function()
    return array.map, "x * a", { x = grid(), a = 2 }, { type = "float", into = grid(), shape = { 4, 4 }, edge = "wrap" }
  end,
  ["array.range"] = function()
    return array.range, 4, {}
  end,
  ["array.dot"] = function()
    return array.dot, grid(), grid()
  end,
  ["array.reduce"] = function()
    return array.reduce, grid(), "a + b", 0
  end,
  ["array.scan"] = function()
    return array.scan, grid(), { exclusive = true, neutral = 0 }
  end,
  ["array.sort"] = function()
    return array.sort, ints(), { values = ints(), descending = true, bits = 8 }
  end,
  ["array.compact"] = function()
    return array.compact, grid(), "x > 0"
  end,
  ["array.gather"] = function()
    return array.gather, grid(), ints()
  end,
  ["array.scatter"] = function()
    return array.scatter, ints(), ints()
  end,
  ["array.histogram"] = function()
    return array.histogram, grid(), 4, 0, 1
  end,
  ["array.count"] = function()
    return array.count, "x(at.x + 1, at.y) > a", { x = grid(), a = 2 }, { axis = "x", edge = "wrap", code = "" }
  end,
  ["array.percentile"] = function()
    return array.percentile, grid(), { 10, 50 }
  end,
  ["array.transpose"] = function()
    return array.transpose, grid(), "yx", { into = grid() }
  end,
  ["array.flip"] = function()
    return array.flip, grid(), "x"
  end,
  ["array.roll"] = function()
    return array.roll, grid(), { 1, 2 }
  end,
  ["spatial.grid"] = function()
    return spatial.grid, cl.buffer("float2", 4), 1, {}
  end,
  ["filter.dilate"] = function()
    return filter.dilate, grid(), grid(), { distance = 2 }
  end,
  ["filter.blur"] = function()
    return filter.blur, grid(), 1, { edge = "wrap" }
  end,
  ["filter.convolve"] = function()
    return filter.convolve, grid(), { { 1, 2 }, { 3, 4 } }
  end,
  ["filter.resize"] = function()
    return filter.resize, grid(), { 2, 2 }
  end,
  ["filter.normal_map"] = function()
    return filter.normal_map, grid(), { strength = 1, flip_green = true }
  end,
  ["filter.colormap"] = function()
    return filter.colormap, grid(), { colors = { { 0, 0, 0 }, { 1, 1, 1 } }, range = { 0, 1 } }
  end,
}
local function square()
  return mesh.from_heights(cl.buffer("float", { 2, 2 }))
end
local function box()
  return { bounds = { { 0, 0, 0 }, { 1, 1, 1 } } }
end
for name, arguments in pairs {
  bounds = square,
  bvh = square,
  normals = function()
    return square(), {}
  end,
  raycast = function()
    return mesh.bvh(square()), square().positions, { 0, 1, 0 }, { limit = 1 }
  end,
  closest = function()
    return mesh.bvh(square()), square().positions, { limit = 1 }
  end,
  distance_field = function()
    return square(), { 2, 2, 2 }, box()
  end,
  from_volume = function()
    return cl.buffer("float", { 2, 2, 2 }), { level = 1, cap = true, bounds = box().bounds }
  end,
  from_heights = function()
    return grid(), box()
  end,
  rasterize = function()
    return square(), { 2, 2 }
  end,
  scatter = function()
    return square(), 2, { seed = 1 }
  end,
} do
  slow["mesh." .. name] = function()
    return mesh[name], arguments()
  end
end
local libraries = { array = array, fft = fft, filter = filter, noise = noise, random = random, spatial = spatial }
for library, functions in pairs(libraries) do
  for name, call in pairs(functions) do
    slow[library .. "." .. name] = slow[library .. "." .. name]
      or function()
        if library == "noise" then
          return call, { 4, 4 }, { seed = 1, frequency = 2, octaves = 2, offset = { 1, 1 }, tile = true }
        elseif library == "random" then
          return call, name == "bits" and "uint" or "float", { 4, 4 }, { seed = 1 }
        end
        return call, grid(), {}
      end
  end
end
for name, call in pairs(cl) do
  if type(call) == "function" and not slow[name] then
    local args = right[name] or error("there is no right call of cl." .. name)
    others["cl." .. name] = function()
      return call, args()
    end
  end
end

return { quick = others, slow = slow, pick = pick, grid = grid, ints = ints, picture = picture, program = program }

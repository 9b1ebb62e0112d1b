-- What the tests of the standard library share: paths, sizes and types to suit the driver, and seeded data.
local check = require "check"
local cl = require "cl"
local target = require "cl.private.target"
local support = {}

local platform = check.device.platform
support.simulated = platform == "Oclgrind"
support.gpu = check.device.type == "gpu" and not check.imitated
support.doubles = check.device:has "cl_khr_fp64"

-- The device's own path comes first, and gets the most types.
local paths = { target.path() }
for _, name in ipairs { "serial", "grouped" } do
  -- rusticl can run neither: it cuts long loops short, and refuses large groups.
  if target.paths[name] ~= paths[1] and platform ~= "rusticl" and not check.imitated then
    paths[#paths + 1] = target.paths[name]
  end
end

function support.on_path(path, name, body)
  target.forced = path
  check.case(("%s (%s)"):format(name, path.name), function()
    body(path == paths[1])
  end)
  target.forced = nil
end

-- Runs `body(own)` on each path; `own` is true on the one that the device chooses.
function support.case(name, body)
  for _, path in ipairs(paths) do
    support.on_path(path, name, body)
  end
end

support.sizes = support.simulated and { 0, 1, 257, 4099 } or { 0, 1, 2, 31, 1024, 4099, 16384, 40009 }

local ALL = { "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float" }
ALL[#ALL + 1] = support.doubles and "double" or nil

-- Every scalar type where that is affordable, and otherwise those given.
function support.types(own, ...)
  local is_slow = support.simulated or check.imitated or platform == "rusticl"
  return (support.gpu or (own and not is_slow)) and ALL or { ... }
end

function support.is_float(name)
  return name == "half" or name == "float" or name == "double"
end

-- Integers over the type's whole range; for floats, small multiples of a quarter, whose sums are exact.
function support.values(name, count)
  local spare = 64 - 8 * cl.type(name).size
  return check.list(count, function()
    if support.is_float(name) then
      return math.random(-32, 32) / 4
    end
    return name:find "^u" and math.random(0) >> spare or math.random(0) // (1 << spare)
  end)
end

function support.less(name)
  return name == "ulong" and math.ult or function(a, b)
    return a < b
  end
end

function support.near(actual, expected, tolerance, note)
  if type(expected) == "table" then
    check.equal(#actual, #expected, note)
    for i = 1, #expected do
      support.near(actual[i], expected[i], tolerance, note)
    end
  elseif actual ~= expected and (actual ~= actual or math.abs(actual - expected) > tolerance) then
    error(("%s: expected %s within %g, got %s"):format(note or "value", expected, tolerance, actual), 2)
  end
end

-- The warnings that `body` gives, in place of showing them, and then its result.
function support.warnings(body, ...)
  local original, messages = rawget(cl, "warn"), {}
  rawset(cl, "warn", function(message)
    messages[#messages + 1] = message
  end)
  local ok, result = pcall(body, ...)
  rawset(cl, "warn", original)
  if not ok then
    error(result, 0)
  end
  return messages, result
end

-- The result of `body`, which must give one warning that holds each of the given strings.
function support.warns(body, ...)
  local messages, result = support.warnings(body)
  check.equal(#messages, 1, "the number of warnings")
  for _, part in ipairs { ... } do
    if not messages[1]:find(part, 1, true) then
      error(("%q is not in: %s"):format(part, messages[1]), 2)
    end
  end
  return result
end

-- The result of a call that must give no warning.
function support.quiet(body, ...)
  local messages, result = support.warnings(body, ...)
  check.equal(messages, {}, "warnings")
  return result
end

-- The indices, from 0, of a stable sort.
function support.order_of(keys, less)
  local order = check.list(#keys, math.abs)
  table.sort(order, function(i, j)
    local a, b = keys[i + 1], keys[j + 1]
    return less(a, b) or (not less(b, a) and i < j)
  end)
  return order
end

function support.pick(values, order)
  return check.list(#order, function(i)
    return values[order[i + 1] + 1]
  end)
end

function support.particle()
  local source = "typedef struct { char tag; float3 at; int id; short pair[2]; } Particle;"
  return cl.type(cl.source(source .. "kernel void k(global Particle *p) {}"), "Particle")
end

function support.particles(count)
  return check.list(count, function(i)
    return { tag = i % 100, at = { i, 0.5, -i }, id = i, pair = { 1, i % 7 } }
  end)
end

return support

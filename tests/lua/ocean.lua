-- scripts/ocean.lua, run for two periods. A flipbook holds only one, so the frames are called from here.
local check = require "check"
local cl = require "cl"

-- The largest difference between two numbers, or two lists of the same form.
local function gap(a, b)
  if type(a) == "number" then
    return math.abs(a - b)
  end
  local most = 0
  for k = 1, #a do
    most = math.max(most, gap(a[k], b[k]))
  end
  return most
end

check.case("after its warm-up, the ocean moves from frame to frame and repeats after a period", function()
  check.needs(check.device.platform ~= "Oclgrind", "speed")
  local params, outputs, step, timing = { size = 24, across = 3, foaming = 1 }, {}, nil, nil
  rawset(cl, "param", function(name, default)
    params[name] = params[name] or default
    return params[name]
  end)
  rawset(cl, "on_frame", function(...)
    step, timing = ...
  end)
  rawset(cl, "output", function(name, buffer)
    outputs[name] = outputs[name] or {}
    table.insert(outputs[name], buffer:read())
  end)
  dofile((arg[0]:gsub("ocean%.lua$", "../../scripts/ocean.lua")))
  for index = 0, timing.warmup + 2 * timing.frames - 1 do
    step { time = index * timing.dt, dt = timing.dt, params = params }
  end

  for _, name in ipairs { "displacement", "normals", "foam" } do
    local frames = outputs[name]
    for k = timing.warmup + 1, timing.warmup + timing.frames do
      assert(gap(frames[k], frames[k + timing.frames]) < 1e-4 and gap(frames[k], frames[k + 1]) > 0.01, name)
    end
  end
end)

check.done()

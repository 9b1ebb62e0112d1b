-- Glowing ink in a tank. Drag to stir and add ink; the right button only stirs. Left alone, it stirs itself.
--   clhost scripts/fluid.lua --preview
local cl = require "cl"

local fluid = cl.program "kernels/fluid.cl"
local size = cl.param("size", 512, { min = 16, max = 2048, help = "Pixels along a side" })
local cells = cl.param("cells", 128, { min = 16, max = 512, help = "Cells of the flow along a side" })
cl.param("brush", 0.035, { min = 0.01, max = 0.2, live = true, help = "Its radius, as a fraction of the tank" })
cl.param("swirl", 5.0, { min = 0, max = 30, live = true, help = "How much small eddies are fed" })
cl.param("fade", 0.2, { min = 0, max = 3, live = true, help = "How fast the ink fades" })
cl.param("sweeps", 12, { min = 1, max = 200, live = true, help = "Of the pressure solver; more squeeze the ink less" })
cl.param("warm", "#ff7a29", { type = "color", live = true, help = "One ink" })
cl.param("cool", "#2994ff", { type = "color", live = true, help = "The other" })
cl.param("self_stir", true, { live = true, help = "Stir when the mouse does not" })

local IDLE_SECONDS = 3
local grid, canvas = { cells, cells }, { size, size }
-- All that one frame leaves for the next is in here, so that a rewind takes all of it back.
local tank = cl.keep("tank", function()
  local velocity, pressure, ink = cl.buffer("float2", grid), cl.buffer("float", grid), cl.buffer("float4", canvas)
  return { velocity = velocity, pressure = pressure, ink = ink, warm = false, time = 0, touched = -IDLE_SECONDS }
end, cells, size)
local moved, flow = cl.buffer("float2", grid), cl.buffer("float2", grid)
local curl, outflow = cl.buffer("float", grid), cl.buffer("float", grid)
local guess, carried = cl.buffer("float4", canvas), cl.buffer("float4", canvas)
local picture = cl.buffer("uchar4", canvas)

---Where one of the two spoons that stir by themselves is.
---@param time number
---@param side integer 1 or -1
---@return number[]
local function spoon(time, side)
  local angle, reach = 2.2 * time + 1.2 * math.sin(0.7 * time), 0.27 + 0.12 * math.sin(1.9 * time + side)
  return { 0.5 + side * reach * math.cos(angle), 0.5 + side * reach * math.sin(angle) }
end

---Drags the fluid along a line, leaving ink if there is a colour.
---@param frame cl.Frame
---@param dt number
---@param from number[]
---@param to number[]
---@param color? number[]
local function stroke(frame, dt, from, to, color)
  fluid.push(grid, tank.velocity, from, to, frame.params.brush, dt)
  if color then
    fluid.pour(canvas, tank.ink, from, to, frame.params.brush, dt, color)
  end
end

cl.action("clear", function()
  tank.ink:fill(0)
end)

cl.on_frame(function(frame)
  local params, mouse, dt = frame.params, frame.mouse, math.min(frame.dt, 1 / 30)
  local at = (mouse.left or mouse.right) and { mouse.u, mouse.v } or nil
  if at then
    -- Each stroke takes the other ink.
    if not tank.held then
      tank.warm = not tank.warm
    end
    stroke(frame, dt, tank.held or at, at, mouse.left and (tank.warm and params.warm or params.cool) or nil)
    tank.touched = frame.time
  elseif params.self_stir and frame.time - tank.touched >= IDLE_SECONDS then
    stroke(frame, dt, spoon(tank.time, 1), spoon(tank.time + dt, 1), params.warm)
    stroke(frame, dt, spoon(tank.time, -1), spoon(tank.time + dt, -1), params.cool)
  end
  tank.held, tank.time = at, tank.time + dt

  -- The flow carries itself along, and then pressure takes away whatever would pile fluid up.
  fluid.measure_curl(grid, tank.velocity, curl)
  fluid.advect(grid, tank.velocity, curl, moved, params.swirl, dt)
  fluid.measure_outflow(grid, moved, outflow)
  for half = 1, 2 * params.sweeps do
    fluid.relax({ (cells + 1) // 2, cells }, outflow, tank.pressure, half % 2)
  end
  fluid.project(grid, moved, tank.pressure, tank.velocity)

  fluid.center(grid, tank.velocity, flow)
  fluid.guess_ink(canvas, flow, grid, tank.ink, guess, dt)
  fluid.carry_ink(canvas, flow, grid, tank.ink, guess, carried, dt, math.exp(-params.fade * dt))
  tank.ink, carried = carried, tank.ink
  fluid.paint(canvas, tank.ink, picture)

  cl.output("picture", picture, { tolerance = { abs = 2, outliers = 0.005 } })
  cl.output("velocity", tank.velocity, { view = "heat", range = { 0, 0.8 }, tolerance = 1e-3 })
  cl.output("curl", curl, { view = "signed", range = { -25, 25 }, tolerance = 0.02 })
end, { frames = 300 })

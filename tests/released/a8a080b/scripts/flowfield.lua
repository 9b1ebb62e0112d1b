-- A crowd finds its way to a goal. Kernels make the map and move the agents; between them, Lua runs Dijkstra's search.
--   clhost scripts/flowfield.lua --preview
local cl = require "cl"

local field = cl.program "kernels/flowfield.cl"
local size = cl.param("size", 256, { min = 16, max = 1024, help = "Cells along a side" })
local seed = cl.param("seed", 1, { min = 0, max = 9999, help = "Picks the map" })
local count = cl.param("count", 3000, { min = 1, max = 100000, help = "Agents in the crowd" })
local goal = { size // 2, size // 2 }

---Adds to a binary heap, which is two lists: cells, and the distances that order them.
---@param cells integer[]
---@param keys number[]
---@param cell integer
---@param key number
local function push(cells, keys, cell, key)
  local i = #keys + 1
  while i > 1 and keys[i // 2] > key do
    cells[i], keys[i] = cells[i // 2], keys[i // 2]
    i = i // 2
  end
  cells[i], keys[i] = cell, key
end

---Takes the nearest cell off the heap.
---@param cells integer[]
---@param keys number[]
---@return integer cell
---@return number key
local function pop(cells, keys)
  local cell, key, last = cells[1], keys[1], #keys
  local i, child = 1, 2
  while child < last do
    if keys[child + 1] < keys[child] then
      child = child + 1
    end
    if keys[child] >= keys[last] then
      break
    end
    cells[i], keys[i] = cells[child], keys[child]
    i, child = child, 2 * child
  end
  cells[i], keys[i] = cells[last], keys[last]
  cells[last], keys[last] = nil, nil
  return cell, key
end

---The cheapest way from every cell to the goal. A step costs its length times the mean of its two cells' costs.
---@param cost cl.View
---@param distance cl.View
---@param start integer[] the goal's x and y
local function dijkstra(cost, distance, start)
  local w, h = cost.shape[1], cost.shape[2]
  local cells, keys, best = {}, {}, {} -- `best` keeps Lua's full precision, which `distance` would round
  push(cells, keys, start[2] * w + start[1], 0)
  best[cells[1]] = 0
  while #keys > 0 do
    local cell, far = pop(cells, keys)
    if far == best[cell] then -- or else a shorter way was found after this one was pushed
      distance[cell] = far
      local x, y, own = cell % w, cell // w, cost[cell]
      for ny = math.max(y - 1, 0), math.min(y + 1, h - 1) do
        for nx = math.max(x - 1, 0), math.min(x + 1, w - 1) do
          local other = ny * w + nx
          local through = far + math.sqrt((nx - x) ^ 2 + (ny - y) ^ 2) * (own + cost[other]) / 2
          if through < (best[other] or math.huge) then
            best[other] = through
            push(cells, keys, other, through)
          end
        end
      end
    end
  end
end

-- The search is a step in the queue like the kernels around it, so the script never waits for it.
local cost, distance = cl.buffer("float", { size, size }), cl.buffer("float", { size, size })
field.make_cost(cost, cost, goal, seed)
cl.native(dijkstra)(cl.const(cost), distance, goal)
cl.output("cost", cost, { tolerance = 0.005 })
cl.output("distance", distance, { view = "heat", tolerance = 0.005 })

local canvas = { 3 * size, 3 * size }
local ground, picture = cl.buffer("float4", canvas), cl.buffer("uchar4", canvas)
field.paint_ground(canvas, cost, distance, cost.shape, ground)

local crowd = cl.keep("crowd", function()
  local agents = cl.buffer("float2", count)
  field.scatter(agents, agents, cost, cost.shape)
  return { agents = agents, ink = cl.buffer("uint4", canvas) }
end, size, seed, count)

cl.on_frame(function(frame)
  field.walk(crowd.agents, {
    agents = crowd.agents,
    cost = cost,
    distance = distance,
    size = cost.shape,
    ink = crowd.ink,
    canvas = canvas,
    frame = frame.index,
  })
  field.paint(canvas, ground, crowd.ink, picture)
  cl.output("agents", crowd.agents, { tolerance = 1e-4 })
  cl.output("picture", picture, { tolerance = { abs = 1, outliers = 0.002 } })
end, { frames = 200 })

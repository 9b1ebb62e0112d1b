-- Stir the ink to float the duck into the ring. Edit scripts/fluid.lua or its kernels while you play.
--   love examples/love [SCRIPT]
local Host = require "clhost"
local ffi = require "ffi"

-- Places and sizes are fractions of the window.
local RING_RADIUS, DUCK_RADIUS = 0.07, 0.022
local duck, ring, score = { x = 0.3, y = 0.7 }, { x = 0.7, y = 0.7 }, 0

---@type love.Host
local host
---@type string?
local report
---@type any, any
local pixels, texture
---The fluid's velocity under the duck, in windows a second.
local current = { x = 0, y = 0 }

---@param args string[]
function love.load(args)
  host = Host.new(args[1] or Host.ROOT .. "scripts/fluid.lua")
  host:set_param("self_stir", "false")
end

---@param memory any
---@param bytes integer
---@param width number
---@param height number
local function take_picture(memory, bytes, width, height)
  if not pixels or pixels:getWidth() ~= width or pixels:getHeight() ~= height then
    pixels = love.image.newImageData(width, height, "rgba8")
    texture = love.graphics.newImage(pixels)
  end
  ffi.copy(pixels:getFFIPointer(), memory, bytes)
  texture:replacePixels(pixels)
end

---@param memory any
---@param width number
---@param height number
local function take_velocity(memory, _, width, height)
  local cell = ffi.cast("const float *", memory)
    + 2 * (math.floor(duck.y * height) * width + math.floor(duck.x * width))
  -- An edit can fill the tank with NaN, which is unequal to itself.
  current = cell[0] == cell[0] and cell[1] == cell[1] and { x = cell[0], y = cell[1] } or { x = 0, y = 0 }
end

---@param place number
---@return number
local function in_tank(place)
  return math.min(math.max(place, 2 * DUCK_RADIUS), 1 - 2 * DUCK_RADIUS)
end

---@param dt number
function love.update(dt)
  host:set_mouse(love.mouse.getX(), love.mouse.getY(), love.mouse.isDown(1), love.mouse.isDown(2))
  report = host:tick(dt)
  host:on_news("picture", "uchar4", take_picture)
  host:on_news("velocity", "float2", take_velocity)

  duck.x, duck.y = in_tank(duck.x + current.x * dt), in_tank(duck.y + current.y * dt)
  if (duck.x - ring.x) ^ 2 + (duck.y - ring.y) ^ 2 < RING_RADIUS ^ 2 then
    score, ring = score + 1, { x = 0.15 + 0.7 * love.math.random(), y = 0.15 + 0.7 * love.math.random() }
  end
end

function love.draw()
  local graphics, size = love.graphics, love.graphics.getWidth()
  graphics.setColor(1, 1, 1)
  if texture then
    graphics.draw(texture, 0, 0, 0, size / texture:getWidth(), size / texture:getHeight())
  end
  graphics.setLineWidth(3)
  graphics.circle("line", ring.x * size, ring.y * size, RING_RADIUS * size)
  graphics.print(
    ("Rings: %d    Drag to stir the duck into the ring. Space clears the ink."):format(score),
    10,
    size - 24
  )

  local x, y, radius = duck.x * size, duck.y * size, DUCK_RADIUS * size
  graphics.setColor(1, 0.5, 0)
  graphics.ellipse("fill", x + 1.4 * radius, y - 0.8 * radius, 0.5 * radius, 0.2 * radius)
  graphics.setColor(1, 1, 0)
  graphics.ellipse("fill", x, y, 1.2 * radius, 0.8 * radius)
  graphics.circle("fill", x + 0.6 * radius, y - 0.9 * radius, 0.6 * radius)

  if report then
    graphics.setColor(0.6, 0, 0)
    graphics.rectangle("fill", 0, 0, size, 140)
    graphics.setColor(1, 1, 1)
    graphics.printf(report, 10, 10, size - 20)
  end
end

---@param key string
function love.keypressed(key)
  if key == "space" then
    host:action "clear"
  elseif key == "escape" then
    love.event.quit()
  end
end

function love.quit()
  host:close()
end

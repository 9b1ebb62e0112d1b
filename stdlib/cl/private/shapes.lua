-- Shapes and their axes. Here a shape is always a list of one to three sides, and a size has all three.
local expect = require "cl.private.expect"
local shapes = {}

---@alias cl.Axis "x"|"y"|"z"

local NUMBERS, NAMES = { x = 1, y = 2, z = 3 }, { "x", "x and y", "x, y and z" }

---@param shape integer[]
---@return integer[] size
function shapes.size(shape)
  return { shape[1], shape[2] or 1, shape[3] or 1 }
end

---@param shape integer[]
---@return integer
function shapes.count(shape)
  return shape[1] * (shape[2] or 1) * (shape[3] or 1)
end

--- The distance in memory between neighbours along an axis.
---@param shape integer[]
---@param axis integer
---@return integer
function shapes.stride(shape, axis)
  return (axis > 1 and shape[1] or 1) * (axis > 2 and shape[2] or 1)
end

--- Whether two shapes are the same, but for sides of 1 at their ends.
---@param a integer[]
---@param b integer[]
---@return boolean
function shapes.agree(a, b)
  return a[1] == b[1] and (a[2] or 1) == (b[2] or 1) and (a[3] or 1) == (b[3] or 1)
end

---@param shape integer[]
---@return string
function shapes.show(shape)
  return table.concat(shape, " x ")
end

--- Checks the name of one of a shape's axes.
---@param who string
---@param name any
---@param shape integer[]
---@return integer axis 1 for x
function shapes.axis(who, name, shape)
  local axis = NUMBERS[name]
  if not axis then
    local message = '%s takes "x", "y" or "z" as an axis, not %s; x runs along a row, and is the last axis in NumPy'
    expect.fail(message, who, expect.show(name))
  elseif axis > #shape then
    local message = "%s finds no axis %s in the shape %s, which has only %s; b:as(type, shape) gives a buffer more"
    expect.fail(message, who, name, shapes.show(shape), NAMES[#shape])
  end
  return axis
end

--- Checks the names of several axes, such as `"yx"`.
---@param who string
---@param names any
---@param shape integer[]
---@return integer[] axes in the order given
function shapes.axes(who, names, shape)
  if type(names) ~= "string" or not names:find "^[xyz]+$" or names:find "(.).*%1" then
    expect.fail('%s takes the names of different axes, such as "x" or "xy", not %s', who, expect.show(names))
  end
  local axes = {}
  for name in names:gmatch "." do
    axes[#axes + 1] = shapes.axis(who, name, shape)
  end
  return axes
end

--- A buffer seen as lines along one axis. Element `n` of a line is at `(block * extent + n) * stride + column`.
---@class cl.private.Lines
---@field extent integer The elements in a line.
---@field stride integer The distance between them, and so the number of lines side by side in a block.
---@field blocks integer
---@field count integer Of lines.

---@param shape integer[]
---@param axis integer
---@return cl.private.Lines
function shapes.lines(shape, axis)
  local stride, blocks = shapes.stride(shape, axis), 1
  for later = axis + 1, #shape do
    blocks = blocks * shape[later]
  end
  return { extent = shape[axis], stride = stride, blocks = blocks, count = stride * blocks }
end

return shapes

-- Settles the shape of an expression's result, and which operands stretch to it.
local expect = require "cl.private.expect"
local shapes = require "cl.private.shapes"
local M = {}

local WAYS_OUT = "each side must be the same or 1. b:as(type, shape) gives a buffer another shape, "
  .. "and %s(x, y) or sample(%s, uv) reads one of any shape"

---@param operand cl.private.Operand
---@return string
local function describe(operand)
  return ("'%s' is %s"):format(operand.name, shapes.show(operand.shape))
end

--- Has each operand stretch to a shape, which it must be able to.
---@param who string
---@param paired cl.private.Operand[]
---@param shape integer[]
function M.stretch(who, paired, shape)
  for _, operand in ipairs(paired) do
    for axis, side in ipairs(operand.shape) do
      if side ~= 1 and side ~= (shape[axis] or 1) then
        local message = "%s cannot stretch '%s' from %s to %s: " .. WAYS_OUT
        local name = operand.name
        expect.fail(message, who, name, shapes.show(operand.shape), shapes.show(shape), name, name)
      end
    end
    operand.is_stretched = not shapes.agree(operand.shape, shape)
  end
end

--- The shape that all the operands stretch to.
---@param who string
---@param paired cl.private.Operand[]
---@return integer[]
local function joint_shape(who, paired)
  local shape, owners = {}, {}
  for _, operand in ipairs(paired) do
    for axis, side in ipairs(operand.shape) do
      if (shape[axis] or 1) == 1 then
        shape[axis], owners[axis] = side, operand
      elseif side ~= 1 and side ~= shape[axis] then
        local message =
          "%s needs buffers of one length, or shapes that broadcast, but '%s' has %d elements, shaped %s, and %s: "
        local name, count, sides = operand.name, shapes.count(operand.shape), shapes.show(operand.shape)
        expect.fail(message .. WAYS_OUT, who, name, count, sides, describe(owners[axis]), name, name)
      end
    end
  end
  return shape
end

--- The shape for operands that each have an element for each of the result's. Those of one length pair up in the order
--- of memory, whatever their shapes.
---@param who string
---@param paired cl.private.Operand[] not empty
---@param leader? cl.private.Operand the one whose shape the result must have
---@return integer[] shape
---@return boolean has_warned
function M.pair(who, paired, leader)
  local first, odd = leader or paired[1], nil
  local shape = first.shape --[[@as integer[] ]]
  for _, operand in ipairs(paired) do
    if shapes.count(operand.shape) ~= shapes.count(shape) then
      shape = leader and shape or joint_shape(who, paired)
      M.stretch(who, paired, shape)
      return shape, false
    end
    odd = odd or (not shapes.agree(operand.shape, shape) and operand or nil)
  end
  if odd then
    local advice = "to pair them quietly, give them one shape with b:as(type, shape)"
    expect.warn(
      who .. " pairs buffers of one length in the order of memory, though their shapes disagree",
      describe(first) .. " and " .. describe(odd),
      leader and advice or advice .. "; to stretch their sides of 1, give the option shape"
    )
  end
  return shape, odd ~= nil
end

--- The shape for operands that are all read by their coordinates: that of the largest.
---@param who string
---@param indexed cl.private.Operand[] not empty
---@return integer[] shape
---@return boolean has_warned
function M.largest(who, indexed)
  local largest = indexed[1]
  for _, operand in ipairs(indexed) do
    largest = shapes.count(operand.shape) > shapes.count(largest.shape) and operand or largest
  end
  for _, operand in ipairs(indexed) do
    if not shapes.agree(operand.shape, largest.shape) then
      local detail = describe(largest) .. " and " .. describe(operand)
      expect.warn(who .. " takes the shape of the largest buffer that it indexes", detail, "give the option shape")
      return largest.shape, true
    end
  end
  return largest.shape, false
end

return M

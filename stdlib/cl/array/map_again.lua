-- A short cut for an `array.map` that is like the last one with its expression, as nearly all in a loop are.
-- It takes only what is sure to need no error or warning, and leaves the rest to `cl.array.map`.
local facts = require "cl.private.facts"
local target = require "cl.private.target"
local M = {}

-- The kinds of number that are passed as they are. A buffer's kind is the name of its type.
local SMALL_INTEGER, SMALL_FLOAT = 1, 2
local NO_OPTIONS = {}

---@class cl.private.LastMap
---@field names string[] Of the operands, in order.
---@field kinds (string|integer)[]
---@field asked? cl.TypeName The option `type`, or else the type of `into`.
---@field result string The result's type.
---@field kernel cl.Kernel
---@field tiled cl.private.Tiled

---@return table<string, cl.private.LastMap> calls by their expressions
local function no_calls()
  return {}
end

---@param value any
---@return string|integer|nil
local function kind_of(value)
  if type(value) == "userdata" then
    local buffer = facts.of(value)
    return buffer and type(buffer.type) == "string" and buffer.type --[[@as string]] or nil
  end
  local number = math.type(value)
  if number and value >= -(1 << 24) and value <= 1 << 24 then
    return number == "integer" and SMALL_INTEGER or SMALL_FLOAT
  end
end

--- Notes a call that has succeeded, and had no `operand_types`.
---@param expression string
---@param operands table
---@param last { names: string[], asked?: cl.TypeName, result: string, tiled: cl.private.Tiled }
function M.remember(expression, operands, last)
  ---@cast last cl.private.LastMap
  last.kinds, last.kernel = {}, last.tiled.program.map
  for k, name in ipairs(last.names) do
    last.kinds[k] = kind_of(operands[name])
    if not last.kinds[k] then
      return
    end
  end
  -- One that includes a header has to be built through the host each time, as `target.once` explains.
  target.once("last maps", no_calls)[expression] = not expression:find('"', 1, true) and last or nil
end

---@param last cl.private.LastMap
---@param operands table
---@param options table
---@return cl.Buffer?
local function launch(last, operands, options)
  local names, kinds, into, given = last.names, last.kinds, options.into, 0
  for name in pairs(options) do
    if name ~= "into" and name ~= "type" then
      return nil
    end
  end
  local into_type = into ~= nil and kind_of(into) or nil
  for _ in pairs(operands) do
    given = given + 1
  end
  if given ~= #names or (options.type or into_type) ~= last.asked or (into ~= nil and into_type ~= last.result) then
    return nil
  end

  local arguments, first, count = {}, nil, into and facts.of(into).count
  for k = 1, given do
    local value = operands[names[k]]
    local buffer = type(value) == "userdata" and facts.of(value)
    if buffer then
      first, count = first or buffer, count or buffer.count
      if buffer.type ~= kinds[k] or buffer.count ~= count then
        return nil
      end
    elseif kind_of(value) ~= kinds[k] then
      return nil
    end
    arguments[k] = value
  end
  ---@cast first cl.private.Facts
  local result, tiled = into or target.scratch(last.result, first.shape), last.tiled
  last.kernel(target.tiles(count, tiled.tile) * tiled.group, result, count, table.unpack(arguments))
  return result
end

--- The result, or nil if this call is not like the last.
---@param expression any
---@param operands any
---@param options any
---@return cl.Buffer?
function M.attempt(expression, operands, options)
  local last = target.once("last maps", no_calls)[expression]
  if not last or type(operands) ~= "table" or (options ~= nil and type(options) ~= "table") then
    return nil
  end
  -- What raises here has queued nothing, and `cl.array.map` will say why in its own terms.
  local ok, result = pcall(launch, last, operands, options or NO_OPTIONS)
  return ok and result or nil
end

return M

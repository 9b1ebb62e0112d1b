-- What never changes of a buffer, remembered because asking the host costs a tenth of a launch each time.
local expect = require "cl.private.expect"
local facts = {}

---@class cl.private.Facts
---@field type cl.TypeName
---@field count integer
---@field shape integer[]
---@field sides string The shape, as text.
---@field kind? string The type and then the sides. A buffer of structs has none.

--- Those that have been asked for. The quickest paths look here first, to spare themselves a call.
---@type table<cl.Buffer, cl.private.Facts>
local known = setmetatable({}, { __mode = "k" })
facts.known = known

--- Nil for anything but a buffer. A buffer that has been released since it was last asked about keeps its facts.
---@param value any
---@return cl.private.Facts?
function facts.of(value)
  local found = known[value]
  if not found and expect.is_buffer(value) then
    local name, shape = value.type, value.shape
    local sides = " " .. (shape[2] and table.concat(shape, " ") or shape[1])
    local kind = type(name) == "string" and name .. sides or nil
    found = { type = name, count = #value, shape = shape, sides = sides, kind = kind }
    known[value] = found
  end
  return found
end

return facts

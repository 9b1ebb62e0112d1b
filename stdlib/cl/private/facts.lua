-- What never changes of a buffer, remembered because asking the host costs a tenth of a launch each time.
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

---@param value any
---@return boolean
local function has_bytes_and_no_format(value)
  return value.bytes ~= nil and value.format == nil
end

--- Asks the host, so it is false for one that has been released.
---@param value any
---@return boolean
function facts.is_buffer(value)
  -- The host's other objects raise when asked for a member that they lack.
  return type(value) == "userdata" and select(2, pcall(has_bytes_and_no_format, value)) == true
end

--- Nil for anything but a buffer. A buffer that has been released since it was last asked about keeps its facts.
---@param value any
---@return cl.private.Facts?
function facts.of(value)
  local found = known[value]
  if not found and facts.is_buffer(value) then
    local name, shape = value.type, value.shape
    local sides = " " .. (shape[2] and table.concat(shape, " ") or shape[1])
    local kind = type(name) == "string" and name .. sides or nil
    found = { type = name, count = #value, shape = shape, sides = sides, kind = kind }
    known[value] = found
  end
  return found
end

return facts

-- Checks on what a script passes to the library. `who` is the function's name, as in "array.sort".
local cl = require "cl"
local facts = require "cl.private.facts"
local expect = {}

local INVALID_VALUE = -30

-- How many different details one warning gives before it leaves them out.
local MOST_DETAILS = 20

local WHOLE_BUFFER = 'it takes the whole buffer, so pass buffer:slice(offset, count) for a part, or { axis = "x" }'

-- What an argument too many probably means, for the functions that take few options or none.
local PROBABLY_MEANT = {
  ["array.min"] = 'for the lesser of two at each element, use array.map("a < b ? a : b", { a = ..., b = ... })',
  ["array.max"] = 'for the greater of two at each element, use array.map("a > b ? a : b", { a = ..., b = ... })',
  ["array.sum"] = WHOLE_BUFFER .. '; to add two, use array.map("a + b", { a = ..., b = ... })',
  ["array.mean"] = WHOLE_BUFFER,
  ["array.count"] = 'to count where a condition holds, use array.count("x > 0", { x = ... })',
  ["array.argmin"] = WHOLE_BUFFER,
  ["array.argmax"] = WHOLE_BUFFER,
  ["array.dot"] = "it gives one number, from two whole buffers",
  ["array.reduce"] = "it gives one value, and array.scan gives the running results",
}

--- The details given so far, for each problem.
---@type table<string, { count: integer, seen: table<string, boolean> }>
local details = {}

---@param message string a format
---@param ... any
function expect.fail(message, ...)
  error(cl.error { message = message:format(...), code = INVALID_VALUE })
end

---@param value any
---@return string
function expect.show(value)
  if type(value) == "table" then
    return "a table"
  end
  return type(value) == "string" and ("'%s'"):format(value) or tostring(value)
end

--- Warns "problem (detail); advice". The host shows each message once for a line, so a detail that changes on every
--- frame would never stop. After a few, new details are left out.
---@param problem string
---@param detail string
---@param advice string
function expect.warn(problem, detail, advice)
  local given = details[problem] or { count = 0, seen = {} }
  details[problem] = given
  if not given.seen[detail] and given.count < MOST_DETAILS then
    given.seen[detail], given.count = true, given.count + 1
  end
  cl.warn(("%s%s; %s"):format(problem, given.seen[detail] and (" (%s)"):format(detail) or "", advice))
end

--- Warns of each argument after those that a function takes, unless it is nil. Public functions annotate these as
--- `... nil`, so that an editor objects to them too.
---@param who string
---@param taken integer how many arguments the function takes
---@param ... any the rest
function expect.no_more(who, taken, ...)
  for k = 1, select("#", ...) do
    local value = select(k, ...)
    if value ~= nil then
      local problem = ("%s ignores argument %d"):format(who, taken + k)
      local advice = PROBABLY_MEANT[who] or ("options go by name in one table, as argument %d"):format(taken)
      expect.warn(problem, expect.show(value), advice)
    end
  end
end

---@param a string
---@param b string
---@return integer
local function edit_distance(a, b)
  local above = {}
  for j = 0, #b do
    above[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] = math.min(row[j - 1] + 1, above[j] + 1, above[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
    end
    above = row
  end
  return above[#b]
end

---@param name any
---@param known string[]
---@return string? hint nil if the name is known
local function suggest(name, known)
  for k = 1, #known do
    if known[k] == name then
      return nil
    end
  end
  local nearest, least = nil, math.max(2, #tostring(name) // 2) + 1
  for _, candidate in ipairs(known) do
    local distance = edit_distance(tostring(name), candidate)
    if distance < least then
      nearest, least = candidate, distance
    end
  end
  return nearest and ("did you mean '%s'?"):format(nearest) or "it has " .. table.concat(known, ", ")
end

--- What to say of the first of these options that is not known.
---@param options table
---@param known string[]
---@return string? complaint
function expect.unknown_option(options, known)
  for name in pairs(options) do
    local hint = suggest(name, known)
    if hint then
      return ("option %s; %s"):format(expect.show(name), hint)
    end
  end
end

---@param who string
---@param options any
---@param known string[]
---@return table
function expect.options(who, options, known)
  if options ~= nil and type(options) ~= "table" then
    expect.fail("%s takes a table of options, not %s", who, expect.show(options))
  end
  local complaint = options and expect.unknown_option(options, known)
  if complaint then
    expect.fail("%s has no %s", who, complaint)
  end
  return options or {}
end

---@param who string
---@param what string
---@param value any
---@param choices string[] the first is the default
---@return string
function expect.choice(who, what, value, choices)
  local hint = value ~= nil and suggest(value, choices)
  if hint then
    expect.fail("%s has no %s %s; %s", who, what, expect.show(value), hint)
  end
  return value or choices[1]
end

expect.is_buffer = facts.is_buffer

---@param who string
---@param what string
---@param value any
function expect.buffer(who, what, value)
  if not expect.is_buffer(value) then
    expect.fail("%s takes a buffer as %s, not %s", who, what, expect.show(value))
  end
end

---@param who string
---@param what string
---@param value any
---@param low integer
---@param high integer
---@return integer
function expect.integer(who, what, value, low, high)
  local integer = type(value) == "number" and math.tointeger(value)
  if not integer or integer < low or integer > high then
    local limits = low > math.mininteger and (" from %d to %d"):format(low, high) or ""
    expect.fail("%s takes an integer%s as %s, not %s", who, limits, what, expect.show(value))
  end
  return integer --[[@as integer]]
end

---@param who string
---@param what string
---@param value any
---@param low? number
---@return number
function expect.number(who, what, value, low)
  if type(value) ~= "number" or value - value ~= 0 or value < (low or value) then
    local limit = low and (" of at least %g"):format(low) or ""
    expect.fail("%s takes a finite number%s as %s, not %s", who, limit, what, expect.show(value))
  end
  return value
end

---@param who string
---@param what string
---@param value any
---@return boolean
function expect.flag(who, what, value)
  if value ~= nil and type(value) ~= "boolean" then
    expect.fail("%s takes true or false as %s, not %s", who, what, expect.show(value))
  end
  return value == true
end

---@param who string
---@param value any
function expect.expression(who, value)
  if type(value) ~= "string" or not value:find "%S" then
    expect.fail("%s takes an OpenCL C expression in a string, not %s", who, expect.show(value))
  end
end

---@param who string
---@param shape any
---@return integer[] extents
---@return integer count
function expect.shape(who, shape)
  local given, extents, count = type(shape) == "table" and shape or { shape }, {}, 1
  if #given < 1 or #given > 3 then
    expect.fail("%s takes a count or {width, height[, depth]} as its shape, not %s", who, expect.show(shape))
  end
  for axis, extent in ipairs(given) do
    extents[axis] = expect.integer(who, "an extent", extent, 0, 1 << 48)
    count = count * extents[axis]
  end
  return extents, count
end

--- The buffer for a result: `into` if it fits, or a new one with undefined contents.
---@param who string
---@param into any
---@param element cl.TypeName
---@param shape cl.Shape
---@param ... cl.Buffer inputs that the result cannot overwrite
---@return cl.Buffer
function expect.result(who, into, element, shape, ...)
  if into == nil then
    return cl.buffer(element, shape, { zero = false })
  end
  local known, name = facts.of(into), element --[[@as string]]
  if not known then
    expect.buffer(who, "into", into)
  end
  ---@cast known -nil
  local count = type(shape) == "table" and shape[1] * (shape[2] or 1) * (shape[3] or 1) or shape
  local own = known.type --[[@as string]]
  if known.count ~= count or (own ~= name and cl.type(own) ~= cl.type(name)) then
    expect.fail("%s needs %d elements of %s as into, not %s", who, count, cl.type(name).name, into)
  end
  for k = 1, select("#", ...) do
    if into == select(k, ...) then
      expect.fail("%s cannot write into a buffer that it reads", who)
    end
  end
  return into
end

return expect

-- Which names an expression uses, and how. The macros in `code` count too, since they expand inside the expression.
local expect = require "cl.private.expect"
local M = {}

---@class cl.private.Mentions
---@field plain table<string, boolean> The names that stand by themselves.
---@field called table<string, boolean> Those that an argument list follows.
---@field readers table<string, table<integer, string>> For an indexed buffer, a macro for each count of coordinates.
---@field reach table<string, number> For such a buffer, how far from `at.x` it is read; infinite if unknown.
---@field sampled table<string, boolean> The buffers that are given to `sample`.
---@field has_fraction boolean Whether there may be a literal such as `0.5f`.
---@field expression string As it is to be compiled.
---@field code string The same.

local NAME = "[%a_][%w_]*"

---@param text string
---@return string
local function spaces(text)
  return (text:gsub("[^\n]", " "))
end

---@param text string
---@return string text of the same length, with spaces for its comments and strings
local function without_comments(text)
  return (text:gsub("/%*.-%*/", spaces):gsub("//[^\n]*", spaces):gsub('"[^"\n]*"', spaces))
end

---@param code string
---@return string text of the same length, with only the bodies of its macros
local function macro_bodies(code)
  local joined = without_comments(code):gsub("\\\n", "  ")
  return (
    joined:gsub("[^\n]+", function(line)
      local head = line:match("^%s*#%s*define%s+" .. NAME .. "%b()") or line:match("^%s*#%s*define%s+" .. NAME) or line
      return spaces(head) .. line:sub(#head + 1)
    end)
  )
end

--- The macro that reads an operand at these coordinates. OpenCL C has no macros with optional arguments, so only the
--- first form that is met keeps the operand's name. Messages can then quote the expression as the script has it.
---@param who string
---@param mentions cl.private.Mentions
---@param name string
---@param arguments string with its brackets
---@return string
local function reader_of(who, mentions, name, arguments)
  local count = 1 + select(2, arguments:sub(2, -2):gsub("%b()", ""):gsub(",", ""))
  if count > 3 or not arguments:find "[^%s()]" then
    expect.fail("%s reads an element of '%s' as %s(x), %s(x, y) or %s(x, y, z)", who, name, name, name, name)
  end
  local readers = mentions.readers[name] or { [count] = name }
  mentions.readers[name], readers[count] = readers, readers[count] or ("clhost_%s_%d"):format(name, count)
  return readers[count]
end

--- How far along x from `at` a read is, if it is written as `at.x` plus or minus a number.
---@param arguments string with its brackets
---@return number
local function reach_of(arguments)
  local first = arguments:gsub("%s", ""):match "^%(at%.x([^,)]*)"
  return first == "" and 0 or tonumber(first and first:match "^[-+]([1-9]%d?%d?)$" or "") or math.huge
end

--- Raises at a read such as `b(at)`, of which the compiler would say something obscure.
---@param who string
---@param name string
---@param arguments string with its brackets
---@param is_buffer table<string, boolean> for every operand
local function refuse_vector(who, name, arguments, is_buffer)
  local first, swizzle = arguments:match "^%(%s*([%w_]+)%s*%.?%s*([%w_]*)"
  local is_vector = swizzle == "" or swizzle == "xy" or swizzle == "xyz"
  if (first == "at" or first == "uv" or first == "uvw") and is_vector and is_buffer[first] == nil then
    local message = "%s takes coordinates one by one, as in %s(at.x, at.y); between elements, use sample(%s, uv)"
    expect.fail(message, who, name, name)
  end
end

--- Adds what one text mentions.
---@param who string
---@param mentions cl.private.Mentions
---@param text string
---@param visible string the parts of it to look at, in their places
---@param is_buffer table<string, boolean> for every operand
---@return string text with its readers' names
local function read(who, mentions, text, visible, is_buffer)
  mentions.has_fraction = mentions.has_fraction or (visible:find "%d[.eEpP]" or visible:find "%.%d") ~= nil
  visible = visible:gsub("%.%s*" .. NAME, spaces):gsub("%->%s*" .. NAME, spaces)
  if is_buffer.sample == nil then
    visible = visible:gsub("%f[%w_](sample%s*%(%s*)(" .. NAME .. ")(%s*,)", function(before, name, after)
      if is_buffer[name] then
        mentions.sampled[name] = true
        return before .. spaces(name) .. after
      end
    end)
  end
  local pieces, copied = {}, 1
  for from, name, to in visible:gmatch("()%f[%w_](" .. NAME .. ")()") do
    local arguments = visible:match("^%s*(%b())", to)
    if arguments and is_buffer[name] then
      pieces[#pieces + 1] = text:sub(copied, from - 1) .. reader_of(who, mentions, name, arguments)
      copied = to
      local written = text:match("^%s*(%b())", to) or ""
      refuse_vector(who, name, written, is_buffer)
      mentions.reach[name] = math.max(mentions.reach[name] or 0, reach_of(written))
    end
    (arguments and mentions.called or mentions.plain)[name] = true
  end
  return table.concat(pieces) .. text:sub(copied)
end

---@param who string
---@param expression string
---@param code string
---@param operands cl.private.Operand[]
---@return cl.private.Mentions
function M.find(who, expression, code, operands)
  local is_buffer = {}
  for _, operand in ipairs(operands) do
    is_buffer[operand.name] = operand.element ~= nil
  end
  ---@type cl.private.Mentions
  local mentions = {
    plain = {},
    called = {},
    readers = {},
    reach = {},
    sampled = {},
    has_fraction = false,
    expression = "",
    code = "",
  }
  mentions.expression = read(who, mentions, expression, without_comments(expression), is_buffer)
  mentions.code = read(who, mentions, code, macro_bodies(code), is_buffer)
  if expression:find "[{#]" or code:find "#" then
    -- A declaration or a macro could give `at` another meaning, or hide a read.
    mentions.reach = {}
  end
  return mentions
end

--- Whether the expression reads a buffer's elements by their places.
---@param mentions cl.private.Mentions
---@param name string
---@return boolean
function M.is_indexed(mentions, name)
  return mentions.readers[name] ~= nil or mentions.sampled[name] ~= nil
end

--- Whether a buffer has an element for each of the result's. One that is not mentioned at all has.
---@param mentions cl.private.Mentions
---@param name string
---@return boolean
function M.is_paired(mentions, name)
  return mentions.plain[name] or not M.is_indexed(mentions, name)
end

return M

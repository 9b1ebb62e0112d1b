-- Keeps a script out of the process's standard streams and locale, which belong to the tool that embeds the host.

---@class (exact) clhost.GuestHost
---@field print fun(text: string)
---@field forward clhost.Forward

---@type clhost.GuestHost
local host = ...
---@type table<string, any>
local globals = _G
local io, os, debug = globals.io, globals.os, globals.debug
local forward, pcall = host.forward, pcall
local select, type, error, concat, format, math_type = select, type, error, table.concat, string.format, math.type

---@return nil
local function nothing() end

--- Stands in for all three streams: what is written is printed, and there is nothing to read.
---@type table<string, function>
local console = { read = nothing, seek = nothing }

---@param ... string|number
---@return table console
function console.write(_, ...)
  local parts = { ... }
  for i = 1, select("#", ...) do
    if type(parts[i]) ~= "string" and type(parts[i]) ~= "number" then
      error(("bad argument #%d to 'write' (string expected, got %s)"):format(i, type(parts[i])), 2)
    end
    -- As a real file writes a float, with no ".0".
    parts[i] = math_type(parts[i]) == "float" and format("%.14g", parts[i]) or parts[i]
  end
  host.print(concat(parts))
  return console
end

---@return function
function console.lines()
  return nothing
end

for _, name in ipairs { "flush", "setvbuf", "close" } do
  console[name] = function()
    return console
  end
end

local real = { [io.stdin] = true, [io.stdout] = true, [io.stderr] = true }
io.stdin, io.stdout, io.stderr = console, console, console

--- Wraps `io.input` or `io.output`, so that the console is the default in place of a real stream.
---@param name string
---@return function
local function default_stream(name)
  local original = io[name]
  local stream = original()
  io[name] = function(file)
    local ok, result = pcall(original, file == console and stream or file)
    return forward(name, ok, real[result] and console or result)
  end
  return io[name]
end

local input, output, lines, close = default_stream "input", default_stream "output", io.lines, io.close

for name, default in pairs { read = input, write = output, flush = output } do
  local original = io[name]
  io[name] = function(...)
    if default() == console then
      local method = console[name] --[[@as fun(self: table, ...: any): any]]
      return method(console, ...)
    end
    return forward(name, pcall(original, ...))
  end
end

io.lines = function(path, ...)
  if path == nil and input() == console then
    return console.lines()
  end
  return forward("lines", pcall(lines, path, ...))
end

io.close = function(file)
  file = file or output()
  if file == console then
    return console
  end
  return forward("close", pcall(close, file))
end

local setlocale = os.setlocale

os.setlocale = function(locale, category)
  if locale ~= nil then
    return nil
  end
  return forward("setlocale", pcall(setlocale, nil, category))
end
debug.debug = nothing

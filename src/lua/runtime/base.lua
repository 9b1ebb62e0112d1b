-- Changes to Lua's own libraries, in every state. Each keeps its usual behaviour, and tells the host something.

---@class (exact) clhost.BaseHost
---@field stop_reason fun(): any Why the script must stop now, if it must.
---@field exit fun(status?: boolean|integer)
---@field print fun(text: string)
---@field opening fun(path: string, writes: boolean)

---@type clhost.BaseHost
local host = ...
---@type table<string, any>
local globals = _G
local error, select, tostring, type, concat = error, select, tostring, type, table.concat

math.randomseed(0)
globals.os.exit = host.exit

---@param ... any
function globals.print(...)
  local parts = { ... }
  for i = 1, select("#", ...) do
    parts[i] = tostring(parts[i])
  end
  host.print(concat(parts, "\t") .. "\n")
end

--- Passes on a protected call's results, unless it caught a cancellation or an exit.
---@param ok boolean
---@param ... any
---@return boolean ok
---@return any ...
local function unless_stopping(ok, ...)
  local reason = not ok and host.stop_reason()
  if reason then
    error(reason, 0)
  end
  return ok, ...
end

---@param library table
---@param name string
local function let_stops_through(library, name)
  local original = library[name]
  library[name] = function(...)
    return unless_stopping(original(...))
  end
end

let_stops_through(globals, "pcall")
let_stops_through(coroutine, "resume")
let_stops_through(coroutine, "close")

local original_xpcall = xpcall

---@param body function
---@param handler fun(problem: any): any
---@param ... any
---@return boolean ok
---@return any ...
function globals.xpcall(body, handler, ...)
  if type(handler) ~= "function" then
    error("bad argument #2 to 'xpcall' (function expected)", 2)
  end
  -- A cancellation is raised inside a hook, where a handler that loops could not be stopped.
  return unless_stopping(original_xpcall(body, function(problem)
    return host.stop_reason() or handler(problem)
  end, ...))
end

--- Has the host watch a file that a function reads, and leave alone one that it writes.
---@param library table
---@param name string
---@param writes fun(mode: any): boolean
local function report_files(library, name, writes)
  local original = library[name]
  library[name] = function(...)
    local path, mode = ...
    if type(path) == "string" then
      host.opening(path, writes(mode))
    end
    return original(...)
  end
end

---@return boolean
local function never()
  return false
end

report_files(globals, "dofile", never)
report_files(globals, "loadfile", never)
report_files(io, "input", never)
report_files(io, "lines", never)
report_files(io, "output", function()
  return true
end)
report_files(io, "open", function(mode)
  return type(mode) == "string" and mode:find "[wa+]" ~= nil
end)

-- Changes to Lua's own libraries, in every state. Each keeps its usual behaviour, and tells the host something.

---@class (exact) clhost.BaseHost
---@field stop_reason fun(): any Why the script must stop now, if it must.
---@field caught fun(problem: any): any Hears of an error that the script catches, and may add a hint to it.
---@field exit fun(status?: boolean|integer)
---@field print fun(text: string)
---@field is_watching boolean Whether an edit to a file runs the script again.
---@field opening fun(path: string, mode: string): boolean Says whether changes to the file must go through `changing`.
---@field changing fun(path: string, change: fun()) Runs `change`, which does not count as an edit of the file.
---@field forward? clhost.Forward Set here, for guest.lua.

---@type clhost.BaseHost
local host = ...
---@type table<string, any>
local globals = _G
local error, pcall, select, tonumber, tostring, type = error, pcall, select, tonumber, tostring, type
local concat, pack, unpack, gsub = table.concat, table.pack, table.unpack, string.gsub

--- Passes on the results of a protected call of one of Lua's own functions, or raises its error as if the script had
--- made the call: with the script's line, and the function's `name`. Called directly from a wrapper, the function would
--- blame the wrapper's line. Use it as a tail call: `return forward(name, pcall(original, ...))`.
---@alias clhost.Forward fun(name: string, ok: boolean, ...: any): ...: any
---@type clhost.Forward
local function forward(name, ok, ...)
  if ok then
    return ...
  end
  local problem = ...
  if type(problem) == "string" then
    problem = gsub(problem, "^(bad argument #%d+ to )'[^']*'", "%1'" .. name .. "'")
  end
  error(problem, 2)
end
host.forward = forward

math.randomseed(0)
globals.os.exit = host.exit

---@param ... any
function globals.print(...)
  local parts = { ... }
  for i = 1, select("#", ...) do
    local ok, text = pcall(tostring, parts[i])
    if not ok then
      -- Any other error is from a `__tostring` function, and has its place already.
      error(text, text == "'__tostring' must return a string" and 2 or 0)
    end
    parts[i] = text
  end
  host.print(concat(parts, "\t") .. "\n")
end

--- Passes on a protected call's results, unless it caught a cancellation or an exit.
---@param ok boolean
---@param ... any
---@return boolean ok
---@return any ...
local function unless_stopping(ok, ...)
  if ok then
    return ok, ...
  end
  local reason = host.stop_reason()
  if reason then
    error(reason, 0)
  end
  return false, host.caught((...))
end

local resume, close = coroutine.resume, coroutine.close

-- `pcall` and `resume` check their own argument: a second protected call would halve how deep they can nest.

---@param ... any
---@return boolean ok
---@return any ...
function globals.pcall(...)
  if select("#", ...) == 0 then
    return forward("pcall", pcall(pcall))
  end
  return unless_stopping(pcall(...))
end

---@param ... any
---@return boolean ok
---@return any ...
function globals.coroutine.resume(...)
  if type((...)) ~= "thread" then
    return forward("resume", pcall(resume, ...))
  end
  return unless_stopping(resume(...))
end

---@param ... any
---@return boolean ok
---@return any problem
function globals.coroutine.close(...)
  local results = pack(pcall(close, ...))
  if results[1] then
    return unless_stopping(unpack(results, 2, results.n))
  end
  return forward("close", false, results[2])
end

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
    return host.stop_reason() or handler(host.caught(problem))
  end, ...))
end

-- The rest has the host watch the files that a script reads, and tells it which changes are the script's own.
if not host.is_watching then
  return
end

--- As `pcall(change, ...)`, for a function that changes the file at `path`.
---@param path any
---@param change function
---@param ... any
---@return boolean ok
---@return any ...
local function pcall_changing(path, change, ...)
  if type(path) ~= "string" then
    return pcall(change, ...)
  end
  local args, results = pack(...), {}
  host.changing(path, function()
    results = pack(pcall(change, unpack(args, 1, args.n)))
  end)
  return unpack(results, 1, results.n)
end

--- The paths of the open files whose writes the host has to hear of.
---@type table<file*, string>
local reported = setmetatable({}, { __mode = "k" })

--- Wraps a function whose first argument may be the path of a file to open.
---@param library table
---@param name string
---@param usual_mode string
local function report_opening(library, name, usual_mode)
  local original = library[name]
  library[name] = function(...)
    local path, mode = ...
    if
      type(path) == "string" and host.opening(path, name == "open" and type(mode) == "string" and mode or usual_mode)
    then
      local results = pack(pcall_changing(path, original, ...))
      if results[1] and results[2] then
        reported[results[2]] = path
      end
      return forward(name, unpack(results, 1, results.n))
    end
    return forward(name, pcall(original, ...))
  end
end

local output, default_write = io.output, io.write

report_opening(globals, "loadfile", "r")
report_opening(io, "input", "r")
report_opening(io, "lines", "r")
report_opening(io, "open", "r")
report_opening(io, "output", "w")

local dofile = dofile

---@param path? string
---@return any ...
function globals.dofile(path)
  if type(path) == "string" then
    host.opening(path, "r")
  elseif path ~= nil and type(path) ~= "number" then
    return forward("dofile", pcall(dofile, path))
  end
  -- Not in a protected call, so that an error in the file keeps its callers.
  return dofile(path)
end

---@type table<string, function>
local file_methods = getmetatable(io.stdout).__index
local write, flush = file_methods.write, file_methods.flush

--- As `pcall(writer, ...)`, for a function that writes to `file`. A reported write is flushed at once, because
--- the C library would otherwise change the file at some moment of which the host is not told.
---@param file file*
---@param writer function
---@param ... any
---@return boolean ok
---@return any ...
local function pcall_writing(file, writer, ...)
  if not reported[file] then
    return pcall(writer, ...)
  end
  local args = pack(...)
  return pcall_changing(reported[file], function()
    -- Even after an error, since the arguments before a bad one have been written.
    local results = pack(pcall(writer, unpack(args, 1, args.n)))
    local is_open, flushed, problem, code = pcall(flush, file)
    if not results[1] then
      error(results[2], 0)
    elseif is_open and not flushed then
      return nil, problem, code
    end
    return unpack(results, 2, results.n)
  end)
end

---@param ... string|number
---@return any ...
function globals.io.write(...)
  return forward("write", pcall_writing(output(), default_write, ...))
end

--- Lua does not count `self` among the arguments of a method.
---@param ok boolean
---@param ... any
---@return boolean ok
---@return any ...
local function as_method(ok, ...)
  if ok or type((...)) ~= "string" then
    return ok, ...
  end
  return false,
    gsub(..., "^bad argument #(%d+)", function(number)
      return number ~= "1" and "bad argument #" .. tonumber(number) - 1
    end)
end

---@param file file*
---@param ... string|number
---@return any ...
function file_methods.write(file, ...)
  return forward("write", as_method(pcall_writing(file, write, file, ...)))
end

local remove, rename = os.remove, os.rename

---@param ... string
---@return any ...
function globals.os.remove(...)
  return forward("remove", pcall_changing(..., remove, ...))
end

---@param from string
---@param to string
---@return any ...
function globals.os.rename(from, to)
  return forward("rename", select(2, pcall_changing(from, pcall_changing, to, rename, from, to)))
end

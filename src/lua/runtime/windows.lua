-- Makes Lua's own libraries take names as UTF-8 on Windows, where the C library reads them in a legacy code page.
-- Any other argument is left to the original function: it raises the usual error, or reads the name in that code page.

---@class (exact) clhost.WindowsSystem
---@field open fun(name: string, mode: string): file*?, string?, integer?
---@field popen fun(command: string, mode: string): file*?, string?, integer?
---@field execute fun(command: string): integer
---@field remove fun(name: string): true?, string?, integer?
---@field rename fun(from: string, to: string): true?, string?, integer?
---@field getenv fun(name: string): string?
---@field tmpname fun(): string?, string?
---@field tmpfile fun(): file*?, string?, integer?

---@type clhost.BaseHost, clhost.WindowsSystem
local host, system = ...
---@type table<string, any>
local globals = _G
local error, load, pcall, select, type = error, load, pcall, select, type
local concat, pack, unpack, length = table.concat, table.pack, table.unpack, utf8.len
local find, gmatch, gsub, sub = string.find, string.gmatch, string.gsub, string.sub

---@param value any
---@return boolean
local function is_text(value)
  return type(value) == "string" and length(value) ~= nil
end

---@param value any
---@param pattern string
---@return boolean
local function is_nil_or_like(value, pattern)
  return value == nil or is_text(value) and find(value, pattern) ~= nil
end

--- Has `replacement` take the calls whose first argument is UTF-8, and whose others `accepts`. Its errors get the
--- script's line.
---@param library table
---@param name string
---@param replacement function
---@param accepts? fun(...: any): boolean
local function replace(library, name, replacement, accepts)
  local original = library[name]
  library[name] = function(...)
    local is_ours = is_text((...)) and (not accepts or accepts(select(2, ...)))
    return host.forward(name, pcall(is_ours and replacement or original, ...))
  end
end

replace(io, "open", function(name, mode)
  return system.open(name, mode or "r")
end, function(mode)
  return is_nil_or_like(mode, "^[rwa]%+?b*$")
end)

replace(io, "popen", function(command, mode)
  return system.popen(command, mode or "r")
end, function(mode)
  return is_nil_or_like(mode, "^[rw][bt]?$")
end)

---@param name string
---@param mode string
---@return file*
local function open_or_raise(name, mode)
  local file, problem = system.open(name, mode)
  return file or error("cannot open file '" .. name .. "' (" .. sub(problem or "", #name + 3) .. ")", 0)
end

for name, mode in pairs { input = "r", output = "w" } do
  local original = io[name]
  replace(io, name, function(path)
    return original(open_or_raise(path, mode))
  end)
end

replace(io, "lines", function(name, ...)
  local file = open_or_raise(name, "r")
  local next_line = file:lines(...)
  return function()
    local results = pack(pcall(next_line))
    if results[1] and not results[2] then
      file:close()
      return
    end
    return host.forward("for iterator", unpack(results, 1, results.n))
  end,
    nil,
    nil,
    file
end)

replace(os, "execute", function(command)
  local status = system.execute(command)
  return status == 0 or nil, "exit", status
end)

replace(os, "getenv", system.getenv)
replace(os, "remove", system.remove)
replace(os, "rename", system.rename, is_text)
globals.io.tmpfile = system.tmpfile

---@return string
function globals.os.tmpname()
  return system.tmpname() or error("unable to generate a unique filename", 2)
end

---@param name string
---@param mode? string
---@param ... table The environment, if there is one.
---@return function? chunk
---@return string? problem
local function load_file(name, mode, ...)
  local file <close>, problem = system.open(name, "rb")
  if not file then
    return nil, "cannot open " .. problem
  end
  local text = gsub(file:read "a" or "", "^\xEF\xBB\xBF", "")
  -- A first line that begins with # is skipped. It still counts, unless bytecode follows it.
  if sub(text, 1, 1) == "#" then
    text = gsub(gsub(text, "^[^\n]*", ""), "^\n\27", "\27")
  end
  return load(text, "@" .. name, mode, ...)
end

replace(globals, "loadfile", load_file, function(mode)
  return is_nil_or_like(mode, "")
end)

local dofile = dofile

--- Not in a protected call, so that an error in the file keeps its callers.
---@param name? string
---@return any ...
function globals.dofile(name)
  if is_text(name) then
    local chunk, problem = load_file(name --[[@as string]])
    return (chunk or error(problem, 0))()
  elseif name == nil or type(name) == "string" or type(name) == "number" then
    return dofile(name --[[@as string?]])
  end
  return host.forward("dofile", pcall(dofile, name))
end

---@param text string
---@param old string
---@param new string
---@return string
local function substitute(text, old, new)
  return old == "" and text or (gsub(text, gsub(old, "%p", "%%%0"), (gsub(new, "%%", "%%%%"))))
end

local searchpath = package.searchpath

replace(package, "searchpath", function(name, path, separator, replacement)
  local misses = {}
  for file in gmatch(substitute(path, "?", substitute(name, separator or ".", replacement or "\\")), "[^;]+") do
    -- `package.cpath` stays in the code page, which is how Lua loads a C module.
    local opened <close> = is_text(file) and system.open(file, "r") or nil
    if opened or not is_text(file) and searchpath("", file) then
      return file
    end
    misses[#misses + 1] = "no file '" .. file .. "'"
  end
  return nil, concat(misses, "\n\t")
end, function(path, separator, replacement)
  return type(path) == "string" and is_nil_or_like(separator, "") and is_nil_or_like(replacement, "")
end)

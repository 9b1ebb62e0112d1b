-- Every function of Lua's own that takes a file's name, in the folder that is given, which has `höhe 地形.txt`.
-- On Windows they are clhost's replacements. Elsewhere they are Lua's, which shows that the answers here are right.
local cl = require "cl"

local folder = arg[1] .. "/"
local name, absent = folder .. "höhe 地形.txt", folder .. "größe 无.txt"

---@param wanted any[]
---@param ... any
local function gives(wanted, ...)
  for i = 1, math.max(#wanted, select("#", ...)) do
    local got = select(i, ...) or false
    if got ~= (wanted[i] or false) then
      error(("result %d is %s, not %s"):format(i, got, wanted[i]), 2)
    end
  end
end

---@param message string
---@param call fun()
local function raises(message, call)
  local _, problem = pcall(call)
  local line = debug.getinfo(call, "S").linedefined + 1
  gives({ ("names.lua:%d: %s"):format(line, message) }, problem)
end

---@param path string
---@param mode string
---@param text string
local function put(path, mode, text)
  assert(assert(io.open(path, mode)):write(text):close())
end

---@param path string
---@return string
local function get(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

gives({ "one\ntwo\n" }, get(cl.files(folder .. "h*.txt")[1]))
gives({ false, absent .. ": No such file or directory", 2 }, io.open(absent))
gives({ false, absent .. ": No such file or directory", 2 }, io.open(absent, "r+"))
raises("bad argument #2 to 'open' (invalid mode)", function()
  io.open(name, "rw")
end)

local lines, next_line, _, _, file = {}, io.lines(name, 1, "l")
for first, rest in next_line do
  lines[#lines + 1] = first .. "-" .. rest
end
gives({ "o-ne t-wo", "closed file" }, table.concat(lines, " "), io.type(file))
for _, open in ipairs { io.lines, io.input } do
  raises(("cannot open file '%s' (No such file or directory)"):format(absent), function()
    open(absent)
  end)
end
gives({ "one" }, io.input(name) and io.read())
io.input():close()

local made = folder .. "süß 写.lua"
io.output(made):write "a long first text"
io.close()
put(made, "wb", "\xEF\xBB\xBF#!shebang\nreturn 0")
put(made, "ab", ", x, debug and debug.getinfo(1, 'l').currentline")
put(made, "r+b", "\xEF\xBB\xBF#?")
gives({ 0, false, 2 }, dofile(made))
gives({ 0, 5 }, assert(loadfile(made, "t", { x = 5 }))())
gives({ false, "attempt to load a text chunk (mode is 'b')" }, loadfile(made, "b"))
gives({ false, "cannot open " .. absent .. ": No such file or directory" }, loadfile(absent))
put(made, "w", "text\n")
gives({ package.config:sub(1, 1) == "/" and "text\n" or "text\r\n" }, get(made))
put(made, "wb", string.dump(assert(load "return 7")))
gives({ 7 }, dofile(made))

-- In a search path, the question mark of a canonical path would stand for the name.
local place = folder:gsub("^\\\\%?\\", "")
gives({ place .. "süß 写.lua" }, package.searchpath("süß 写", place .. "?.none;" .. place .. "?.lua"))
gives({ false, "no file 'ü-%.a'\n\tno file 'ü-%.b'" }, package.searchpath("ü.%", "?.a;?.b", ".", "-"))
put(made, "wb", "return 8")
package.path = place .. "?.lua"
gives({ 8 }, (require "süß 写"))

gives({ true }, os.rename(made, name))
gives({ false, "No such file or directory", 2 }, os.rename(made, name))
gives({ false, made .. ": No such file or directory", 2 }, os.remove(made))
put(made, "wb", "")
gives({ true }, os.remove(made))

gives({ "wert 值", false }, os.getenv "GRÖSSE", os.getenv "NOT_SET_AT_ALL")
gives({ true, "exit", 0 }, os.execute 'mkdir "ausgeführt 行"')
gives({ false, "exit", 3 }, os.execute "exit 3")
local command = assert(io.popen 'mkdir "geöffnet 开" && echo said&& exit 4')
gives({ "said\n" }, command:read "a")
gives({ false, "exit", 4 }, command:close())

local temporary = os.tmpname()
gives({ "", true }, get(temporary), os.remove(temporary))
local scratch <close> = assert(io.tmpfile())
gives({ 0, "a\n" }, scratch:write("a\n"):seek "set", scratch:read "a")

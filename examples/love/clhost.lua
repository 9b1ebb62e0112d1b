-- As much of clhost's C API as the game needs, through LuaJIT's FFI.
local ffi = require "ffi"

-- The top of the checkout, or of the unpacked archive.
local ROOT = love.filesystem.getSource() .. "/../../"

---@return any
local function load_library()
  local file = assert(io.open(ROOT .. "include/clhost.h"))
  -- The FFI reads C declarations, but no preprocessor lines, and not the lines that are there for C++.
  ffi.cdef((file:read("*a"):gsub("\n#[^\n]*", ""):gsub('\n[^\n]*extern "C"[^\n]*', "")))
  file:close()
  local name = ({ Windows = "clhost.dll", OSX = "libclhost.dylib" })[ffi.os] or "libclhost.so"
  for _, folder in ipairs { "lib/", "bin/", "target/release/" } do
    local is_there, library = pcall(ffi.load, ROOT .. folder .. name)
    if is_there then
      return library
    end
  end
  local is_installed, library = pcall(ffi.load, name)
  return is_installed and library or error("there is no " .. name .. "; `make love` builds it", 0)
end

local C = load_library()

---@param failure any A `clhost_error *`.
local function check(failure)
  if failure ~= nil then
    local report = ffi.string(failure.report)
    C.clhost_error_free(failure)
    error(report, 2)
  end
end

---@class love.Host
---@field private handle any
---@field private versions table<string, number>
local Host = { ROOT = ROOT }
Host.__index = Host

---The script runs in a process of its own, so no mistake in a kernel can end the game, and it follows saves.
---@param script string
---@return love.Host
function Host.new(script)
  local options = ffi.new("clhost_options", { size = ffi.sizeof "clhost_options", script = script })
  options.watch, options.isolated = 1, 1
  local builder, host = ffi.new "clhost_builder *[1]", ffi.new "clhost_host *[1]"
  check(C.clhost_builder_new(options, builder))
  check(C.clhost_build(builder[0], host))
  return setmetatable({ handle = host[0], versions = {} }, Host)
end

function Host:close()
  C.clhost_free(self.handle)
  self.handle = nil
end

---@param name string
---@param text string As after `--set NAME=`.
function Host:set_param(name, text)
  check(C.clhost_set_param_text(self.handle, name, text))
end

---@param name string
function Host:action(name)
  check(C.clhost_action(self.handle, name))
end

---@param x number
---@param y number
---@param left boolean
---@param right boolean
function Host:set_mouse(x, y, left, right)
  local width, height = love.graphics.getDimensions()
  local mouse = { size = ffi.sizeof "clhost_mouse", position = { x, y }, uv = { x / width, y / height } }
  mouse.left, mouse.right, mouse.inside = left, right, love.window.hasMouseFocus()
  check(C.clhost_set_mouse(self.handle, ffi.new("clhost_mouse", mouse)))
end

---Lets the script run one frame, and never waits for it.
---@param dt number
---@return string? error The report of the one that stands.
function Host:tick(dt)
  -- With a function for the notices, this would need `jit.off`: compiled code cannot be called back.
  check(C.clhost_tick(self.handle, dt, nil, nil))
  local state = ffi.new "clhost_state *[1]"
  check(C.clhost_get_state(self.handle, state))
  local report = state[0].error ~= nil and ffi.string(state[0].error.report) or nil
  C.clhost_state_free(state[0])
  return report
end

---Calls `take` if a 2D output of this type has a new version. The memory is valid during the call.
---@param name string
---@param element_type string
---@param take fun(memory: any, bytes: integer, width: number, height: number)
function Host:on_news(name, element_type, take)
  local found = ffi.new "clhost_output *[1]"
  check(C.clhost_get_output(self.handle, name, found))
  local output = found[0]
  if output ~= nil and output.version > (self.versions[name] or 0) then
    self.versions[name] = output.version
    local array = output.value.array
    if array ~= nil and array.rank == 2 and array.bytes > 0 and ffi.string(array.element_type) == element_type then
      take(array.data, array.bytes, tonumber(array.extents[0]) or 0, tonumber(array.extents[1]) or 0)
    end
  end
  C.clhost_output_free(output)
end

return Host

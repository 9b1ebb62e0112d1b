-- Which shape of kernel suits the current device, and the programs built for it so far.
local cl = require "cl"
local target = {}

-- The items in a team of <clhost/private/warp.h>, and so the smallest group that has more than one.
local WARP = 32

-- A kernel that states its group can be launched on a plain count, which is the host's quickest call.
local IN_GROUPS = "#define IN_GROUPS __attribute__((reqd_work_group_size(GROUP, 1, 1)))\n"

local UNFILLED, NOTHING = { zero = false }, {}

--- By device: its path, and what has been made for it on each path.
---@type table<cl.Device, cl.private.Path>, table<cl.Device, table<cl.private.Path, table<string, any>>>
local chosen, made = {}, {}

---@class cl.private.Path
---@field name string
---@field group integer Work items in a group, at most. With 1, each item walks a long run by itself.
---@field is_cramped? boolean A kernel may have only 16 KiB of local memory, because rusticl counts it twice.
---@field chained? boolean A group may wait for one that started before it.
---@field ptx? boolean Warps are real, and inline PTX reaches them.

---@type table<string, cl.private.Path>
target.paths = {
  serial = { name = "serial", group = 1 },
  narrow = { name = "narrow", group = 32, is_cramped = true },
  grouped = { name = "grouped", group = 256 },
  nvidia = { name = "nvidia", group = 256, chained = true, ptx = true },
  -- NVIDIA's algorithms with warps emulated, so that they can be tested without one.
  chained = { name = "chained", group = 256, chained = true },
}

--- Tests set this to run a path that the device would not choose.
---@type cl.private.Path?
target.forced = nil

---@param device cl.Device
---@return cl.private.Path
local function choose(device)
  -- rusticl runs a CPU as if it were a GPU: it cuts a work item's loops short after 65,535 turns, and allows no
  -- kernel a group of more than 32.
  local rusticl = device.platform == "rusticl"
  if device.max_group < 32 or (device.type == "cpu" and not rusticl) then
    return target.paths.serial
  elseif device.max_group < 256 or rusticl then
    return target.paths.narrow
  end
  if device:has "cl_nv_pragma_unroll" then
    -- That fence came with compute capability 7, as did independent progress of lanes. Only a build can tell.
    local probe = 'kernel void probe(global int *p) { asm volatile("fence.acq_rel.gpu;" ::: "memory"); *p = 0; }'
    if pcall(cl.source, probe) then
      return target.paths.nvidia
    end
  end
  return target.paths.grouped
end

---@param device? cl.Device the current one by default
---@return cl.private.Path
function target.path(device)
  device = device or cl.device()
  if not chosen[device] then
    chosen[device], made[device] = choose(device), {}
  end
  return target.forced or chosen[device]
end

--- Whether some code includes one of the script's own headers.
---@param text string
---@return boolean
function target.includes_header(text)
  return text:find('"', 1, true) ~= nil and text:find '#%s*include%s*"' ~= nil
end

--- What `make` returns, made once for each key, device and path.
---@generic T
---@param key string
---@param make fun(): T
---@return T
function target.once(key, make)
  local device = cl.device()
  local path = target.forced or chosen[device]
  local found = (made[device] or NOTHING)[path]
  if found and found[key] then
    return found[key]
  end
  -- Code that includes a header is built through the host each time, so that every stage that uses it depends on it.
  if target.includes_header(key) then
    return make()
  end
  path = target.path(device)
  local known = made[device][path] or {}
  made[device][path] = known
  known[key] = known[key] or make()
  return known[key]
end

---@param file string
---@param text string
---@param options string?
---@param group integer
---@return cl.Program
local function compile(file, text, options, group)
  local source = "%s\n#define GROUP %d\n#define PTX %d\n" .. IN_GROUPS .. "#include <clhost/%s>\n"
  local ptx = target.path().ptx and group >= WARP
  return cl.source(source:format(text, group, ptx and 1 or 0, file), { options = options })
end

--- Builds `text` followed by one of the library's files, once for each device and path. Kernels that depend on
--- the size of their group need `target.tiled` instead.
---@param file string under `clhost/`
---@param text string
---@param options? string
---@return cl.Program
function target.build(file, text, options)
  return target.once(file .. text, function()
    return compile(file, text, options, target.path().group)
  end)
end

---@class cl.private.Layout What to build for groups of some size.
---@field file string Under `clhost/`.
---@field text string Goes before the file.
---@field options? string
---@field run integer Elements for each work item.
---@field group? integer A smaller group than the one on offer.

---@class cl.private.Tiled A program whose kernels take one group for each tile.
---@field program table<string, cl.Kernel> A plain table of them, in which one is quicker to find.
---@field group integer
---@field tile integer Elements for each group.

--- Builds a program for the largest group that all of its kernels allow, once for each key, device and path.
--- A kernel's own limit may be far below the device's, and only a build can tell it.
---@param key string stands for all that `lay_out` depends on, bar the group
---@param lay_out fun(group: integer): cl.private.Layout is given 1, or a power of two from 32 to 256
---@return cl.private.Tiled
function target.tiled(key, lay_out)
  return target.once(key, function()
    local group = target.path().group
    while true do
      local layout = lay_out(group)
      group = layout.group or group
      local program, most = {}, group
      for name, kernel in pairs(compile(layout.file, layout.text, layout.options, group)) do
        program[name], most = kernel, math.min(most, cl.info(kernel).max_group)
      end
      if most == group then
        return { program = program, group = group, tile = group * layout.run }
      end
      while group > most do
        group = group > WARP and group // 2 or 1
      end
    end
  end)
end

---@param count integer
---@param size integer
---@return integer tiles of `size` that cover `count`
function target.tiles(count, size)
  return (count + size - 1) // size
end

--- The range that runs one group for each tile.
---@param tiled cl.private.Tiled
---@param tiles integer
---@return cl.Range
function target.groups(tiled, tiles)
  return { tiles * tiled.group, group = { tiled.group } }
end

--- How many independent elements one work item should make. A CPU computes them side by side, in vector registers.
---@return integer
function target.side_by_side()
  return target.path().group == 1 and 64 or 1
end

--- A range of at least `count` independent items, in groups as large as the kernel allows. Left to the driver, the
--- group would vary with the count, and PoCL compiles again for each new one.
---@param count integer
---@return cl.Range
function target.items(count)
  return { count, round_up = true }
end

---@param element cl.TypeName
---@param shape cl.Shape
---@return cl.Buffer buffer with undefined contents
function target.scratch(element, shape)
  return cl.buffer(element, shape, UNFILLED)
end

return target

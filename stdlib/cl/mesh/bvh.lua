-- Builds a bounding volume hierarchy on the device. <clhost/mesh/tree.h> says how one is laid out.
local cl = require "cl"
local expect = require "cl.private.expect"
local given = require "cl.mesh.given"
local measures = require "cl.mesh.measures"
local radix = require "cl.array.sort.radix"
local scan = require "cl.array.scan"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

-- In elements of a hierarchy, as in tree.h.
local HEADER, NODE, TRIANGLE = 8, 8, 3
-- How many summaries of triangles make one of the next level, and the float4s in each.
local FAN, SUMMARY = 4, 4
local CELLS_ACROSS, NO_TRIANGLE = 65535, 0xffffffff

---@return { program: cl.Program, type: cl.Type }
local function build()
  local program = target.build("mesh/hierarchy.cl", "#define FAN " .. FAN)
  return { program = program, type = cl.type(program, "clhost_bvh") }
end

--- Turns flags into running counts, and gives the last.
---@param flags cl.Buffer
---@return integer
local function count_up(flags)
  return #flags > 0 and scan.scan(flags, { into = flags }):get(#flags - 1) or 0
end

--- The triangles that go into a hierarchy, in their order there.
---@param who string
---@param positions cl.Buffer
---@param triangles cl.Buffer
---@return cl.Buffer places on the Morton curve
---@return cl.Buffer indices in the mesh
local function put_in_order(who, positions, triangles)
  local program, count, range = target.build("mesh/order.cl", ""), #triangles, target.items(#triangles)
  local low, high = table.unpack(measures.bounds { positions = positions })
  local scale = CELLS_ACROSS / math.max(high[1] - low[1], high[2] - low[2], high[3] - low[3], 1e-30)
  local keys <close> = target.scratch("ulong", count)
  local order <close> = target.scratch("uint", count)
  local totals <close> = target.scratch("uint", count)
  local first_stray <close> = cl.upload("uint", { NO_TRIANGLE })
  program.locate(range, positions, #positions, triangles, count, low, scale, keys, order, first_stray)
  radix.sort({ key = types.of "ulong", bits = 64, descending = false }, keys, order, keys, order)
  program.choose(range, positions, #positions, triangles, count, keys, order, totals)
  local kept, stray = count_up(totals), first_stray:get(0)
  if stray ~= NO_TRIANGLE then
    local corners = table.concat(triangles:as("uint3", count):get(stray), ", ")
    local detail = ("triangle %d is {%s}, and there are %d vertices"):format(stray, corners, #positions)
    expect.warn(who .. " leaves out triangles whose vertices are not there", detail, "indices count from 0")
  end
  local places, indices = target.scratch("ulong", kept), target.scratch("uint", kept)
  program.close_up(range, count, keys, order, totals, places, indices)
  return places, indices
end

--- Summaries of runs of a hierarchy's triangles, from which the box of any span can be had in a few steps.
---@param program cl.Program
---@param bvh cl.Buffer
---@param count integer
---@return cl.Buffer
local function summarise(program, bvh, count)
  local levels, from, to = target.scratch("float4", SUMMARY * (count // (FAN - 1) + 1)), 0, 0
  while count >= FAN do
    count = count // FAN
    program.summarise(target.items(count), bvh, levels, from, to, count)
    from, to = to, to + count
  end
  return levels
end

--- For the library's own functions, which name themselves.
---@param who string
---@param positions cl.Buffer
---@param triangles cl.Buffer
---@return cl.Buffer
function M.over(who, positions, triangles)
  local built = target.once("mesh hierarchy", build)
  local sorted_places, sorted_indices = put_in_order(who, positions, triangles)
  local places <close> = sorted_places
  local indices <close> = sorted_indices
  -- A binary tree has one node fewer than leaves, and even an empty hierarchy has its root.
  local program, count, items = built.program, #indices, math.max(#indices - 1, 1)
  local splits <close> = target.scratch("uint", items)
  local spans <close> = target.scratch("uint2", items)
  local totals <close> = target.scratch("uint", items)
  program.split(target.items(items), places, count, splits, spans)
  program.choose(target.items(items), splits, spans, items, totals)

  local all_nodes = NODE * count_up(totals)
  local header = { HEADER + 2 * all_nodes, all_nodes, 0, 0 }
  local bvh = target.scratch(built.type, header[1] + TRIANGLE * count)
  program.place(target.items(math.max(count, HEADER)), positions, triangles, indices, count, header, bvh)
  local levels <close> = summarise(program, bvh, count)
  program.write_nodes(target.items(items), splits, spans, totals, levels, count, items, bvh)
  return bvh
end

--- A hierarchy of a mesh's triangles, for `raycast`, `closest`, and a kernel's `global const clhost_bvh *`.
--- It holds a copy of the positions, so make it again when they move.
---@param mesh cl.Mesh
---@param ... nil
---@return cl.Buffer
function M.bvh(mesh, ...)
  expect.no_more("mesh.bvh", 1, ...)
  return M.over("mesh.bvh", given.mesh("mesh.bvh", mesh))
end

return M

-- A pass: one launch that transforms many lines, each short enough for a CPU's cache or a group's local memory.
-- <clhost/fft/pass.h> says where their elements are.
local butterflies = require "cl.fft.butterflies"
local cl = require "cl"
local factors = require "cl.fft.factors"
local roots = require "cl.fft.roots"
local target = require "cl.private.target"
local M = {}

-- A CPU transforms a SIMD register's worth of lines at once, which takes 64 bytes of its cache for each element of a
-- line. A lone line would leave most lanes idle, so it is cut into many sooner.
local SIMD_LINES, LONGEST_ON_CPU = { float = 8, double = 4 }, { row = 16384, column = 4096, lone = 1024 }

-- On a GPU: about the most elements that an item may hold, which keeps a group of 256 within 32 KiB of local memory;
-- and the fewest lines that a group takes side by side, so that it uses 32 bytes of each piece of memory it touches.
local MOST_HELD, FEWEST_ABREAST = { float = 20, double = 12 }, { float = 4, double = 2 }

-- Every CPU program has these, so that most lengths share one.
local USUAL_RADICES = { 8, 4, 2, 3, 5 }

---@class cl.private.FftPass
---@field real string
---@field length integer
---@field lines integer
---@field from_stride integer
---@field to_stride integer
---@field span integer The length of the transforms that earlier passes have made, which this one joins.

--- Multiplies each imaginary part by `sign` on the way in, and each part by its scale on the way out.
---@alias cl.private.FftRun fun(source: cl.Buffer, result: cl.Buffer, sign: number, scale_re: number, scale_im: number)

--- The lengths of the passes that transform some lines. Their product is the extent.
---@param real string
---@param lines cl.private.Lines whose extent has only small prime factors
---@return integer[]
function M.lengths(real, lines)
  local group, extent = target.path().group, lines.extent
  local longest = LONGEST_ON_CPU
  if group > 1 then
    longest = { row = group * MOST_HELD[real], column = group * MOST_HELD[real] // FEWEST_ABREAST[real] }
  end
  local is_lone = group == 1 and lines.count <= 2
  if extent <= longest[is_lone and "lone" or (lines.stride == 1 and "row" or "column")] then
    return { extent }
  end
  -- Each of several passes reads its lines as columns.
  return factors.split(extent, math.min(longest.column, extent - 1))
end

--- What <clhost/fft/pass.h> takes after the two buffers: the layout, and the two kinds of root.
---@param pass cl.private.FftPass
---@param radices integer[]
---@return integer[] layout
---@return cl.Buffer stage_roots
---@return cl.Buffer all_roots
---@return integer bits
local function tables_of(pass, radices)
  local complex = pass.real .. "2"
  local layout = { pass.lines, pass.from_stride, pass.to_stride, pass.to_stride // pass.span }
  local stage_roots = roots.of_stages(complex, radices)
  if pass.span == 1 then
    return layout, stage_roots, stage_roots, 0
  end
  return layout, stage_roots, roots.all(complex, pass.span * pass.length)
end

--- Where each element of a line must start, for stages that work in place to leave them in order; then the radices.
---@param length integer
---@param radices integer[]
---@return cl.Buffer
local function upload_recipe(length, radices)
  local recipe = {}
  for n = 0, length - 1 do
    local place, span, rest = 0, length, n
    for stage = #radices, 1, -1 do
      span = span // radices[stage]
      place, rest = place + rest % radices[stage] * span, rest // radices[stage]
    end
    recipe[n + 1] = place
  end
  return cl.upload("uint", table.move(radices, 1, #radices, length + 1, recipe))
end

---@param pass cl.private.FftPass
---@return cl.private.FftRun
local function on_cpu(pass)
  local real, length, abreast = pass.real, pass.length, SIMD_LINES[pass.real]
  local radices = factors.radices(length) --[[@as integer[] ]]
  local is_usual = radices[#radices] <= 5 or radices[#radices] == 8
  local kernel = target.once(("fft %s %s"):format(real, is_usual), function()
    local available, cases = is_usual and USUAL_RADICES or factors.RADICES, {}
    for k, radix in ipairs(available) do
      cases[k] = ("CASE(%d)"):format(radix)
    end
    local form = "#define REAL %s\n#define COMPLEX %s2\n#define ABREAST %d\n#define LANES %s%d\n#define PAIRS %s%d\n"
    local text = form:format(real, real, abreast, real, abreast, real, 2 * abreast)
      .. butterflies.write(real, available)
    return target.build("fft/serial.cl", text .. "#define CASES " .. table.concat(cases, " ")).pass
  end)
  local recipe, layout, stage_roots, all_roots, bits = upload_recipe(length, radices), tables_of(pass, radices)
  -- Each item has room of its own to work in, so there are only enough of them to keep the cores evenly busy.
  local items = math.min(target.tiles(pass.lines, abreast), 4 * cl.device().compute_units)
  local room_type = real .. abreast
  return function(source, result, sign, scale_re, scale_im)
    local room <close> = target.scratch(room_type, 2 * length * items)
    kernel(items, source, result, layout, stage_roots, all_roots, bits, sign, scale_re, scale_im, length, recipe, room)
  end
end

--- What <clhost/fft/grouped.cl> needs, for groups of some size.
---@param pass cl.private.FftPass
---@param radices integer[]
---@param group integer
---@return string text
---@return integer abreast the lines that a group takes
local function write_grouped(pass, radices, group)
  local real, length, team = pass.real, pass.length, 1
  local largest_team = pass.from_stride == 1 and group or group // FEWEST_ABREAST[real]
  while team * math.max(table.unpack(radices)) < length and team < largest_team do
    team = 2 * team
  end
  local stages, span, held = {}, 1, 0
  for stage, radix in ipairs(radices) do
    held = math.max(held, target.tiles(length // radix, team) * radix)
    if stage < #radices then
      local side = stage + 1 == #radices and "to" or "from"
      stages[stage] = ("NEXT_STAGE(%d, %d, %d, %s)"):format(span, radix, radices[stage + 1], side)
    end
    span = span * radix
  end
  local lines = {
    ("#define REAL %s\n#define COMPLEX %s2\n#define LANES %s"):format(real, real, real),
    ("#define LENGTH %d\n#define TEAM %d\n#define HELD %d"):format(length, team, held),
    ("#define FIRST_RADIX %d\n#define LAST_RADIX %d"):format(radices[1], radices[#radices]),
    ("#define FROM_ROWS %d\n#define TO_ROWS %d"):format(
      pass.from_stride == 1 and 1 or 0,
      pass.to_stride == 1 and 1 or 0
    ),
    "#define STAGES " .. table.concat(stages, " "),
    butterflies.write(real, radices),
  }
  return table.concat(lines, "\n"), group // team
end

---@param pass cl.private.FftPass
---@return cl.private.FftRun
local function on_gpu(pass)
  -- Sixteen doubles for each item of a group would not fit in local memory.
  local radices = pass.real == "float" and factors.split(pass.length, 16) or factors.radices(pass.length)
  ---@cast radices -nil
  local key = ("fft %s %d %s %s"):format(pass.real, pass.length, pass.from_stride == 1, pass.to_stride == 1)
  local tiled = target.tiled(key, function(group)
    return { file = "fft/grouped.cl", text = (write_grouped(pass, radices, group)), run = 1 }
  end)
  local abreast = select(2, write_grouped(pass, radices, tiled.group))
  local kernel, range = tiled.program.pass, target.tiles(pass.lines, abreast) * tiled.group
  local layout, stage_roots, all_roots, bits = tables_of(pass, radices)
  return function(source, result, sign, scale_re, scale_im)
    kernel(range, source, result, layout, stage_roots, all_roots, bits, sign, scale_re, scale_im)
  end
end

--- Builds a pass's kernel and tables.
---@param pass cl.private.FftPass
---@return cl.private.FftRun
function M.prepare(pass)
  return target.path().group == 1 and on_cpu(pass) or on_gpu(pass)
end

return M

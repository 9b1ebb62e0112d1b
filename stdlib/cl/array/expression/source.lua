-- Writes the OpenCL C of a formula. The script's text comes first, so that it meets none of the library's own macros.
--
-- The kernel that follows gets these:
--   MAP_RESULT            the result's type, as `types.declare` defines it
--   PARAMETERS            what `expression.arguments` fills, each after a comma
--   VALUE(i)              the value at a flat index
--   VALUE_AT(i, X, Y, Z, IS_INNER)
--                         the same, for a kernel that knows the coordinates, and whether X is at least MARGIN from
--                         both ends of its row. A MARGIN of -1 says that this would not help.
--   MAP_ROOM(n), MAP_LOAD(k, i), EVALUATE(k, i)
--                         for a formula that needs no coordinates: room for n elements of each operand, a load of
--                         those at i into place k, and the value of those
local mentions_in = require "cl.array.expression.mentions"
local structs = require "cl.array.expression.structs"
local types = require "cl.private.types"
local M = {}

local PLACES = {
  at = { "int3", "(int3)(X, Y, Z)" },
  size = { "int3", "size" },
  uv = { "float2", "(float2)(clhost_centre(X, size.x), clhost_centre(Y, size.y))" },
  uvw = { "float3", "(float3)(clhost_centre(X, size.x), clhost_centre(Y, size.y), clhost_centre(Z, size.z))" },
}

-- By the number of coordinates: a reader's parameters, and the index that they come to.
local READERS = {
  { "x", "clhost_flat_index(%s, %s, CLHOST_WHOLE(long, x))" },
  { "x, y", "clhost_index(%s, %s, CLHOST_WHOLE(int, x), CLHOST_WHOLE(int, y), 0)" },
  { "x, y, z", "clhost_index(%s, %s, CLHOST_WHOLE(int, x), CLHOST_WHOLE(int, y), CLHOST_WHOLE(int, z))" },
}

-- Functions of the library's kernels whose names a script may well give to its own.
local LIBRARY_NAMES = { "map", "merge", "reduce", "better", "divide", "mean_of", "rank_of" }

--- The pieces of a formula's source, which each operand adds to.
---@class cl.private.Pieces
---@field aliases { alias: string, element: cl.private.Element }[]
---@field samplers string[]
---@field macros string[] For the expression alone.
---@field undo string[] What ends those.
---@field formals string[] Of the function that holds the expression.
---@field actuals string[] What VALUE_AT passes to it.
---@field preloaded string[] What EVALUATE does.
---@field parameters string[][] Of the kernel: a type and a name.
---@field sizes string[][] The same, to follow those.
---@field rooms string[]
---@field loads string[]

---@param pieces cl.private.Pieces
---@param formal string
---@param actual string
---@param preloaded? string
local function pass(pieces, formal, actual, preloaded)
  table.insert(pieces.formals, formal)
  table.insert(pieces.actuals, actual)
  table.insert(pieces.preloaded, preloaded or actual)
end

--- Defines a macro until the expression has ended. PoCL has macros of its own for `min`, `distance` and the like.
---@param pieces cl.private.Pieces
---@param name string
---@param parameters string
---@param body string
local function define(pieces, name, parameters, body)
  local text = '#pragma push_macro("%s")\n#undef %s\n#define %s(%s) %s\n'
  table.insert(pieces.macros, text:format(name, name, name, parameters, body))
  table.insert(pieces.undo, ('#undef %s\n#pragma pop_macro("%s")\n'):format(name, name))
end

--- Lets the expression read buffer `k` by its coordinates.
---@param pieces cl.private.Pieces
---@param mentions cl.private.Mentions
---@param operand cl.private.Operand
---@param k integer
local function add_readers(pieces, mentions, operand, k)
  local data, size, element = "clhost_operand" .. k, "clhost_size" .. k, operand.element --[[@as cl.private.Element]]
  pass(pieces, "global const void *" .. data, "operand" .. k)
  pass(pieces, "int3 " .. size, "size" .. k)
  local is_inner = operand.is_stencil and "clhost_is_inner" or "false"
  for count, reader in ipairs(READERS) do
    local macro = (mentions.readers[operand.name] or {})[count]
    if macro then
      define(pieces, macro, reader[1], ("MAP_OPERAND%d_LOAD(%s, %s)"):format(k, data, reader[2]:format(size, is_inner)))
    end
  end
  if mentions.sampled[operand.name] then
    local real = (element.scalar == "double" and "double" or "float") .. element.suffix
    local text = "CLHOST_SAMPLER%d(clhost_sample%d, %s, MAP_OPERAND%d_LOAD)\n"
    table.insert(pieces.samplers, text:format(#operand.shape, k, real, k))
    define(pieces, "clhost_sample_" .. operand.name, "place", ("clhost_sample%d(%s, %s, place)"):format(k, data, size))
  end
end

---@param pieces cl.private.Pieces
---@param mentions cl.private.Mentions
---@param operand cl.private.Operand
---@param k integer
local function add_buffer(pieces, mentions, operand, k)
  local alias, is_indexed = "MAP_OPERAND" .. k, mentions_in.is_indexed(mentions, operand.name)
  table.insert(pieces.aliases, { alias = alias, element = operand.element })
  if is_indexed or operand.is_stretched then
    table.insert(pieces.sizes, { "int3", "size" .. k })
  end
  if is_indexed then
    add_readers(pieces, mentions, operand, k)
  end
  if mentions_in.is_paired(mentions, operand.name) then
    local index = "i"
    if operand.is_stretched then
      local function along(axis, coordinate)
        return (operand.shape[axis] or 1) == 1 and "0" or coordinate
      end
      index = ("clhost_offset(size%d, %s, %s, %s)"):format(k, along(1, "X"), along(2, "Y"), along(3, "Z"))
    end
    local load = ("%s_LOAD(operand%d, %s)"):format(alias, k, index)
    pass(pieces, alias .. " " .. operand.name, load, ("loaded%d[k]"):format(k))
    table.insert(pieces.rooms, ("%s loaded%d[n];"):format(alias, k))
    table.insert(pieces.loads, ("loaded%d[k] = %s;"):format(k, load))
  end
end

---@param formula cl.private.Formula
---@return cl.private.Pieces
local function gather_pieces(formula)
  -- stylua: ignore
  local pieces = {
    aliases = {}, samplers = {}, macros = {}, undo = {}, formals = {}, actuals = {}, preloaded = {}, parameters = {},
    sizes = {}, rooms = {}, loads = {},
  }
  pass(pieces, "long i", "i")
  if formula.margin then
    pass(pieces, "bool clhost_is_inner", "IS_INNER")
  end
  for _, name in ipairs(formula.places) do
    pass(pieces, ("const %s %s"):format(PLACES[name][1], name), PLACES[name][2])
  end
  for k, operand in ipairs(formula.operands) do
    pieces.parameters[k] = { operand.constant or "global const void *", "operand" .. k }
    if operand.element then
      add_buffer(pieces, formula.mentions, operand, k)
    else
      pass(
        pieces,
        (operand.constant or ("global const %s *"):format(operand.searched)) .. " " .. operand.name,
        "operand" .. k
      )
    end
  end
  if next(formula.mentions.sampled) then
    define(pieces, "sample", "operand, place", "clhost_sample_##operand(place)")
  end
  pieces.sizes[#pieces.sizes + 1] = formula.is_placed and { "int3", "size" } or nil
  table.move(pieces.sizes, 1, #pieces.sizes, #pieces.parameters + 1, pieces.parameters)
  return pieces
end

--- The library's headers that a formula needs.
---@param formula cl.private.Formula
---@return string
local function includes(formula)
  local own, text = formula.mentions.expression .. formula.mentions.code, ""
  if #formula.sizes > 0 then
    local form = "#define CLHOST_WRAPS %d\n#define CLHOST_INDEX %s\n#include <clhost/array/places.h>\n"
    text = form:format(formula.wraps and 1 or 0, formula.is_long and "long" or "int")
  end
  if own:find("clhost_", 1, true) then
    text = text .. "#include <clhost/noise.h>\n#include <clhost/random.h>\n"
  end
  for _, operand in ipairs(formula.operands) do
    text = text .. (operand.searched and ("#include <%s.h>\n"):format((operand.searched:gsub("_", "/"))) or "")
  end
  return text
end

--- All of the source up to the end of the function that holds the expression.
---@param formula cl.private.Formula
---@param pieces cl.private.Pieces
---@param holder string that function
---@return string
local function enclose(formula, pieces, holder)
  local mentions, text, undo, is_operand = formula.mentions, {}, { table.concat(pieces.undo) }, {}
  for _, name in ipairs(mentions.code ~= "" and LIBRARY_NAMES or {}) do
    text[#text + 1], undo[#undo + 1] = ("#define %s own_%s\n"):format(name, name), ("#undef %s\n"):format(name)
  end
  for name in mentions.code:gmatch "#%s*define%s+([%w_]+)" do
    undo[#undo + 1] = ("#undef %s\n"):format(name)
  end
  for _, declared in ipairs(pieces.aliases) do
    text[#text + 1] = types.declare(declared.alias, declared.element)
  end
  for _, operand in ipairs(formula.operands) do
    is_operand[operand.name] = true
  end
  local before, after = structs.name(pieces.aliases, mentions, is_operand)
  return table.concat {
    table.concat(text),
    includes(formula),
    table.concat(pieces.samplers),
    before,
    mentions.code .. "\n",
    after,
    table.concat(pieces.macros),
    holder,
    table.concat(undo),
  }
end

--- The text to put before a kernel.
---@param formula cl.private.Formula
---@return string text
---@return string? options
function M.write(formula)
  local pieces, parameters, arguments = gather_pieces(formula), "", ""
  table.insert(pieces.aliases, 1, { alias = "MAP_RESULT", element = formula.element })
  for _, parameter in ipairs(pieces.parameters) do
    parameters, arguments =
      ("%s, %s %s"):format(parameters, parameter[1], parameter[2]), arguments .. ", " .. parameter[2]
  end
  local signature = ("%s%s map_one(%s)"):format(
    #formula.sizes > 0 and "CLHOST_INLINE " or "",
    formula.is_truth and "bool" or "MAP_RESULT",
    table.concat(pieces.formals, ", ")
  )
  local lines = {
    enclose(formula, pieces, types.wrap(signature, formula.mentions.expression)),
    ("#define PARAMETERS %s\n#define MARGIN %d"):format(parameters, formula.margin or -1),
    ("#define VALUE_AT(i, X, Y, Z, IS_INNER) map_one(%s)"):format(table.concat(pieces.actuals, ", ")),
  }
  if formula.is_placed then
    lines[4] = "MAP_RESULT map_anywhere(long i PARAMETERS) {"
    lines[5] = "  int3 at = clhost_place(i, size);\n  return VALUE_AT(i, at.x, at.y, at.z, false);\n}"
    lines[6] = ("#define VALUE(i) map_anywhere(i%s)\n"):format(arguments)
  else
    lines[4] = "#define VALUE(i) VALUE_AT(i, 0, 0, 0, false)"
    lines[5] = ("#define MAP_ROOM(n) %s\n#define MAP_LOAD(k, i) %s"):format(
      table.concat(pieces.rooms),
      table.concat(pieces.loads)
    )
    lines[6] = ("#define EVALUATE(k, i) map_one(%s)\n"):format(table.concat(pieces.preloaded, ", "))
  end
  local text = table.concat(lines, "\n")
  return text, types.literals(text)
end

--- A program whose kernel `clhost_own_type` tells which of some types the expression has, counting from 1.
---@param formula cl.private.Formula
---@param candidates string[] as C has them
---@return string text
---@return string options
function M.write_probe(formula, candidates)
  local pieces, tests = gather_pieces(formula), {}
  for k, name in ipairs(candidates) do
    tests[k] = ("__builtin_types_compatible_p(clhost_own, %s) ? %d :"):format(name, k)
  end
  local form = "kernel void clhost_own_type(global int *clhost_answer) {\n%s;\n"
    .. "typedef __typeof__((\n%s\n)) clhost_own;\n*clhost_answer = CLHOST_WHICH;\n}\n"
  local text = enclose(formula, pieces, form:format(table.concat(pieces.formals, "; "), formula.mentions.expression))
  -- The kernel that follows will give any warnings.
  return ("#define CLHOST_WHICH %s 0\n%s"):format(table.concat(tests, " "), text), "-w " .. (types.literals(text) or "")
end

return M

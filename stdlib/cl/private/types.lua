-- Element types, and the OpenCL C that loads and stores them. Kernels take `void *`, so one text serves every type.
local cl = require "cl"
local expect = require "cl.private.expect"
local facts = require "cl.private.facts"
local types = {}

---@type table<any, cl.private.Element>, table<any, string>
local described, declared = {}, {}

---@class cl.private.Element
---@field name string
---@field size integer
---@field lanes integer
---@field suffix string `""`, `"2"`, `"3"` and so on.
---@field scalar? string The type of a lane; nil for a struct.
---@field width? integer The bytes in a lane.
---@field kind? "signed"|"unsigned"|"float"
---@field value cl.TypeName What kernels compute in: floats for halves, and otherwise the type itself.
---@field struct? cl.Type

-- stylua: ignore
local KINDS = {
  char = "signed", short = "signed", int = "signed", long = "signed",
  uchar = "unsigned", ushort = "unsigned", uint = "unsigned", ulong = "unsigned",
  half = "float", float = "float", double = "float",
}

--- The type that moves so many bytes at once.
types.WORDS = { [1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong", [16] = "uint4" }

---@param name cl.TypeName
---@return cl.private.Element
function types.of(name)
  if described[name] then
    return described[name]
  end
  local layout = cl.type(name --[[@as string]])
  local scalar, suffix = layout.name:match "^(%l+)(%d*)$"
  if not KINDS[scalar] then
    return { name = layout.name, size = layout.size, lanes = 1, suffix = "", value = layout, struct = layout }
  end
  described[layout.name] = {
    name = layout.name,
    size = layout.size,
    lanes = layout.lanes,
    suffix = suffix,
    scalar = scalar,
    width = cl.type(scalar).size,
    kind = KINDS[scalar],
    value = scalar == "half" and "float" .. suffix or layout.name,
  }
  return described[layout.name]
end

--- The elements of an argument that must be a buffer.
---@param who string
---@param what string
---@param buffer any
---@param needs? "numbers"|"scalars"|"integers" Numbers may be vectors; integers may not.
---@return cl.private.Element
function types.inside(who, what, buffer, needs)
  local known = facts.of(buffer)
  if not known then
    expect.buffer(who, what, buffer)
  end
  ---@cast known cl.private.Facts
  local element = types.of(known.type)
  local unfit = element.struct or (needs ~= "numbers" and element.lanes > 1)
  if needs and (unfit or (needs == "integers" and element.kind == "float")) then
    expect.fail("%s takes a buffer of %s as %s, not of %s", who, needs, what, element.name)
  end
  return element
end

--- A C struct with the same layout. A field that C cannot name here, such as an array of structs, becomes padding.
---@param layout cl.Type
---@param definitions string[] gains this struct's and those of the structs inside it
---@return string name
---@return integer alignment
local function define_struct(layout, definitions)
  local members, at, alignment, packed = {}, 0, 1, false
  local function pad(offset)
    members[#members + 1] = offset > at and ("uchar padding_%d[%d];"):format(at, offset - at) or nil
  end
  for _, field in ipairs(layout.fields) do
    local inner = cl.type(field.type --[[@as string]])
    local base, extents = inner.name:match "^([^[]*)(.*)$"
    local scalar, name, aligned = base:match "^(%l+)%d*$", nil, 1
    if KINDS[scalar] and scalar ~= "half" then
      name, aligned = base, cl.type(base).size
    elseif extents == "" and #inner.fields > 0 then
      name, aligned = define_struct(inner, definitions)
    end
    if name and field.offset >= at then
      pad(field.offset)
      members[#members + 1] = ("%s %s%s;"):format(name, field.name, extents)
      at, alignment = field.offset + inner.size, math.max(alignment, aligned)
      packed = packed or field.offset % aligned ~= 0 or layout.size % aligned ~= 0
    end
  end
  pad(layout.size)
  local body = ("%s{ %s }"):format(packed and "__attribute__((packed)) " or "", table.concat(members, " "))
  -- Named after its layout, so that two buffers of one struct have one type in an expression.
  local hash = 0
  for i = 1, #body do
    hash = hash * 1000003 + body:byte(i)
  end
  local name = ("%s_%x"):format(layout.name:match "^[%a_][%w_]*$" or "Struct", hash)
  definitions[#definitions + 1] = ("#ifndef HAS_%s\n#define HAS_%s\ntypedef struct %s %s;\n#endif\n"):format(
    name,
    name,
    body,
    name
  )
  return name, packed and 1 or alignment
end

--- Defines `ALIAS` as the type of a value, with `ALIAS_LOAD(pointer, i)` and `ALIAS_STORE(pointer, i, value)`.
---@param alias string
---@param element cl.private.Element
---@return string
function types.declare(alias, element)
  local key = not element.struct and alias .. " " .. element.name
  if declared[key] then
    return declared[key]
  end
  local lines = {}
  local name = element.struct and define_struct(element.struct, lines) or element.value
  local load, store = "((global const @ *)(p))[i]", "(((global @ *)(p))[i] = (v))"
  if element.scalar == "half" then
    local half = (element.lanes > 1 and "a_half" or "_half") .. element.suffix
    load = ("vload%s(i, (global const half *)(p))"):format(half)
    store = ("vstore%s(v, i, (global half *)(p))"):format(half)
  end
  lines[#lines + 1] = ("#define @ %s\n#define @_LOAD(p, i) %s\n#define @_STORE(p, i, v) %s\n"):format(name, load, store)
  local text = table.concat(lines):gsub("@", alias)
  if key then
    declared[key] = text
  end
  return text
end

--- A C function that returns a script's expression. That has its line to itself, so errors map back to the script.
---@param signature string
---@param expression string
---@return string
function types.wrap(signature, expression)
  return ("%s { return (\n%s\n); }\n"):format(signature, expression)
end

--- Build options for an expression: `0.5` is a float unless there are doubles about.
---@param text string the declarations
---@return string?
function types.literals(text)
  return not text:find("double", 1, true) and "-cl-single-precision-constant" or nil
end

return types

-- Prints each difference between the annotations under stdlib/ and what a running script has: functions, members,
-- options, choices and parameters. The bound names come from the objects themselves, or from the host's own refusals.
local cl = require "cl"

local UNKNOWN = ("#"):rep(40)

local function set(text, pattern)
  local names = {}
  for name in text:gmatch(pattern) do
    names[name] = true
  end
  return names
end

local function compare(owner, annotated, bound)
  assert(next(annotated) and next(bound), owner .. " has nothing to compare")
  for name in pairs(bound) do
    if annotated[name] == nil then
      print(("%s: %s is not annotated"):format(owner, name))
    end
  end
  for name in pairs(annotated) do
    if rawget(bound, name) == nil then
      print(("%s: %s is not bound"):format(owner, name))
    end
  end
end

-- What the annotations say.

local sources, classes, aliases = {}, {}, {}
for _, path in ipairs(cl.files "stdlib/**/*.lua") do
  local file <close> = assert(io.open(path))
  local text, class = file:read "a", nil
  sources[path:gsub("\\", "/"):match "stdlib/(.*)"] = text
  for line in text:gmatch "[^\n]*" do
    local name, parent = line:match "^%-%-%-@class ([%w.]+):? ?([%w.]*)"
    local field, type = line:match "^%-%-%-@field ([%w_]+)%?? (.*)"
    local alias, meaning = line:match "^%-%-%-@alias (%S+) (.*)"
    if name then
      class, classes[name] = name, { parent = parent, fields = {} }
    elseif field then
      classes[class].fields[field] = type
    elseif alias then
      aliases[alias] = meaning
    end
  end
end
local api = sources["annotations/cl.lua"]

-- The fields of a class, an alias or a table type.
local function fields(type)
  local name = type:match "^[%w.]+"
  local class = classes[name]
  if not class then
    return set((aliases[name] or type):match "%b{}" or "", "([%w_]+)%??:")
  end
  local names = class.parent ~= "" and fields(class.parent) or {}
  for field in pairs(class.fields) do
    names[field] = true
  end
  return names
end

-- The comment that ends just before a place in a text.
local function comment_before(text, at)
  local lines = {}
  for line in text:sub(1, at - 1):gmatch "([^\n]*)\n" do
    lines = line:find "^%-%-%-" and table.move({ line }, 1, 1, #lines + 1, lines) or {}
  end
  return table.concat(lines, "\n")
end

-- What is bound.

local function listed(attempt, ...)
  local _, problem = pcall(attempt, ...)
  return set(tostring(problem):match "it has ([^\n]*)" or error("no list in: " .. tostring(problem)), "[%w_]+")
end

local function members(object)
  local index, names = debug.getmetatable(object).__index, {}
  -- mlua keeps a type's getters and methods as upvalues of its __index. The refusal lists only short sets of them.
  for i = 1, math.huge do
    local name, value = debug.getupvalue(index, i)
    if not name then
      break
    end
    for member in pairs((name == "field_getters" or name == "methods") and value or {}) do
      names[member] = true
    end
  end
  return next(names) and names or listed(function()
    return object[UNKNOWN]
  end)
end

local functions = set(api, "\nfunction cl%.([%w_]+)")
for name in api:gmatch "\ncl%.([%w_]+) =" do
  functions[name] = true
end
compare("cl", functions, cl)

local buffer, grid = cl.buffer("int", 4), cl.buffer("float", { 4, 4 })
local program = cl.source "typedef struct { int a; } S; kernel void k(global S *s) {}"
local timed = cl.with(cl.queue { profile = true }, buffer.fill, buffer, 1)
timed:wait()
cl.save("full.obj", "v 0 0 0 1 1 1\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1")
local loaded_mesh = cl.load("full.obj", { tangents = true })
local objects = {
  ["cl.Buffer"] = members(buffer),
  ["cl.Device"] = members(cl.device()),
  ["cl.Queue"] = members(cl.queue()),
  ["cl.Sampler"] = members(cl.sampler()),
  ["cl.Event"] = members(timed),
  ["cl.Type"] = members(cl.type(program, "S")),
  ["cl.Native"] = members(cl.native(function() end)),
  ["cl.Destructor"] = members(cl.destructor_from_pointer(8)),
  ["cl.Error"] = members(cl.error()),
  ["cl.View"] = buffer:map(members),
  ["cl.Timing"] = timed:timing(),
  ["cl.Mesh"] = loaded_mesh,
  ["cl.Hits"] = require("cl.mesh").closest(require("cl.mesh").bvh(loaded_mesh), loaded_mesh.positions),
}
compare("cl.Type.fields", fields(classes["cl.Type"].fields.fields), cl.type(program, "S").fields[1])

local odd = { [UNKNOWN] = true }
compare("cl.Part", fields "cl.Part", listed(buffer.read, buffer, odd))
compare("cl.GroupedRange", fields "cl.GroupedRange", listed(program.k, { 1, [UNKNOWN] = true }, cl.null))
compare("cl.Tolerance", fields "cl.Tolerance", listed(cl.output, "o", 1, { tolerance = odd }))
compare("cl.error", fields(api:match "@param parts%? ([^\n]*)"), listed(cl.error, odd))
for _, field in ipairs { "filter", "address" } do
  local choices = set(classes["cl.SamplerOptions"].fields[field], '"(%w+)"')
  compare("cl.SamplerOptions." .. field, choices, listed(cl.sampler, { [field] = UNKNOWN }))
end
local kinds = set(classes["cl.ParamOptions"].fields.type, '"(%w+)"')
compare("cl.ParamOptions.type", kinds, listed(cl.param, "p", 1, { type = UNKNOWN }))

-- Every function that is annotated with options is called with a wrong one, after arguments of the annotated types.
local SAMPLES = {
  ["string"] = "main.lua",
  ["integer"] = 1,
  ["number"] = 1,
  ["any"] = 1,
  ["integer[]"] = { 4, 4 },
  ["cl.Shape"] = { 4, 4 },
  ["cl.TypeName"] = "float",
  ["cl.Buffer"] = grid,
  ["fun(frame:"] = print,
}

local function check_options(owner, bound, comment)
  local arguments = {}
  for name, type in comment:gmatch "@param ([%w_]+)%?? ([^\n]*)" do
    if name == "options" then
      arguments[#arguments + 1] = odd
      return compare("the options of " .. owner, fields(type), listed(bound, table.unpack(arguments)))
    end
    arguments[#arguments + 1] = SAMPLES[type:match "%S+"] or {}
  end
end

for at, name, parameters in api:gmatch "()function cl%.([%w_]+)(%b())" do
  local comment = comment_before(api, at)
  assert(comment:find "^%-%-%- ", "cl." .. name .. " has no description")
  if parameters ~= "()" then
    compare("the parameters of cl." .. name, set(comment, "@param ([%w_.]+)"), set(parameters, "[%w_.]+"))
  end
  check_options("cl." .. name, rawget(cl, name), comment)
end

-- The standard library's annotations are in its sources, above each function that it gives.
for path in pairs(sources) do
  local module = path:match "^cl/(%w+)%.lua$"
  for name, bound in pairs(module and require("cl." .. module) or {}) do
    local info, owner, parameters = debug.getinfo(bound, "Su"), module .. "." .. name, {}
    local text, at = sources[info.source:sub(2):gsub("%.", "/") .. ".lua"], 1
    for _ = 2, info.linedefined do
      at = text:find("\n", at, true) + 1
    end
    for i = 1, info.nparams do
      parameters[debug.getlocal(bound, i)] = true
    end
    local comment = comment_before(text, at)
    compare("the parameters of " .. owner, set(comment, "@param ([%w_]+)"), parameters)
    check_options(owner, bound, comment)
  end
end

cl.on_frame(function(frame)
  objects["cl.Frame"], objects["cl.Mouse"] = frame, frame.mouse
  for name in pairs(classes) do
    if objects[name] then
      compare(name, fields(name), objects[name])
    elseif not (name == "cl" or name == "cl.Resource" or name:find "Options$" or name:find "^cl%.private%.") then
      print(name .. ": no object of this class is compared")
    end
  end
end, { frames = 1 })

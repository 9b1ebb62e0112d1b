-- Lets an expression and its `code` call a struct by the name that the script's own kernels give it.
local cl = require "cl"
local types = require "cl.private.types"
local M = {}

--- `code`, followed by the script's own headers that it includes.
---@param code string
---@return string
local function with_headers(code)
  local includes = {}
  for line in code:gmatch '#%s*include%s*"[^\n]*' do
    includes[#includes + 1] = line
  end
  return #includes > 0 and code .. cl.info(cl.source(table.concat(includes, "\n"))).source or code
end

--- The C that goes before `code` and after it. A struct that `code` declares is taken to be the buffer's, and any other
--- that is mentioned gets its name.
---@param aliases { alias: string, element: cl.private.Element }[] the types that have been declared
---@param mentions cl.private.Mentions
---@param is_operand table<string, boolean>
---@return string before
---@return string after
function M.name(aliases, mentions, is_operand)
  local before, after, named, declarations = {}, {}, {}, nil
  ---@param element cl.private.Element
  ---@param alias? string
  local function visit(element, alias)
    local name = element.struct and #element.struct.fields > 0 and element.name:match "^[%a_][%w_]*$"
    if not name then
      return
    end
    declarations = declarations or with_headers(mentions.code)
    if
      declarations:find("}[^{};]-%f[%w_]" .. name .. "%s*;")
      or declarations:find("struct%s+[%w_]+%s+" .. name .. "%s*;")
    then
      -- The array's size is negative, and so an error, if the two differ in size.
      local check = "typedef char the_buffer_has_another_%s[sizeof(%s) == %d ? 1 : -1];\n"
      after[#after + 1] = not named[name] and check:format(name, name, element.size) or nil
      after[#after + 1] = alias and ("#undef %s\n#define %s %s\n"):format(alias, alias, name) or nil
    elseif not named[name] and not is_operand[name] then
      local is_mentioned = mentions.plain[name] or mentions.code:find("%f[%w_]" .. name .. "%f[^%w_]")
      local own = "CLHOST_STRUCT_" .. name
      before[#before + 1] = is_mentioned and ("%stypedef %s %s;\n"):format(types.declare(own, element), own, name)
        or nil
    end
    named[name] = true
    for _, field in ipairs(element.struct.fields) do
      visit(types.of(field.type))
    end
  end
  for _, declared in ipairs(aliases) do
    visit(declared.element, declared.alias)
  end
  return table.concat(before), table.concat(after)
end

return M

--- A table, by name, for things that are only remembered to save time.
---
--- `cl.stage` does not keep the result of a function that changed anything within its reach, and a memo in an upvalue
--- would be. The metatable of strings belongs to the Lua state as a whole, and is outside every function's reach.
---@param name string
---@return table
return function(name)
  local holder = getmetatable ""
  local memo = holder[name]
  if not memo then
    memo = {}
    holder[name] = memo
  end
  return memo
end

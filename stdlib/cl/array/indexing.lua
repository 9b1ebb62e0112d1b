-- Moves elements of any type by index, as raw words. No index can reach outside a buffer.
local cl = require "cl"
local expect = require "cl.private.expect"
local target = require "cl.private.target"
local types = require "cl.private.types"
local M = {}

---@param who string
---@param buffer cl.Buffer
---@param indices cl.Buffer
---@return cl.Program
---@return integer words in an element
local function build(who, buffer, indices)
  local size = types.inside(who, "its input", buffer).size
  local index = types.inside(who, "its indices", indices, "integers")
  local word = math.min(size & -size, 16)
  local words = size // word
  local text = ("#define WORD %s\n#define WORDS %d\n#define INDEX %s"):format(types.WORDS[word], words, index.name)
  return target.build("array/indexing.cl", text), words
end

--- `result[i] = buffer[indices[i]]`, in the shape of `indices`. An index outside the buffer gives zero.
---@param buffer cl.Buffer
---@param indices cl.Buffer
---@param options? { into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.gather(buffer, indices, options, ...)
  expect.no_more("array.gather", 3, ...)
  options = expect.options("array.gather", options, { "into" })
  local program, words = build("array.gather", buffer, indices)
  local result = expect.result("array.gather", options.into, buffer.type, indices.shape, buffer)
  program.gather(target.items(#indices * words), buffer, indices, #indices, result, #buffer)
  return result
end

--- `result[indices[i]] = buffer[i]`, over zeros or over `into`, of any length. An index outside it is skipped.
---@param buffer cl.Buffer
---@param indices cl.Buffer
---@param options? { into?: cl.Buffer }
---@param ... nil
---@return cl.Buffer
function M.scatter(buffer, indices, options, ...)
  expect.no_more("array.scatter", 3, ...)
  options = expect.options("array.scatter", options, { "into" })
  local program, words = build("array.scatter", buffer, indices)
  if #indices ~= #buffer then
    expect.fail("array.scatter needs an index for each of its %d elements, not %d", #buffer, #indices)
  end
  local result = options.into or cl.buffer(buffer.type, buffer.shape)
  expect.buffer("array.scatter", "into", result)
  expect.result("array.scatter", result, buffer.type, #result, buffer, indices)
  program.scatter(target.items(#indices * words), buffer, indices, #indices, result, #result)
  return result
end

return M

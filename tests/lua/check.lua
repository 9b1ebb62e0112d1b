-- The harness of the Lua tests: `check.case` for each, then `check.done()`.
local cl = require "cl"
local check = {}
local passed, failed, skipped = 0, 0, 0
local SKIP = {}

check.device = cl.device()
check.info = cl.info(check.device)
-- The stand-in's devices are all PoCL underneath, and only their limits are new.
check.imitated = os.getenv "CLHOST_STAND_IN" ~= nil

function check.case(name, body)
  local ok, problem = xpcall(body, function(raised)
    return type(raised) == "string" and debug.traceback(raised, 2) or raised
  end)
  if ok then
    ok, problem = pcall(cl.finish)
  end
  if ok then
    passed = passed + 1
  elseif getmetatable(problem) == SKIP then
    skipped = skipped + 1
    print(("skipped: %s (%s lacks %s)"):format(name, check.device.platform, problem.capability))
  else
    failed = failed + 1
    print(("FAILED: %s\n%s\n"):format(name, tostring(problem)))
  end
end

function check.needs(present, capability)
  if not present then
    error(setmetatable({ capability = capability }, SKIP))
  end
end

-- Oclgrind runs commands only on the thread that waits for them.
function check.needs_threads()
  check.needs(check.device.platform ~= "Oclgrind", "threads of its own")
end

local function show(value)
  if type(value) ~= "table" then
    return type(value) == "string" and ("%q"):format(value) or tostring(value)
  end
  local parts = {}
  for key, item in pairs(value) do
    parts[#parts + 1] = (math.type(key) and "" or tostring(key) .. " = ") .. show(item)
  end
  return "{" .. table.concat(parts, ", ", 1, math.min(#parts, 64)) .. "}"
end

local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return a == b
  end
  for _, side in ipairs { a, b } do
    for key in pairs(side) do
      if not same(a[key], b[key]) then
        return false
      end
    end
  end
  return true
end

function check.equal(actual, expected, note)
  if not same(actual, expected) then
    error(("%sexpected %s\n     got %s"):format(note and note .. ": " or "", show(expected), show(actual)), 2)
  end
end

-- Gives the error object that `body` raises, whose text must hold each of the given strings.
function check.raises(body, ...)
  local ok, problem = pcall(body)
  if ok or not cl.is_error(problem) then
    error(ok and "nothing was raised" or "not an error object: " .. tostring(problem), 2)
  end
  for _, part in ipairs { ... } do
    if not tostring(problem):find(part, 1, true) then
      error(("%q is not in: %s"):format(part, tostring(problem)), 2)
    end
  end
  return problem
end

-- `{f(0), ..., f(count - 1)}`
function check.list(count, f)
  local list = {}
  for i = 1, count do
    list[i] = f(i - 1)
  end
  return list
end

function check.done()
  print(("%d passed, %d failed, %d skipped"):format(passed, failed, skipped))
  os.exit(failed == 0)
end

return check

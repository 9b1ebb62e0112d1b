local cl = require "cl"
local check = require "check"
local case, equal, raises = check.case, check.equal, check.raises

local function here(offset)
  return "errors.lua:" .. debug.getinfo(2, "l").currentline + offset
end

case("an error is an object with fields", function()
  local line = here(2)
  local problem = raises(function()
    cl.buffer("int", -1)
  end)
  equal({ problem.code, problem.name, problem.where, problem.cause, problem.log }, { -30, "CL_INVALID_VALUE", line })
  equal(tostring(problem), line .. ": " .. problem.message)
  equal({ "<" .. problem, problem .. 1 }, { "<" .. tostring(problem), tostring(problem) .. "1" })
  raises(function()
    return problem.mesage
  end, "did you mean 'message'")
end)

case("cl.error takes any mix of message, code and cause", function()
  equal({ cl.error().message, cl.error({}).code }, { "unknown error" })
  equal({ cl.error({ code = -5 }).message, cl.error({ code = 77 }).name }, { "CL_OUT_OF_RESOURCES" })
  equal(cl.error({ cause = "inner" }).message, "inner")
  local outer = cl.error { message = "outer", code = -30, cause = cl.error { message = "inner", code = -5 } }
  equal({ outer.message, outer.code, outer.cause.message, outer.cause.code }, { "outer", -30, "inner", -5 })
  assert(cl.is_error(outer) and not cl.is_error "outer" and not cl.is_error {} and not cl.is_error(nil))
end)

case("the chain survives Lua to Rust to Lua", function()
  local problem = raises(function()
    cl.buffer("int", 1):map(function()
      error(cl.error { message = "outer", code = -6, cause = cl.error { message = "inner" } })
    end)
  end)
  equal({ problem.message, problem.code, problem.cause.message }, { "outer", -6, "inner" })
end)

case("a failed build has its log, in this file's own lines", function()
  local line = here(4)
  local problem = raises(function()
    cl.source [[
      kernel void broken(global int *out) {
        *out = missing;
      }
    ]]
  end, line, "missing")
  equal(problem.name, "CL_BUILD_PROGRAM_FAILURE")
  assert(problem.log:find(line .. ":16: error", 1, true), problem.log)
end)

case("a source that was put together is still traced to its line", function()
  local line = here(4)
  local template = [[
    kernel void made(global %s *out) {
      int fine = 1;
      *out = fine + absent + %d;
    }
  ]]
  raises(function()
    cl.source("#define EXTRA 1\n" .. template:format("int", 3))
  end, line, "absent")
end)

case("unknown names get the nearest match", function()
  raises(function()
    return cl.bufer
  end, "did you mean 'buffer'")
  raises(function()
    cl.buffer("int", 1, { lable = "x" })
  end, "did you mean 'label'")
  raises(function()
    cl.device "no such device"
  end, "no device matches", check.device.name)
  raises(function()
    require "absent.module"
  end, "cannot find the module 'absent.module'", "module.lua")
end)

case("Lua's own protected calls are as they were", function()
  local token = {}
  equal({ pcall(error, token) }, { false, token })
  equal({ xpcall(error, string.upper, "quiet", 0) }, { false, "QUIET" })
  assert(select(2, pcall(cl.with, cl.device(), error, token)) == token)
  local co = coroutine.wrap(function()
    return pcall(coroutine.yield, 1)
  end)
  equal({ co(), co(2) }, { 1, true, 2 })
end)

case("an endless chain of causes keeps its ends", function()
  local problem = cl.error "first"
  for i = 1, 2000 do
    problem = cl.error { message = "retry " .. i, cause = problem }
  end
  local text = tostring(problem)
  assert(text:find "retry 2000\n.*retry 1999\n.*first$" and select(2, text:gsub("caused by", "")) == 33, text)
end)

check.done()

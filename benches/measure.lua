-- The timer of the benchmarks that print `name seconds` for each repeat.
local cl = require "cl"

--- Times from the call until the device is idle, after two calls that build and warm up. Slow calls are repeated less.
---@param name string
---@param body fun()
return function(name, body)
  local round, total = -2, 0
  while round < 1 or (round < 3 and total < 5) or (round < 21 and total < 0.5) do
    cl.finish()
    local start = cl.now()
    body()
    cl.finish()
    local seconds = cl.now() - start
    round = round + 1
    if round > 0 then
      total = total + seconds
      print(name, seconds)
    end
  end
end

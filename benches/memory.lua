-- Resident memory in MiB, from Linux's /proc, with no call to the collector.
local cl = require "cl"

---@param field string
---@return number
local function mib(field)
  local file <close> = assert(io.open "/proc/self/status")
  return file:read("a"):match(field .. ":%s*(%d+)") / 1024
end

local axpy = cl.program("kernels.cl").axpy
local x, y = cl.buffer("float", 256), cl.buffer("float", 256)
for launch = 1, 1000000 do
  axpy(256, y, x, 1)
  if launch == 100000 or launch == 1000000 then
    print("after_" .. launch, mib "VmRSS")
  end
end
-- Each has its own size, so that none can be reused.
for i = 1, 1000 do
  axpy(256, cl.buffer("float", (4 << 20) + i), x, 1)
end
cl.finish()
print("peak", mib "VmHWM")

-- The checks of `clhost devices --test`. Each is an action, which raises if the device is wrong, and prints why if it
-- has to be skipped. Each function of the standard library has one of its own name.
local cl = require "cl"

require "basics"
require "array"
require "shapes"
require "generators"
require "filter"
require "meshes"

local info = cl.info(cl.device())
local limits = "groups of %d (%s), %d KiB local, buffers of %d MiB, aligned to %d"
local sides = table.concat(info.max_group_sizes, " x ")
for _, row in ipairs {
  { "Device", ("%s (%s, %s)"):format(info.name, info.type, info.vendor) },
  { "Platform", ("%s, %s"):format(info.platform, info.platform_version) },
  { "Driver", ("%s, %s"):format(info.driver, info.c_version) },
  { "Size", ("%d units, %d MiB"):format(info.compute_units, info.memory >> 20) },
  {
    "Limits",
    limits:format(info.max_group, sides, info.local_memory >> 10, info.max_allocation >> 20, info.alignment),
  },
  { "Doubles", cl.device():has "cl_khr_fp64" and "yes" or "no" },
} do
  print(("%-10s%s"):format(row[1], row[2]))
end

local cl = require "cl"
local check = require "check"
local case, equal, raises = check.case, check.equal, check.raises

local program = cl.source [[
kernel void count(global int *total) { atomic_inc(total); }
kernel void where(global int4 *out) {
  size_t i = get_global_id(1) * 4 + get_global_id(0);
  out[i] = (int4)(get_global_id(0), get_global_id(1), get_local_size(0), get_work_dim());
}
kernel __attribute__((reqd_work_group_size(4, 2, 1))) void fixed(global int *out) {
  *out = get_local_size(0) * 10 + get_local_size(1);
}
kernel void reverse(global int *data, local int *scratch) {
  size_t i = get_local_id(0);
  scratch[i] = data[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[i] = scratch[get_local_size(0) - 1 - i];
}
]]

local function items(range)
  local total = cl.buffer("int", 1)
  program.count(range, total)
  return total:get(0)
end

case("exactly the range runs", function()
  equal({ items(1000), items { 7, 3 }, items { 2, 3, 5 }, items(cl.buffer("float4", { 5, 5 })) }, { 1000, 21, 30, 25 })
  equal({ items(0), items { 4, 0, group = { 2, 1 } } }, { 0, 0 })
  assert(program.count(0, cl.null):wait())
end)

case("a kernel's later launches take a shape as its first does", function()
  local count, total = program.count, cl.buffer("int", 1)
  local function ran(range)
    total:fill(0)
    count(range, total)
    return total:get(0)
  end
  local rounded = ran { 33, round_up = true }
  for _ = 1, 2 do
    equal({ ran { 7 }, ran { 7, 3.0 }, ran { 2, 3, 5 }, ran { 33, round_up = false } }, { 7, 21, 30, 33 })
    equal({ ran { 33, round_up = true }, ran { 33, group = 4, round_up = true } }, { rounded, 36 })
    for complaint, wrong in pairs {
      ["not 4"] = { 1, 1, 1, 1 },
      ["from 0 up"] = { 4, -1 },
      ["'roundup'"] = { 4, roundup = true },
      ["true or false"] = { 4, round_up = 1 },
      ["as a key"] = { 4, [9] = 1 },
    } do
      raises(function()
        ran(wrong)
      end, complaint)
    end
  end
end)

case("groups and offsets", function()
  local out = cl.buffer("int4", { 4, 3 })
  program.where({ 2, 2, group = { 2, 1 }, offset = { 2, 1 } }, out)
  equal({ out:get(3, 2), out:get(2, 1), out:get(1, 1) }, { { 3, 2, 2, 2 }, { 2, 1, 2, 2 }, { 0, 0, 0, 0 } })
  program.where({ out, group = { 1, 1 } }, out)
  equal(out:get(1, 1), { 1, 1, 1, 2 })
end)

case("a group must divide the range, unless it is rounded up", function()
  local problem = raises(function()
    items { 1000, group = 32 }
  end, "a group of 32 does not divide the range 1000", "round_up = true to run 1024")
  equal({ problem.code, problem.name }, { -54, "CL_INVALID_WORK_GROUP_SIZE" })
  equal(items { 1000, group = 32, round_up = true }, 1024)
  assert(items { 1000, round_up = true } >= 1000)
  assert(items { 30, 7, round_up = true } >= 210 and items { 9, 7, 5, round_up = true } >= 315)
end)

case("a group has a limit", function()
  local over = check.device.max_group * 2
  raises(function()
    items { over, group = over }
  end, over .. " work-items", "use a smaller group")
  raises(function()
    items { 4, group = 0 }
  end, "0 work-items")
  local most = cl.info(program.count).max_group
  equal(items { most, group = most }, most)
end)

case("reqd_work_group_size is used, and defended", function()
  check.needs(cl.info(program.fixed).required_group, "a report of reqd_work_group_size")
  check.needs(check.info.max_group_sizes[2] > 1, "groups of two dimensions")
  local out = cl.buffer("int", 1)
  program.fixed({ 4, 2 }, out)
  equal(out:get(0), 42)
  raises(function()
    program.fixed({ 4, 2, group = { 2, 2 } }, out)
  end, "2 x 2", "reqd_work_group_size(4, 2, 1)", "leave the group out")
  raises(function()
    program.fixed({ 6, 2 }, out)
  end, "4 x 2 does not divide the range 6 x 2")
end)

case("local memory is counted in elements, and has a limit", function()
  check.needs(cl.info(program.reverse).max_group >= 4, "groups that share local memory")
  local data = cl.upload("int", { 1, 2, 3, 4 })
  program.reverse({ 4, group = 4 }, data, cl.local_array(4))
  equal(data:read(), { 4, 3, 2, 1 })
  local most = check.info.local_memory
  raises(function()
    program.reverse({ 4, group = 4 }, data, cl.local_array(most // 4 + 1))
  end, "bytes of local memory", "the device has " .. most, "use smaller local arrays")
  raises(function()
    program.reverse({ 4, group = 4 }, data, cl.local_array(math.maxinteger))
  end, "local memory")
  raises(function()
    program.reverse(4, data, data)
  end, "expected cl.local_array(count)")
end)

case("a value that was read before a barrier is not read again after it", function()
  local swap = cl.source([[
  kernel void swap(global int *data) {
    local int shared[16];
    size_t i = get_local_id(0);
    shared[i] = data[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    int opposite = shared[15 - i];
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[i] = opposite;
    barrier(CLK_LOCAL_MEM_FENCE);
    data[i] = shared[(i + 1) % 16];
  }]]).swap
  check.needs(cl.info(swap).max_group >= 16, "groups that share local memory")
  local data = cl.upload("int", check.list(16, math.abs))
  swap({ 16, group = 16 }, data)
  equal(data:read(), { 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 15 })
end)

case("a malformed range says what is wrong", function()
  for text, range in pairs {
    ["the number -1"] = -1,
    ["the number 1.5"] = 1.5,
    ['the string "8"'] = "8",
    ["1 to 3 extents, not 4"] = { 1, 1, 1, 1 },
    ["did you mean 'group'"] = { 8, groups = 8 },
    ["differ in dimensions"] = { 8, 8, group = 8 },
    ["too many elements"] = { 1 << 40, 1 << 40 },
    ["is more than 4294967295 groups"] = { 1 << 32, 1 << 16, group = { 1, 1 } },
    ["9223372036854775807 is more than"] = math.maxinteger,
  } do
    raises(function()
      items(range)
    end, "'count'", text)
  end
end)

check.done()

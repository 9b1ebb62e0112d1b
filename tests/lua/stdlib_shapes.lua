-- What the shaped functions say of mistakes, and how a grid is searched. Their values are checked in tests/python.
local array = require "cl.array"
local check = require "check"
local cl = require "cl"
local fft = require "cl.fft"
local filter = require "cl.filter"
local spatial = require "cl.spatial"
local support = require "support.stdlib"
local equal, raises = check.equal, check.raises

local picture = cl.upload("float", { 1, 2, 3, 4, 5, 6 }, { shape = { 3, 2 } })

check.case("mistakes raise with the shapes and the way out", function()
  local function refuses(parts, f, ...)
    local arguments = table.pack(...)
    local problem = raises(function()
      f(table.unpack(arguments, 1, arguments.n))
    end, table.unpack(parts))
    equal(problem.code, -30)
    assert(problem.where:find "stdlib_shapes.lua", problem.where)
  end
  local pair, one = { a = picture, b = cl.buffer("float", 2) }, { a = picture }
  refuses(
    { "'b' has 2 elements, shaped 2", "'a' is 3 x 2", "b:as(type, shape)", "sample(b, uv)" },
    array.map,
    "a + b",
    pair
  )
  refuses({ "array.sum needs", "3 x 2" }, array.sum, "a + b", pair)
  refuses({ "cannot stretch 'a' from 3 x 2 to 6" }, array.map, "a", one, { shape = 6 })
  refuses({ "cannot stretch 'b' from 2 to 3 x 2" }, array.compact, picture, "x > b", { operands = { b = pair.b } })
  refuses({ "cannot call an operand 'x'" }, array.compact, picture, "x > 0", { operands = { x = 1 } })
  refuses({ "the option shape or into" }, array.map, "at.x", {})
  refuses({ "a(x, y) or a(x, y, z)" }, array.map, "a(0, 0, 0, 0)", one)
  refuses({ "one by one", "a(at.x, at.y)", "sample(a, uv)" }, array.map, "a(at.xy + 1)", one)
  refuses({ "did you mean 'wrap'?" }, array.map, "a(0)", one, { edge = "warp" })
  refuses({ "in a string as code" }, array.map, "a", one, { code = {} })
  refuses({ "cannot span 2147483648" }, array.count, "at.x", {}, { shape = 1 << 31 })
  refuses({ "table of operands" }, array.sum, "a")
  refuses({ "into only with an axis" }, array.count, "a", one, { into = picture })
  refuses({ "gives scalars, not a float2" }, array.argmin, "a", one, { type = "float2" })

  for _, f in ipairs { array.sum, array.mean, array.argmax, array.count, array.scan, array.sort, array.argsort } do
    refuses({ "no axis z in the shape 3 x 2", "only x and y", "b:as(type, shape)" }, f, picture, { axis = "z" })
  end
  refuses({ '"x", "y" or "z"', "not 0", "NumPy" }, array.max, picture, { axis = 0 })
  refuses({ "2 elements of float" }, array.sum, picture, { axis = "x", into = cl.buffer("float", 3) })
  refuses({ "along x in the shape 0 x 2" }, array.min, cl.buffer("float", { 0, 2 }), { axis = "x" })
  refuses({ "every axis of the shape 3 x 2", '"yx"' }, array.transpose, picture, "y")
  refuses({ "different axes" }, array.transpose, picture, "xx")
  refuses({ "cannot write into" }, array.flip, picture, "x", { into = picture })
  refuses({ "no axis z" }, array.roll, picture, { 0, 0, 1 })
  refuses({ "an integer as a shift" }, array.roll, picture, 0.5)
  refuses({ "from 0 to 100", "not 101" }, array.percentile, picture, { 50, 101 })
  refuses({ "from 0 to 100", "not nil" }, array.percentile, picture)
  refuses({ "empty" }, array.percentile, cl.buffer("float", 0), 50)

  refuses({ "no axis z in the shape 3 x 2" }, fft.forward, picture, { axes = "xz" })
  refuses({ "float2 or double2, not float4" }, fft.inverse, cl.buffer("float4", 2))
  refuses({ "float2 or float3", "array.map" }, spatial.grid, picture, 1)
  refuses({ "positive number", "not 0" }, spatial.grid, cl.buffer("float2", 2), 0)
  refuses({ "3 x 2, not 2 x 3" }, filter.dilate, picture, cl.buffer("uchar", { 2, 3 }))
  refuses({ "did you mean 'nearest'?" }, filter.resize, picture, { 2, 2 }, { filter = "near3st" })
  refuses({ "not int4" }, filter.normal_map, picture, { type = "int4" })
end)

check.case("a table without an axis after a buffer is ignored, with a warning", function()
  local function ignores(options, ...)
    local total = support.warns(function()
      return array.sum(picture, options)
    end, "ignores argument 2", ...)
    equal(total, 21)
  end
  ignores({ axes = "x" }, "did you mean 'axis'?")
  ignores({ into = picture }, "without an axis")
  ignores({ 1, 2 }, "buffer:slice(offset, count)")
  equal(support.quiet(array.sum, picture, {}), 21)
end)

check.case("a search is a loop like any other, and a kernel takes nothing but a grid", function()
  local search = cl.source([[
    #include <clhost/grid.h>
    kernel void search(global const clhost_grid *grid, global const float2 *points, global int4 *out) {
      int first = 0, odd = 0, pairs = 0, other = 0;
      float2 p = points[get_global_id(0)];
      CLHOST_NEAR(grid, p, j) {
        first++;
        break;
      }
      CLHOST_NEAR(grid, p, j) {
        if (j % 2 == 0) continue;
        odd++;
      }
      CLHOST_NEAR(grid, p, j) CLHOST_NEAR(grid, points[j], k) pairs++;
      if (p.x > 0) CLHOST_NEAR(grid, (float3)(p, 0.5f), j) other++;
      else other = -1;
      out[get_global_id(0)] = (int4)(first, odd, pairs, other);
    }]]).search
  local points, out = cl.upload("float2", { { 0, 0 }, { 0, 1 }, { 1, 1 }, { 9, 9 } }), cl.buffer("int4", 4)
  search(4, spatial.grid(points, 1), points, out)
  equal(out:read(), { { 1, 1, 5, -1 }, { 1, 1, 7, -1 }, { 1, 1, 5, 1 }, { 1, 1, 1, 1 } })
  raises(function()
    search(4, cl.buffer("uint4", 64), points, out)
  end, "expected a buffer of clhost_grid")
end)

check.case("a grid's order has each point once, even one that is near nothing, and keeps a cell's together", function()
  local points = cl.upload("float2", { { 0.1, 0.1 }, { 9, 9 }, { 0 / 0, 1 }, { 0.2, 0.2 }, { -5, 3 }, { 0.1, 0.3 } })
  local operands, options = { grid = spatial.grid(points, 1) }, { shape = 6, type = "int" }
  options.code = "int nth(global const clhost_grid *grid, int n) { return clhost_grid_nth(grid, n); }"
  local order = array.map("nth(grid, i)", operands, options):read()
  -- Points 0, 3 and 5 share a cell.
  assert(table.concat(order):find "035", table.concat(order))
  table.sort(order)
  equal(order, { 0, 1, 2, 3, 4, 5 })
end)

check.done()

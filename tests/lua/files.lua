-- The arguments are an empty folder to write in and, unless they are Unix's, the system's words for a missing file.
local cl = require "cl"
local check = require "check"
local case, equal, raises = check.case, check.equal, check.raises

local function path(name)
  return arg[1] .. "/" .. name
end

local function put(name, bytes)
  local file <close> = assert(io.open(path(name), "wb"))
  file:write(bytes)
  return path(name)
end

local function get(name)
  local file <close> = assert(io.open(path(name), "rb"))
  return file:read "a"
end

local function npy(header, data)
  return "\x93NUMPY\1\0" .. string.pack("<s2", header .. "\n") .. data
end

local function through(name, buffer, save, load)
  cl.save(path(name), buffer, save)
  local loaded = cl.load(path(name), load)
  return { loaded.type, loaded.shape, loaded:read() }
end

case("npy is written as its specification says", function()
  cl.save(path "deep/er/a.npy", cl.upload("short3", { { 1, 2, 3 }, { 4, 5, -6 } }, { shape = { 2, 1 } }))
  local header, data = string.unpack("<s2", get "deep/er/a.npy", 9)
  equal(
    { header:match "^(.-) *\n$", (data - 1) % 64 },
    { "{'descr': '<i2', 'fortran_order': False, 'shape': (1, 2, 3), }", 0 }
  )
  equal(get("deep/er/a.npy"):sub(data), string.pack("<i2i2i2i2i2i2", 1, 2, 3, 4, 5, -6))
  local loaded = cl.load(path "deep/er/a.npy")
  equal({ loaded.type, loaded.shape, loaded:get(1, 0) }, { "short3", { 2, 1 }, { 4, 5, -6 } })
end)

case("npy is read in either byte order and either axis order", function()
  local data = string.pack(">i4i4i4i4i4i4", 1, 4, 2, 5, 3, 6)
  local file = put("f.npy", npy("{'descr': '>i4', 'fortran_order': True, 'shape': (2, 3), }", data))
  equal({ cl.load(file).shape, cl.load(file):read() }, { { 3, 2 }, { 1, 2, 3, 4, 5, 6 } })
  equal(cl.load(file, { type = "float3" }):read(), { { 1, 2, 3 }, { 4, 5, 6 } })
  raises(function()
    cl.load(
      put("g.npy", npy("{'descr': '<f4', 'fortran_order': False, 'shape': (), }", string.pack("<f", 1.5))),
      { type = "int" }
    )
  end, "g.npy", "element 0", "1.5")
  raises(function()
    cl.load(put("h.npy", npy("{'descr': '<f8', 'fortran_order': False, 'shape': (137438953472,), }", "")))
  end, "h.npy", "promises")
end)

case("structs go through npy and csv", function()
  local program =
    cl.source "typedef struct { char id; float3 at; short tail[5]; } Item; kernel void k(global Item *i) {}"
  local item, items = cl.type(program, "Item"), { { id = 7, at = { 1, 2, 0.5 }, tail = { 1, 2, 3, 4, 5 } } }
  equal(through("s.npy", cl.upload(item, items)), { item, { 1 }, items })
  equal(through("s.csv", cl.upload(item, items), nil, { type = item }), { item, { 1 }, items })
  equal(get "s.csv", "id,at.x,at.y,at.z,tail[0],tail[1],tail[2],tail[3],tail[4]\n7,1.0,2.0,0.5,1,2,3,4,5\n")
end)

case("pictures keep their depth and lanes", function()
  for name, sample in pairs {
    ["a.png"] = { "ushort", { 0, 257, 12345, 65535 } },
    ["b.PNG"] = { "uchar3", { { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 }, { 250, 251, 252 } } },
    ["c.tga"] = { "uchar4", { { 1, 2, 3, 4 }, { 5, 6, 7, 8 }, { 9, 10, 11, 12 }, { 0, 0, 0, 255 } } },
    ["d.exr"] = { "float", { -1.5, 0, 2 ^ 40, 2 ^ -30 } },
    ["e.exr"] = { "half4", { { 1, 2, 3, 0.5 }, { 0, 0, 0, 0 }, { -1, 4, 8, 1 }, { 0.25, 0.5, 1, 1 } } },
    ["f.hdr"] = { "float3", { { 1, 2, 4 }, { 0, 0, 0 }, { 64, 32, 16 }, { 0.5, 0.5, 0.25 } } },
    ["g.r16"] = { "ushort", { 1, 2, 3, 60000 } },
  } do
    equal(
      through(name, cl.upload(sample[1], sample[2], { shape = { 2, 2 } })),
      { sample[1], { 2, 2 }, sample[2] },
      name
    )
  end
end)

case("saving clamps and rounds, and loading as float gives 0 to 1", function()
  local values = cl.upload("float", { -1, 0.5, 2, 0 / 0 }, { shape = { 4, 1 } })
  equal(through("r.png", values)[3], { 0, 128, 255, 0 })
  equal(through("r.png", values, { bits = 16, range = { -2, 2 } })[3], { 16384, 40959, 65535, 0 })
  equal(through("r.png", values, { srgb = true })[3], { 0, 188, 255, 0 })
  equal(cl.load(path "r.png", { type = "float4" }):get(2, 0), { 1, 1, 1, 1 })
  assert(math.abs(cl.load(path "r.png", { srgb = true }):get(1, 0) - 0.5029) < 1e-4)
  local colour = cl.upload("uchar3", { { 255, 0, 0 } }, { shape = { 1, 1 } })
  assert(math.abs(through("c.png", colour, nil, { type = "float" })[3][1] - 0.2126) < 1e-6)
  assert(through("c.jpg", colour)[3][1][1] > 240)
end)

case("a picture loads as an image, whatever its extension claims", function()
  check.needs(check.info.images, "images")
  cl.save(path "i.png", cl.upload("uchar3", { { 1, 2, 3 } }, { shape = { 1, 1 } }))
  local image = cl.load(put("i.jpg", get "i.png"), { image = true })
  equal({ image.format, image:read() }, { "rgba8", { { 1, 2, 3, 255 } } })
end)

case("csv with a title, a header, blank rows or decimal commas", function()
  for _, text in ipairs {
    "1.5,2\n3,4e1",
    "\xEF\xBB\xBFSurvey, 2nd\r\n\r\nx;y\r\n1,5;2\r\n;\r\n3;40\r\n",
    'a\tb\n"1.5"\t2\n3\t40\n',
  } do
    local loaded = cl.load(put("t.csv", text))
    equal({ loaded.shape, loaded:read() }, { { 2, 2 }, { 1.5, 2, 3, 40 } })
  end
  for text, message in pairs {
    ["1,2\n3,\n"] = "row 2, column 2: the cell is empty",
    ["1,2\n3\n4,5"] = "row 2 has 1 cell",
  } do
    raises(function()
      cl.load(put("t.csv", text))
    end, message)
  end
end)

case("raw bytes and plain data", function()
  equal(
    through("x.raw", cl.upload("int", { 1, -2 }), nil, { type = "int", shape = { 1, 2 } }),
    { "int", { 1, 2 }, { 1, -2 } }
  )
  cl.save(path "x.json", { name = 'a"b', list = { 1, 2.5, true } })
  equal((get("x.json"):gsub("%s", "")), '{"list":[1,2.5,true],"name":"a\\"b"}')
end)

case("a failed save leaves the old file, and nothing else", function()
  cl.save(path "only/kept.png", "old")
  raises(function()
    cl.save(path "only/kept.png", cl.buffer("float", 4))
  end, "cannot save", "a picture is 2D")
  equal(
    { get "only/kept.png", cl.files(path "only/*"), cl.files(path "only/.*") },
    { "old", { path "only/kept.png" }, {} }
  )
end)

case("a file that cannot be loaded is named, with the cause", function()
  for name, cause in pairs {
    [path "none.png"] = arg[2] or "No such file",
    [put("empty.png", "")] = "empty",
    [put("junk.png", "junk")] = "no known format",
  } do
    raises(function()
      cl.load(name)
    end, name:gsub("/", package.config:sub(1, 1)), cause)
  end
end)

case("cl.files is sorted, and relative to the script", function()
  equal(cl.files "support/h*.LUA", { "support/helper.lua" })
  local all = cl.files "*.lua"
  assert(#all > 5 and all[1] == "arguments.lua")
end)

check.done()

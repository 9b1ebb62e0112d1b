local cl = require "cl"
local check = require "check"
local case, equal, raises = check.case, check.equal, check.raises

local program = check.info.images
  and cl.source [[
typedef sampler_t Lens;
kernel void aliased(Lens lens) {}
kernel void sample(read_only image2d_t image, sampler_t lens, float2 at, global float4 *out) {
  *out = read_imagef(image, lens, at);
}
kernel void paint(write_only image2d_t image) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imagef(image, at, (float4)(at.x, at.y, 0.2f, 1));
}
]]

local function image_case(name, body)
  case(name, function()
    check.needs(program, "images")
    body()
  end)
end

image_case("pixels are read as they are stored", function()
  local image = cl.image("rgba8", { 2, 2 })
  equal({ image.format, image.type, image.shape, image:get(1, 1) }, { "rgba8", "uchar4", { 2, 2 }, { 0, 0, 0, 0 } })
  program.paint(image, image)
  equal(image:read(), { { 0, 0, 51, 255 }, { 255, 0, 51, 255 }, { 0, 255, 51, 255 }, { 255, 255, 51, 255 } })
end)

image_case("samplers filter and wrap", function()
  local image, out = cl.image("rgba32f", { 2, 1 }), cl.buffer("float4", 1)
  image:write { 2, 4 }
  local function sample(options, x, y)
    program.sample(1, image, cl.sampler(options), { x, y }, out)
    return out:get(0)[1]
  end
  equal(sample({}, 9, 0.5), 4)
  equal(sample({ filter = "linear" }, 1, 0.5), 3)
  equal(sample({ address = "border" }, -3, 0.5), 0)
  equal(sample({ address = "repeat" }, 1.25, 0.5), 2)
  equal(sample({ address = "mirror" }, 1.25, 0.5), 4)
  raises(function()
    cl.sampler { address = "repeat", normalized = false }
  end, "needs normalized")
  raises(function()
    cl.sampler { filter = "liner" }
  end, "did you mean 'linear'")
end)

image_case("parts, fills and copies, in 2D and 3D", function()
  for _, shape in ipairs { { 4, 6 }, { 4, 3, 2 } } do
    local image, buffer = cl.image("rgba32f", shape), cl.buffer("float4", shape)
    for _, memory in ipairs { image, buffer } do
      memory:fill(1)
      memory:fill(2, { origin = { 1, 1 }, size = { 2, 2 } })
      memory:write({ 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 }, { offset = 7 })
      memory:copy_from(cl.upload("float4", { 20, 21, 22, 23, 24, 25 }), { offset = 17 })
      memory:copy_from(cl.image("rgba32f", { 1, 2 }), { origin = { 3, 0 }, size = { 1, 2 } })
    end
    equal({ image:read(), image:clone():read() }, { buffer:read(), buffer:read() })
    equal(image:read { offset = 3, count = 14 }, buffer:read { offset = 3, count = 14 })
    local back = cl.buffer("float4", shape)
    back:copy_from(image)
    equal(back:read(), buffer:read())
  end
end)

image_case("the wrong kind of memory is refused", function()
  local image, buffer = cl.image("rgba8", { 2, 2 }), cl.buffer("float4", 1)
  raises(function()
    program.paint(1, buffer)
  end, "write_only image2d_t image", "expected a 2D image, got a buffer")
  raises(function()
    program.sample(1, image, cl.sampler(), 0, image)
  end, "expected a buffer of float4, got an image")
  raises(function()
    program.sample(1, image, 3, 0, buffer)
  end, "expected a sampler")
  raises(function()
    image:slice(0, 1)
  end, "for buffers")
  if cl.info(program.aliased).args[1].type == "Lens" then
    raises(function()
      program.aliased(1, cl.sampler())
    end, "declare it as sampler_t")
  end
  raises(function()
    cl.image("rgba32", { 2, 2 })
  end, "did you mean 'rgba32")
  for _, shape in ipairs { { 5 }, { 0, 4 }, { 1 << 24, 1 } } do
    equal(
      raises(function()
        cl.image("rgba8", shape)
      end).name,
      "CL_INVALID_IMAGE_SIZE"
    )
  end
end)

check.done()

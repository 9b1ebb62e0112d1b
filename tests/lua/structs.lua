local cl = require "cl"
local check = require "check"
local case, equal, raises = check.case, check.equal, check.raises

local program = cl.source(
  [[
#define real float
#define VEC(n) float##n
#define MEMBERS(X) X(int, id) X(VEC(2), at)
#define DECLARE(type, name) type name;
typedef float2 Point;
typedef Point Spot;
typedef unsigned short word;
typedef enum { CALM, WILD = 7 } Mood;
enum Side { LEFT = -1, RIGHT = 1 };
typedef struct { float3 position; float3 velocity; float mass; } Particle;
typedef struct { int count; char flag; } Small;
typedef struct Outer Outer;
struct Inner { uchar tag; short pair[2], last; };
struct Outer { char first; struct Inner inner[2]; Spot spot; float grid[2][3]; Mood mood; long big; };
typedef struct __attribute__((packed)) { char a; int b; } Packed;
typedef struct { char a; int b __attribute__((aligned(16))); } Aligned;
typedef union { uint bits; float value; } Either;
typedef struct { MEMBERS(DECLARE) } Listed;
typedef struct {
#ifdef __OPENCL_VERSION__
  int on_device;
#else
  char on_host;
#endif
#if WIDE > 1
  float length; /* } not the end */
#endif
  struct { char x, y; };
} Conditional;
typedef float Matrix[4];
typedef global float *Floats;
#define position something_else

kernel void named(global Point *out, Spot p, real r, word w) { *out = p * r + w; }
kernel void moods(global Mood *out, Mood mood, enum Side side) { *out = mood + side; }
kernel void move(global Particle *all) { all[get_global_id(0)].velocity *= all[get_global_id(0)].mass; }
kernel void by_value(global Small *out, Small s, Particle p) {
  out->count = s.count + (int)p.velocity.z;
  out->flag = s.flag;
}
kernel void nested(global Outer *o, global long *sum) {
  *sum = o->first + o->inner[1].pair[1] + o->inner[0].last + (long)o->spot.y + (long)o->grid[1][2] + o->mood + o->big;
  o->inner[1].tag = 200;
}
kernel void odd(global Packed *p, global Aligned *a, global Either *e, global Listed *l, global Conditional *c) {
  p[1].b += 1; a[1].b += 1; e->value *= 2; l->at.y += l->id; c->on_device += c->y;
}
kernel void aliases(Floats out, global const Matrix *m) { out[0] = m[1][3]; }
kernel void tagged(global struct Inner *inner) { inner->last = 9; }
]],
  { defines = { WIDE = 2 } }
)

local function offsets(type)
  local found = {}
  for _, field in ipairs(type.fields) do
    found[field.name] = field.offset
  end
  return found
end

case("typedefs and macros bind by what they are", function()
  local out = cl.buffer("float2", 1)
  program.named(1, out, { 1, 2 }, 0.5, 10)
  equal(out:get(0), { 10.5, 11 })
  raises(function()
    program.named(1, out, 0, 0, 65536)
  end, "word w", "does not fit ushort")
  raises(function()
    program.named(1, cl.buffer("int2", 1), 0, 0, 0)
  end, "Point *out", "expected a buffer of float2")
  assert(cl.type(program, "Spot") == cl.type "float2" and cl.type(program, "real") == cl.type "float")
end)

case("enums are their integers", function()
  local out = cl.buffer(cl.type(program, "Mood"), 1)
  program.moods(1, out, 7, -1)
  equal(out:get(0), 6)
end)

case("two float3 and a float take 48 bytes, and round-trip by name", function()
  local particle = cl.type(program, "Particle")
  equal(
    { particle.name, particle.size, offsets(particle) },
    { "Particle", 48, { position = 0, velocity = 16, mass = 32 } }
  )
  equal(particle.fields[1].type, "float3")
  local all = cl.upload(particle, { { position = { 1, 2, 3 }, velocity = { 1, 0, -1 }, mass = 2 }, { mass = 5 } })
  program.move(all, all)
  equal(all:read(), {
    { position = { 1, 2, 3 }, velocity = { 2, 0, -2 }, mass = 2 },
    { position = { 0, 0, 0 }, velocity = { 0, 0, 0 }, mass = 5 },
  })
  assert(all.type == particle)
end)

case("an int and a char by value take 8", function()
  local small = cl.type(program, "Small")
  local out = cl.buffer(small, 1)
  program.by_value(1, out, { count = 40, flag = -3 }, { velocity = { 0, 0, 2 } })
  equal({ small.size, out:get(0) }, { 8, { count = 42, flag = -3 } })
  raises(function()
    program.by_value(1, out, { cuont = 1 }, {})
  end, "no field 'cuont'", "did you mean 'count'")
  raises(function()
    program.by_value(1, out, { flag = 300 }, {})
  end, "field 'flag'", "does not fit char")
  raises(function()
    program.by_value(1, out, { 1, 2 }, {})
  end, "by name")
end)

case("nested structs and arrays", function()
  local outer = cl.type(program, "Outer")
  equal({ outer.size, offsets(outer) }, { 72, { first = 0, inner = 2, spot = 24, grid = 32, mood = 56, big = 64 } })
  local value = {
    first = 1,
    inner = { { tag = 0, pair = { 0, 0 }, last = 20 }, { tag = 0, pair = { 0, 300 }, last = 0 } },
    spot = { 0, 4000 },
    grid = { { 0, 0, 0 }, { 0, 0, 50000 } },
    mood = 7,
    big = 1 << 40,
  }
  local data, sum = cl.upload(outer, { value }), cl.buffer("long", 1)
  program.nested(1, data, sum)
  value.inner[2].tag = 200
  equal({ sum:get(0), data:get(0) }, { (1 << 40) + 54328, value })
  local inner = cl.buffer(cl.type(program, "Inner"), 1)
  program.tagged(1, inner)
  equal(inner:get(0).last, 9)
end)

case("packed, aligned, union, macro-made and conditional members", function()
  local function make(name, list)
    return cl.upload(cl.type(program, name), list)
  end
  local p, a = make("Packed", { {}, { b = 5 } }), make("Aligned", { {}, { b = 6 } })
  local e, l = make("Either", { { value = 1 } }), make("Listed", { { id = 3, at = { 1, 1 } } })
  local c = make("Conditional", { { on_device = 1, length = 2, y = 4 } })
  equal({ p.bytes, a.bytes }, { 10, 64 })
  program.odd(1, p, a, e, l, c)
  equal(
    { p:get(1).b, a:get(1).b, e:get(0), l:get(0) },
    { 6, 7, { value = 2, bits = 0x40000000 }, { id = 3, at = { 1, 4 } } }
  )
  equal(c:get(0), { on_device = 5, length = 2, x = 0, y = 4 })
  e:write(e:read())
  raises(function()
    e:set(0, { bits = 1, value = 1 })
  end, "share memory")
end)

case("typedefs of pointers and of arrays", function()
  local out = cl.buffer("float", 1)
  program.aliases(1, out, cl.upload("float", { 1, 2, 3, 4, 5, 6, 7, 8 }))
  equal(out:get(0), 8)
  raises(function()
    program.aliases(1, cl.buffer("int", 1), out)
  end, "expected a buffer of float")
end)

case("a struct fits by its layout, not its name", function()
  local other = cl.source [[
    typedef struct { float3 position, velocity; float mass; } Body;
    typedef struct { float3 position, velocity; int mass; } Particle;
    kernel void use(global Body *a, global Particle *b) {}
  ]]
  assert(cl.type(other, "Body") == cl.type(program, "Particle"))
  program.move(1, cl.buffer(cl.type(other, "Body"), 1))
  raises(function()
    program.move(1, cl.buffer(cl.type(other, "Particle"), 1))
  end, "float mass at 32", "int mass at 32")
  raises(function()
    cl.type(program, "Particel")
  end, "did you mean 'Particle'")
end)

case("a struct fills a buffer whatever its size", function()
  local packed = cl.buffer(cl.type(program, "Packed"), 30000)
  packed:fill({ a = 1, b = -2 }, { offset = 1 })
  equal(packed:read_bytes(), ("\0"):rep(5) .. string.pack("<i1i4", 1, -2):rep(29999))
end)

check.done()

-- One tile of an endless world. Neighbours share their edge rows and columns, as terrain engines expect.
local cl = require "cl"
local filter = require "cl.filter"

local size = cl.param("size", 256, { min = 2, help = "Cells along a tile's side" })
local tile = { cl.param("x", 0), cl.param("y", 0) }
local seed = cl.param("seed", 1)

-- A filter looks at neighbours, so each tile is made with an apron of the world around it, and then cropped.
local sigma = 1.5
local apron = math.ceil(4 * sigma) + 1 -- the blur's reach, and one more for the slopes

local program = cl.source [[
  #include <clhost/noise.h>

  // A cell's height follows from its place in the world alone, and so is the same in every tile that has it.
  kernel void raise(global float *height, int2 corner, uint seed) {
    int2 cell = (int2)(get_global_id(0), get_global_id(1));
    float2 at = convert_float2(corner + cell) / 128;
    float sum = 0, weight = 0.5f;
    for (int octave = 0; octave < 6; octave++, at *= 2, weight /= 2)
      sum += weight * clhost_simplex2(at, seed + octave, (int2)(0, 0));
    height[cell.y * get_global_size(0) + cell.x] = 0.5f + 0.5f * sum;
  }

  kernel void crop(global uint *tile, global const uint *wide, int apron) {
    int x = get_global_id(0), y = get_global_id(1), side = get_global_size(0);
    tile[y * side + x] = wide[(y + apron) * (side + 2 * apron) + x + apron];
  }
]]

---@param wide cl.Buffer Of any 4-byte type.
---@return cl.Buffer
local function crop(wide)
  local cropped = cl.buffer(wide.type, { size + 1, size + 1 })
  program.crop(cropped, cropped:as "uint", wide:as "uint", apron)
  return cropped
end

local side = size + 1 + 2 * apron
local rough = cl.buffer("float", { side, side })
program.raise(rough, rough, { tile[1] * size - apron, tile[2] * size - apron }, seed)
local height = filter.blur(rough, sigma)

-- With a stated range, every tile's picture has the same black and white.
cl.output("height", crop(height), { range = { 0, 1 } })
cl.output("normal", crop(filter.normal_map(height, { strength = 64 })))

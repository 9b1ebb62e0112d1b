// A vertex for each element of a picture of T, and two triangles for each square between four.

float height_at(global const void *heights, int2 size, int x, int y) { return T_LOAD(heights, (size_t)y * size.x + x); }

// `scale` is the distance between columns, the height of a value of 1, and the distance between rows.
kernel void make_grid(global const void *heights, int2 size, float3 low, float3 scale, global float3 *positions,
                      global float3 *normals, global float2 *uvs, global uint3 *triangles) {
  uint i = get_global_id(0);
  if (i >= (uint)size.x * size.y) return;
  int x = i % size.x, y = i / size.x;
  int left = max(x - 1, 0), right = min(x + 1, size.x - 1), up = max(y - 1, 0), down = min(y + 1, size.y - 1);
  float across = (height_at(heights, size, right, y) - height_at(heights, size, left, y)) / (right - left);
  float along = (height_at(heights, size, x, down) - height_at(heights, size, x, up)) / (down - up);
  float3 facing = (float3)(-across * scale.y / scale.x, 1.0f, -along * scale.y / scale.z);
  positions[i] = low + scale * (float3)(x, height_at(heights, size, x, y), y);
  normals[i] = isfinite(facing.x + facing.z) ? normalize(facing) : (float3)(0.0f, 1.0f, 0.0f);
  uvs[i] = (float2)(x + 0.5f, y + 0.5f) / convert_float2(size);
  if (x + 1 == size.x || y + 1 == size.y) return;
  uint square = i - y, below = i + size.x;
  triangles[2 * square] = (uint3)(i, below, i + 1);
  triangles[2 * square + 1] = (uint3)(i + 1, below, below + 1);
}

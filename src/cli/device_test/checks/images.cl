kernel void paint(write_only image2d_t image) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imagef(image, at, (float4)(at.x / 255.0f, at.y / 255.0f, 0.2f, 1));
}

kernel void between(read_only image2d_t image, sampler_t lens, global float *out) {
  int x = get_global_id(0), y = get_global_id(1);
  out[y * get_global_size(0) + x] = read_imagef(image, lens, (float2)(x + 1, y + 0.5f)).x;
}

kernel void layers(read_only image3d_t image, sampler_t lens, global float *out) {
  out[get_global_id(0)] = read_imagef(image, lens, (float4)(1.5f, 2.5f, get_global_id(0) + 0.5f, 0)).x;
}

// Ordinary OpenCL C. Each kernel runs once for every pixel.

size_t pixel(void) { return get_global_id(1) * get_global_size(0) + get_global_id(0); }

float ripple(float2 at, float2 source, float rings, float time) {
  float far = distance(at, source);
  return sin(2 * M_PI_F * (far * rings - time)) / (2 + 4 * far);
}

kernel void wave(global float *height, float2 source, float rings, float time) {
  float2 at = (float2)(get_global_id(0), get_global_id(1)) / get_global_size(0);
  height[pixel()] = ripple(at, (float2)(0.35f, 0.4f), rings, time) + ripple(at, source, rings, time);
}

kernel void paint(global const float *height, global uchar4 *picture, float3 tint) {
  float h = height[pixel()], crest = max(h, 0.0f);
  float3 color = tint * (0.6f + 0.6f * h) + crest * crest;
  picture[pixel()] = convert_uchar4_sat_rte((float4)(color, 1) * 255);
}

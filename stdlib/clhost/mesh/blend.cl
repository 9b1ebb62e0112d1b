// A per-vertex buffer of T at points of triangles. Unless it BLENDS, a point takes the value of its nearest corner.
// Where the triangle is -1, the result stays as it is.

kernel void blend(global const void *values, global const uint3 *triangles, global const int *chosen,
                  global const float3 *all_weights, long count, global void *result) {
  long i = get_global_id(0);
  if (i >= count || chosen[i] < 0) return;
  uint3 corners = triangles[chosen[i]];
  float3 weights = all_weights[i];
#if BLENDS
  T value = weights.x * T_LOAD(values, corners.x) + weights.y * T_LOAD(values, corners.y) +
            weights.z * T_LOAD(values, corners.z);
#else
  T value = T_LOAD(values, weights.x >= max(weights.y, weights.z) ? corners.x
                           : weights.y >= weights.z               ? corners.y
                                                                  : corners.z);
#endif
  T_STORE(result, i, value);
}

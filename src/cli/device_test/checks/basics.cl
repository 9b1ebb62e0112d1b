typedef struct {
  uchar tag;
  float3 position;
  short cells[3];
  long serial;
} Particle;

kernel void number(global int *out, int base) {
  size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  out[(z * get_global_size(1) + y) * get_global_size(0) + x] = base + x + 100 * y + 10000 * z;
}

kernel void add(global int *values, int amount, uint count) {
  if (get_global_id(0) < count) values[get_global_id(0)] += amount;
}

kernel void arguments(global long *out, char a, ushort b, long c, float d, int3 e, constant uchar *table) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e.z, out[5] = table[2];
}

kernel void mirror(global int *values, local int *shared) {
  shared[get_local_id(0)] = values[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  values[get_global_id(0)] = shared[get_local_size(0) - 1 - get_local_id(0)];
}

kernel void tally(global const int *values, global uint *counts) { atomic_inc(&counts[values[get_global_id(0)]]); }

kernel void advance(global Particle *particles, Particle change) {
  global Particle *particle = &particles[get_global_id(0)];
  particle->tag += change.tag;
  particle->position += change.position;
  particle->cells[2] += change.cells[1];
  particle->serial += change.serial;
}

kernel void functions(global const float *x, global float4 *out) {
  float value = x[get_global_id(0)];
  out[get_global_id(0)] = (float4)(sin(value), exp(value / 8), sqrt(fabs(value)), 1 / (value + 9));
}

// Warps: teams of 32 neighbouring items in a group. With PTX they are the hardware's. Elsewhere they are emulated
// with barriers, so every item of the group must make each call.
#pragma once

#define WARPS (GROUP / 32)
#define LANE ((uint)get_local_id(0) % 32)
#define WARP ((uint)get_local_id(0) / 32)

void warp_barrier(void) {
#if PTX
  asm volatile("bar.warp.sync -1;" ::: "memory");
#else
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// The value that another lane passed, counted modulo 32. `exchange` has a word for each item of the group.
uint warp_read(local uint *exchange, uint value, uint lane) {
#if PTX
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(lane));
#else
  exchange[get_local_id(0)] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  value = exchange[WARP * 32 + lane % 32];
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  return value;
}

// The sum of the values of the items before this one. `exchange` has a word for each item of the group.
uint sum_before(local uint *exchange, uint value) {
  uint item = get_local_id(0), sum = value;
#if PTX
#pragma unroll
  for (uint reach = 1; reach < 32; reach *= 2) {
    uint other = warp_read(exchange, sum, LANE - reach);
    if (LANE >= reach) sum += other;
  }
  if (LANE == 31) exchange[WARP] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (uint warp = 0; warp < WARPS - 1; warp++) sum += warp < WARP ? exchange[warp] : 0;
#else
  for (uint reach = 1; reach < GROUP; reach *= 2) {
    exchange[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item >= reach) sum += exchange[item - reach];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#endif
  return sum - value;
}

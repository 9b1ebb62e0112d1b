// Counter-based random numbers: the same on every device, in any order, with no state to carry.
#pragma once
#include <clhost/private/inline.h>

// Philox4x32-10, as specified by Salmon, Moraes, Dror and Shaw in 2011.
CLHOST_INLINE uint4 clhost_philox(uint4 counter, uint2 key) {
  uint a = counter.x, b = counter.y, c = counter.z, d = counter.w;
#pragma unroll
  for (uint turn = 0; turn < 10; turn++) {
    ulong left = (ulong)a * 0xD2511F53u, right = (ulong)c * 0xCD9E8D57u;
    a = (uint)(right >> 32) ^ b ^ (key.x + turn * 0x9E3779B9u);
    b = (uint)right;
    c = (uint)(left >> 32) ^ d ^ (key.y + turn * 0xBB67AE85u);
    d = (uint)left;
  }
  return (uint4)(a, b, c, d);
}

// Words 4 * counter to 4 * counter + 3 of a seed's stream.
CLHOST_INLINE uint4 clhost_random_bits(ulong seed, ulong counter) {
  return clhost_philox((uint4)((uint)counter, (uint)(counter >> 32), 0, 0), (uint2)((uint)seed, (uint)(seed >> 32)));
}

float4 clhost_random_to_uniform(uint4 bits) { return convert_float4(as_int4(bits >> 8)) * 0x1p-24f; }

// The Box-Muller transform.
float4 clhost_random_to_normal(float4 u) {
  float2 radius = sqrt(-2.0f * log(1.0f - u.even)), turn = 2.0f * u.odd;
  return (float4)(cospi(turn), sinpi(turn)).xzyw * radius.xxyy;
}

// Four multiples of 2^-24, from 0 up to but not including 1.
float4 clhost_random_uniform(ulong seed, ulong counter) {
  return clhost_random_to_uniform(clhost_random_bits(seed, counter));
}

// Four numbers of mean 0 and deviation 1.
float4 clhost_random_normal(ulong seed, ulong counter) {
  return clhost_random_to_normal(clhost_random_uniform(seed, counter));
}

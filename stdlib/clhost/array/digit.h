// Keys travel as their raw bits, in the unsigned type KEY. SIGNED or INFINITE (a float's bits) says what they mean.
#pragma once

#define SIGN ((KEY)((KEY)1 << (8 * sizeof(KEY) - 1)))

// Bits that compare, unsigned, as the keys should. Every NaN is the same greatest value, whatever its sign.
KEY ordered(KEY key) {
#if defined(INFINITE)
  if ((KEY)(key & ~SIGN) > (KEY)INFINITE) return (KEY)~(KEY)0;
  return key & SIGN ? (KEY)~key : (KEY)(key | SIGN);
#elif defined(SIGNED)
  return key ^ SIGN;
#else
  return key;
#endif
}

// `which` holds a shift, a mask, and 255 to reverse the order.
uint digit_of(KEY key, uint4 which) { return ((uint)(ordered(key) >> which.x) & which.y) ^ which.z; }

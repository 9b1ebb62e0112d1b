// Coordinates, neighbours and samples for expressions. Needs CLHOST_WRAPS, and CLHOST_INDEX: int, or long if a buffer
// needs it. These share a program with a script's own code, hence their prefixes.
#pragma once
#include <clhost/private/inline.h>

CLHOST_INLINE int3 clhost_place(CLHOST_INDEX i, int3 size) {
  CLHOST_INDEX row = (unsigned CLHOST_INDEX)i / (uint)size.x;
  int z = size.z > 1 ? (unsigned CLHOST_INDEX)row / (uint)size.y : 0;
  return (int3)((int)(i - row * size.x), (int)(row - (CLHOST_INDEX)z * size.y), z);
}

CLHOST_INLINE float clhost_centre(int at, int extent) { return (at + 0.5f) / extent; }

CLHOST_INLINE CLHOST_INDEX clhost_offset(int3 size, int x, int y, int z) {
  return ((CLHOST_INDEX)z * size.y + y) * size.x + x;
}

// The coordinate that stands in for one that may be past an edge.
#if CLHOST_WRAPS
#define CLHOST_WITHIN(name, I)                                     \
  CLHOST_INLINE I name(I at, I extent) {                           \
    if (at >= 0 && at < extent) return at;                         \
    return at < 0 ? extent - 1 - (-1 - at) % extent : at % extent; \
  }
#else
#define CLHOST_WITHIN(name, I)           \
  CLHOST_INLINE I name(I at, I extent) { \
    at = at < extent ? at : extent - 1;  \
    return at > 0 ? at : 0;              \
  }
#endif
CLHOST_WITHIN(clhost_within, int)
CLHOST_WITHIN(clhost_within_long, long)

// The same without a branch, so that a CPU's compiler can lift it out of a loop along a row.
CLHOST_INLINE int clhost_within_at_once(int at, int extent) {
  if (!CLHOST_WRAPS) return clhost_within(at, extent);
  int rest = at % extent;
  return rest < 0 ? rest + extent : rest;
}

// With `is_inner`, x is known to be inside. Reads along a row are then neighbours in memory, which suits SIMD.
CLHOST_INLINE CLHOST_INDEX clhost_index(int3 size, bool is_inner, int x, int y, int z) {
  if (is_inner) return clhost_offset(size, x, clhost_within_at_once(y, size.y), clhost_within_at_once(z, size.z));
  return clhost_offset(size, clhost_within(x, size.x), clhost_within(y, size.y), z ? clhost_within(z, size.z) : 0);
}

CLHOST_INLINE long clhost_flat_index(int3 size, bool is_inner, long i) {
  return is_inner ? i : clhost_within_long(i, (long)size.x * size.y * size.z);
}

// A coordinate of any type as an I. The test is whether a half survives in that type. A float rounds down, and it
// saturates, because a plain cast of a NaN or a huge value is undefined and could reach outside the buffer.
#define CLHOST_WHOLE(I, x) ((1 ? 1 : (x)) / 2 > 0 ? convert_##I##_sat_rtn(x) : (I)(x))

// The element before a place that runs from 0 to 1 along a side, and how far past its centre the place is.
#define CLHOST_SPLIT(axis, place)                                                            \
  float axis##_at = (place) * size.axis - 0.5f;                                              \
  axis##_at = axis##_at > -0x1p30f ? (axis##_at < 0x1p30f ? axis##_at : 0x1p30f) : -0x1p30f; \
  int axis = (int)axis##_at - (axis##_at < (int)axis##_at);                                  \
  float axis##_part = axis##_at - axis;

#define CLHOST_CORNER(REAL, LOAD, x, y, z) convert_##REAL(LOAD(data, clhost_index(size, false, x, y, z)))
#define CLHOST_ROW(REAL, LOAD, y, z) \
  mix(CLHOST_CORNER(REAL, LOAD, x, y, z), CLHOST_CORNER(REAL, LOAD, x + 1, y, z), (REAL)(x_part))
#define CLHOST_LAYER(REAL, LOAD, z) mix(CLHOST_ROW(REAL, LOAD, y, z), CLHOST_ROW(REAL, LOAD, y + 1, z), (REAL)(y_part))

// Each defines `name`, which interpolates a buffer of so many dimensions in the type REAL.
#define CLHOST_SAMPLER1(name, REAL, LOAD)                                    \
  CLHOST_INLINE REAL name(global const void *data, int3 size, float place) { \
    CLHOST_SPLIT(x, place)                                                   \
    return CLHOST_ROW(REAL, LOAD, 0, 0);                                     \
  }
#define CLHOST_SAMPLER2(name, REAL, LOAD)                                     \
  CLHOST_INLINE REAL name(global const void *data, int3 size, float2 place) { \
    CLHOST_SPLIT(x, place.x) CLHOST_SPLIT(y, place.y)                         \
    return CLHOST_LAYER(REAL, LOAD, 0);                                       \
  }
#define CLHOST_SAMPLER3(name, REAL, LOAD)                                                     \
  CLHOST_INLINE REAL name(global const void *data, int3 size, float3 place) {                 \
    CLHOST_SPLIT(x, place.x) CLHOST_SPLIT(y, place.y) CLHOST_SPLIT(z, place.z)                \
    return mix(CLHOST_LAYER(REAL, LOAD, z), CLHOST_LAYER(REAL, LOAD, z + 1), (REAL)(z_part)); \
  }

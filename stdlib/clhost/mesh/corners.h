// Reading a mesh's triangles, which may name vertices that it lacks, or ones that are not numbers.
#pragma once

// A kernel's parameters for a mesh.
#define MESH global const float3 *positions, uint vertex_count, global const uint3 *triangles

// Beyond this, products of four coordinates would overflow.
#define GREATEST_COORDINATE 1e9f

typedef struct {
  float3 a, b, c;
} Corners;

bool is_usable(float3 p) {
  return fabs(p.x) <= GREATEST_COORDINATE && fabs(p.y) <= GREATEST_COORDINATE && fabs(p.z) <= GREATEST_COORDINATE;
}

bool is_in_range(uint3 triangle, uint vertex_count) {
  return max(max(triangle.x, triangle.y), triangle.z) < vertex_count;
}

// False for a triangle that has to be left out.
bool read_corners(MESH, uint index, Corners *corners) {
  uint3 triangle = triangles[index];
  if (!is_in_range(triangle, vertex_count)) return false;
  corners->a = positions[triangle.x], corners->b = positions[triangle.y], corners->c = positions[triangle.z];
  return is_usable(corners->a) && is_usable(corners->b) && is_usable(corners->c);
}

// Adding zero makes -0 the same as 0.
uint3 bits_of(float3 p) { return as_uint3(p + 0.0f); }

// Mixes a point into a hash.
uint hash_point(uint hash, float3 p) {
  uint3 bits = bits_of(p);
  hash = (hash ^ bits.x) * 0x9e3779b1u, hash ^= hash >> 15;
  hash = (hash ^ bits.y) * 0x85ebca6bu, hash ^= hash >> 13;
  hash = (hash ^ bits.z) * 0xc2b2ae35u;
  return hash ^ hash >> 16;
}

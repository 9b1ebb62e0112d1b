// Needs REAL, and COMPLEX, its vector of two.
#pragma once

// Multiplies the number whose parts are the variables `re` and `im`, of the type T.
#define MULTIPLY(T, re, im, by_re, by_im)           \
  {                                                 \
    T product_re = (re) * (by_re) - (im) * (by_im); \
    im = (re) * (by_im) + (im) * (by_re);           \
    re = product_re;                                \
  }

COMPLEX product(COMPLEX a, COMPLEX b) { return (COMPLEX)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

// Root k is the product of two entries of the tables that `all` in cl/fft/roots.lua makes.
#define FINE_ENTRY(k, bits) ((k) & ((1u << (bits)) - 1))
#define COARSE_ENTRY(k, bits) ((1u << (bits)) + ((k) >> (bits)))

COMPLEX root_at(global const COMPLEX *all_roots, uint bits, uint k) {
  return product(all_roots[FINE_ENTRY(k, bits)], all_roots[COARSE_ENTRY(k, bits)]);
}

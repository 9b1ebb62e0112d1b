#pragma once

// For numbers that are not negative. 64-bit division is many times slower, and seldom needed.
long divide(long a, long b) { return (a | b) >> 32 ? a / b : (uint)a / (uint)b; }

// Sums of squares leave the range of a Number long before its elements do. Kernels sum them as they
// are, and only where that has failed sum them again, multiplied by a power of two: their unit.
// ops/cpu/ranges.hpp has the same numbers.
#pragma once
#include "elements.slang"

#ifdef OPS_F64
[ForceInline] uint exponent_of(double x) { return bits_of(x).y >> 20 & 0x7ff; }
[ForceInline] double power_of_two(int n) { return double_of(0, uint(n + 1023) << 20); }
static const int kBias = 1023;
static const int kLeastSquare = -900, kShrink = -560, kGrow = 600, kLeastMiddle = -300;
#else
[ForceInline] uint exponent_of(float x) { return asuint(x) >> 23 & 0xff; }
[ForceInline] float power_of_two(int n) { return asfloat(uint(n + 127) << 23); }
static const int kBias = 127;
static const int kLeastSquare = -100, kShrink = -84, kGrow = 88, kLeastMiddle = -8;
#endif

[ForceInline] bool is_finite(Number x) { return int(exponent_of(x)) != 2 * kBias + 1; }
[ForceInline] bool is_below(Number x, int power) { return int(exponent_of(x)) < power + kBias; }
// The limit leaves room to add a group's sums. NaN counts as too large.
[ForceInline] bool is_too_large(Number squares) { return !is_below(squares, kBias - 9); }
[ForceInline] bool is_too_small(Number squares) { return is_below(squares, kLeastSquare); }

/// What to multiply the elements by whose squares have this sum.
[ForceInline] Number unit_for(Number squares) {
  return power_of_two(is_too_large(squares) ? kShrink : is_too_small(squares) ? kGrow : 0);
}

/// Whether the squares of a type can leave the range. Those of f16 and of integers cannot.
[ForceInline] bool has_wide_range(uint type) { return type == kNumber || type == kBF16; }

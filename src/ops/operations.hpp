// The element-wise functions that have a Function of the same name.
#pragma once

// clang-format off
#define PLAIT_UNARY_FUNCTIONS(X) \
  X(is_nan) X(negate) X(abs) X(sign) X(floor) X(ceil) X(round) X(sqrt) X(rsqrt) X(exp) X(log) \
  X(sin) X(cos) X(tan) X(tanh) X(erf) X(sigmoid) X(silu) X(gelu) X(gelu_tanh)
#define PLAIT_BINARY_FUNCTIONS(X) \
  X(add) X(subtract) X(multiply) X(divide) X(power) X(minimum) X(maximum) X(equal) X(not_equal) \
  X(less) X(less_equal) X(logical_and) X(logical_or)
// clang-format on

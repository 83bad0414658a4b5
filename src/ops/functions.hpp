// What a kernel is to compute. This header includes little, so that the inner loops can use it.
#pragma once

#include <cstdint>

namespace plait::ops {

/// As in kernels/elementwise.slang. Those from `power` on compute only in floating point.
enum class Function : std::uint32_t {
  // clang-format off
  cast, add, subtract, multiply, select, multiply_add, divide, minimum, maximum, clamp,
  equal, not_equal, less, less_equal, logical_and, logical_or, is_nan, negate, abs, sign, floor, ceil, round,
  power, sqrt, rsqrt, exp, log, sin, cos, tan, tanh, erf, sigmoid, silu, gelu, gelu_tanh,
  // clang-format on
};

/// As in kernels/reduce.slang.
enum class Fold : std::uint32_t { sum, min, max };

}  // namespace plait::ops

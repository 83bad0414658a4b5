// The functions that Plait gives Vulkan and WebGPU in place of their own, for f32 and f64. They
// treat NaN, infinity and the ends of their domains as C does. Series are Taylor's, with enough
// terms for the type.
#pragma once

#include "shader/library/value.hpp"

namespace plait::shader::library {

// rounding.cpp
Value round_even(Value x);
Value trunc(Value x);
Value ceil(Value x);
Value fmod(Value x, Value y);  ///< Exact.
Value pack_half(Value x);      ///< As Intrinsic::pack_half.

// exponentials.cpp. For f32, exp and exp2 are the device's own.
Value exp(Value x);
Value exp2(Value x);
Value log(Value x);
Value log2(Value x);
Value pow(Value x, Value y);
Value sinh(Value x);
Value cosh(Value x);
Value tanh(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);

// angles.cpp
Value sin(Value x);
Value cos(Value x);
Value tan(Value x);
Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);

/// 1 / n!
constexpr double inverse_factorial(int n) { return n < 2 ? 1 : inverse_factorial(n - 1) / n; }

}  // namespace plait::shader::library

// Conversions between floats of 8 bits and f32, for define_arithmetic.
#pragma once

#include "shader/builder.hpp"

namespace plait::shader {

Id widen_small_float(Builder& builder, Id value);
/// To the nearest, and ties to even. What is too large becomes infinity, or NaN in a type without.
Id round_to_small_float(Builder& builder, Id single, const Type* type);

}  // namespace plait::shader

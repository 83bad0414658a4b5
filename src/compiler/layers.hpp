#pragma once

#include <algorithm>

#include <plait/hal/kernel.hpp>

namespace plait::compiler {

/// No hardware multiplies floats as cooperative vectors.
inline bool is_half_layer(const Parameter& parameter) {
  return parameter.inputs != 0 && parameter.dtype == DType::f16;
}

/// Whether the arch hal::kCooperativeVectors gives other code.
inline bool has_half_layer(const hal::Signature& signature) {
  return std::ranges::any_of(signature.parameters, is_half_layer);
}

}  // namespace plait::compiler

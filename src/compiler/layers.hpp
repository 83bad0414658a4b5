#pragma once

#include <algorithm>

#include <plait/hal/kernel.hpp>

namespace plait::compiler {

/// Whether the arch hal::kCooperativeVectors gives other code. No hardware multiplies floats so.
inline bool has_half_layer(const hal::Signature& signature) {
  return std::any_of(
      signature.parameters.begin(), signature.parameters.end(),
      [](const Parameter& one) { return one.inputs != 0 && one.dtype == DType::f16; });
}

}  // namespace plait::compiler

#pragma once

#include "ops/call.hpp"
#include "ops/geometry.hpp"

namespace plait::ops {

/// As in kernels/normalize.slang.
enum class Norm : std::uint32_t { softmax, log_softmax, layer, rms };

/// The views are x, out, the weights and the biases. The output is not empty, and may be x itself.
struct Normalization {
  Norm norm = Norm::softmax;
  DType number = DType::f32;  ///< What it computes in: f32 or f64.
  /// Of the views. Weights or biases of the type opaque are absent, and their view is empty.
  std::array<DType, 4> types = {};
  float epsilon = 0;
  Axis<4> along;
  Axes<2> rows;
};

}  // namespace plait::ops

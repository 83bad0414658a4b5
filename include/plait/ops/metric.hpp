#pragma once

namespace plait::ops {

enum class Metric {
  dot,                ///< The sum of a[k] * b[k].
  squared_euclidean,  ///< The sum of (a[k] - b[k])^2.
  /// 1 - cos(angle), in [0, 2], so `out` is of a floating type. A zero vector is at 0 from another
  /// and at 1 from all else.
  cosine,
  /// The number of bits that differ. The inputs have the same type, bool or any integer, and `out`
  /// is i32 or u32.
  hamming,
};

}  // namespace plait::ops

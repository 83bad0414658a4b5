#pragma once

#include "ops/call.hpp"
#include "ops/geometry.hpp"

namespace plait::ops {

/// out = x[index * stride], with the views and the axes' operands in the order x, indices, out. The
/// output is not empty. Elements of 8 bytes are given as two of 4, along one more axis.
struct Gather {
  std::uint32_t bytes = 4;  ///< Of an element: 1, 2 or 4.
  DType index_type = DType::i32;
  std::int64_t extent = 0, stride = 0;  ///< Of the indexed axis of x.
  Axis<3> along;                        ///< The output's fastest axis.
  Axes<3> rows;
};

/// The views and the axes' operands are x, the values and their indices. `k` is not zero.
struct TopK {
  DType type = DType::f32, index_type = DType::i32;
  bool smallest = false;
  std::int64_t k = 0;
  Axis<3> along;  ///< Its extent is that of x.
  Axes<3> rows;
};

}  // namespace plait::ops

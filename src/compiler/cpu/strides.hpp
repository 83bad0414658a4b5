// How an integer changes from one lane to the next along x. Arithmetic is modulo 2^32.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/cpu/program.hpp"

namespace plait::compiler::host {

/// More than the longest step times the longest row.
inline constexpr Word kRowMargin = 1 << 21;
inline constexpr std::uint64_t kLargestModestExtent = (1ULL << 32) - 2ULL * kRowMargin;

/// A value is `origin + step * n` in the lane that is n after the first of its row.
struct Stride {
  std::int64_t step = 0;
  bool scattered = false;  ///< The origin itself differs along the row. This only steers choices.
};

/// By id, for the usual version of the kernel. A pointer or an address has a step of 1 if any of
/// its indices has one.
std::vector<Stride> find_strides(const Program& program);

}  // namespace plait::compiler::host

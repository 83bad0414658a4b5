// Decides whether a dispatch may skip its checks. A precondition can take longer than all the rest
// of a dispatch, and programs repeat their sizes, so each thread remembers its recent results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <plait/hal/kernel.hpp>

namespace plait::detail {

/// A smaller dispatch is over before its threads' comparisons take as long as the test would.
inline constexpr std::uint64_t kFewestProvedThreads = 1 << 15;

/// The kernel must have a precondition.
bool is_known_inside(const hal::Kernel& kernel, const std::byte* block);

/// What hal::ReportArgument::proved is for the dispatch with this block.
inline std::uint32_t prove_indices(const hal::Kernel& kernel, const std::byte* block) {
  if (kernel.signature().precondition.empty()) return 0;
  hal::GridHeader header;
  std::memcpy(&header, block, sizeof header);
  const auto [x, y, z] = header.threads;
  return std::uint64_t{x} * y * z >= kFewestProvedThreads && is_known_inside(kernel, block);
}

}  // namespace plait::detail

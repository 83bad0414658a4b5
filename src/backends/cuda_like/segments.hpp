// Cuts a batch into segments that run one after another, each as a cached graph or as direct
// launches. A change to one part of a long list then leaves the other parts' graphs of use, and the
// GPU starts on the first while the host patches the second. Plain data: no driver is involved.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backends/common/grid.hpp"
#include "backends/cuda_like/fold.hpp"
#include "backends/cuda_like/merging.hpp"

namespace plait::cuda_like {

inline constexpr GroupCounts kMostGroups = {0x7fffffff, 65535, 65535};

/// Of one launch, whose groups have `width` threads along x. AMD's GPUs are given a grid's size in
/// threads, in 32 bits.
constexpr GroupCounts most_groups(hal::Format format, std::uint32_t width) {
  GroupCounts most = kMostGroups;
  if (format == hal::Format::hip) most[0] = std::min(most[0], 0xffffffff / width);
  return most;
}
inline GroupCounts most_groups(const hal::Kernel& kernel) {
  return most_groups(kernel.artifact().target.format, kernel.signature().group_size[0]);
}

enum class Route : std::uint8_t {
  kernel,  ///< One launch, or a join.
  upload,  ///< For a copy engine, which only direct launches use.
  download,
  direct,    ///< A grid that must be split, a native command, or a loop, which has its own graph.
  captured,  ///< A native command that goes into the graph.
};

Route route_of(const hal::Batch& batch, const hal::Command& command);

struct Segment {
  NodeRange range;
  bool direct = false;
  /// A digest of its kernels, layers and inner edges. It does not depend on the rest of the list.
  hal::Digest key;
  std::size_t weight = 0;  ///< How many commands and joins its graph holds.
};

/// Whether every command is Route::kernel. The segments then depend on the batch's shape alone.
bool is_plain(const hal::Batch& batch);
std::vector<Segment> cut_into_segments(const Batch& batch);

}  // namespace plait::cuda_like

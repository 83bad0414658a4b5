// Cuts a batch into segments that run one after another, each as a cached graph or as direct
// launches. A change to one part of a long list then leaves the other parts' graphs of use, and the
// GPU starts on the first while the host patches the second. Plain data: no driver is involved.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/common/grid.hpp"
#include "backends/cuda/fold.hpp"
#include "backends/cuda/merging.hpp"

namespace plait::cuda {

inline constexpr GroupCounts kMostGroups = {0x7fffffff, 65535, 65535};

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

}  // namespace plait::cuda

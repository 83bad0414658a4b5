// Merges independent dispatches that differ only in their arguments into one launch.
//
// Starting a dispatch costs a GPU time even where no barrier precedes it. So dispatches of one
// kernel with the same flat grid become the layers of one grid along z, and each layer reads its
// own argument block.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/common/grid.hpp"

namespace plait {

/// How many dispatches of this grid one launch can hold. It is at least 1.
inline std::size_t most_layers(const GroupCounts& groups, const GroupCounts& limit) {
  // Drivers count a launch's threads in 32 bits, and a group has at most 1,024 of them.
  constexpr std::uint32_t kMostMergedGroups = 1 << 20;
  if (groups[2] != 1) return 1;
  return std::clamp(kMostMergedGroups / groups[0] / groups[1], 1U, limit[2]);
}

/// Reorders `dispatches`, which must be independent of each other, and calls launch(layers) with
/// each span of them that is to be one launch.
///
/// key(dispatch) is an ordered value that is equal for dispatches that may be merged, and
/// room(dispatch) is how many of its kind fit into one launch.
template <class Dispatch, class Key, class Room, class Launch>
void merge_alike(std::span<Dispatch> dispatches, const Key& key, const Room& room,
                 const Launch& launch) {
  const auto before = [&](const Dispatch& a, const Dispatch& b) { return key(a) < key(b); };
  if (!std::is_sorted(dispatches.begin(), dispatches.end(), before)) {
    std::stable_sort(dispatches.begin(), dispatches.end(), before);
  }
  while (!dispatches.empty()) {
    const Dispatch& first = dispatches.front();
    const std::size_t most = std::min<std::size_t>(dispatches.size(), room(first));
    std::size_t layers = 1;
    while (layers < most && key(dispatches[layers]) == key(first)) ++layers;
    launch(dispatches.first(layers));
    dispatches = dispatches.subspan(layers);
  }
}

}  // namespace plait

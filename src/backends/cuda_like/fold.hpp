// Lays a range of a graph out on a few lanes, which become streams or the chains of a native graph.
// Very wide graphs are slow to instantiate and to launch. Plain data: no driver is involved.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <plait/hal/batch.hpp>

namespace plait::cuda_like {

/// The nodes [first, last) of a graph. Those before it have finished when it starts.
struct NodeRange {
  std::uint32_t first, last;

  std::uint32_t size() const { return last - first; }
};

struct Folded {
  static constexpr std::uint32_t kNone = 0xffffffff;
  /// Nodes are counted from the start of the range.
  struct Node {
    std::uint32_t lane;
    std::uint32_t previous;  ///< The node before this one on its lane, or kNone.
    std::uint32_t first_wait, wait_count;
    bool awaited;

    bool follows_one() const { return wait_count + (previous != kNone ? 1 : 0) == 1; }
  };

  std::vector<Node> nodes;
  /// The nodes of other lanes that each node waits for. None is implied by the others.
  std::vector<std::uint32_t> waits;

  std::span<const std::uint32_t> waits_of(const Node& node) const {
    return {waits.data() + node.first_wait, node.wait_count};
  }
};

/// Uses the lanes below `width`. A node with an entry n other than zero in `pinned`, which may be
/// empty, goes on lane width + n - 1, where n is 1 or 2.
Folded fold(const hal::Graph& graph, NodeRange range, std::uint32_t width,
            std::span<const std::uint8_t> pinned = {});

}  // namespace plait::cuda_like

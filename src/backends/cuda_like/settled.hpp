// Chooses what a kernel that starts early prefetches while it waits for its predecessor: the
// buffers that nothing around it writes, such as weights. A prefetch changes no result, so a choice
// that a later patch outdates can only cost time. Plain data: no driver is involved.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cuda_like/fold.hpp"
#include "backends/cuda_like/merging.hpp"

namespace plait::cuda_like {

class SettledReads {
 public:
  /// `batch` must outlive this.
  SettledReads(const Batch& batch, NodeRange range) : batch_(batch), range_(range) {}

  /// A bit for each binding of the node's command that it reads and that no node of the range
  /// writes. Zero if those are too few bytes to be worth it. One that is tiny beside the grid is
  /// left out.
  std::uint32_t of(std::uint32_t node);

 private:
  struct Span {
    std::uint64_t first, end;  // Addresses.
  };
  bool is_written(const hal::Binding& binding);

  const Batch& batch_;
  NodeRange range_;
  // Ordered by their start, and each ends where the last of all so far does. Made when first
  // needed.
  std::optional<std::vector<Span>> written_;
};

}  // namespace plait::cuda_like

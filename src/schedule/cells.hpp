// Turns footprints into ranges of small numbers that overlap where the footprints do.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "schedule/graph.hpp"

namespace plait::schedule {

/// An island is a set of footprints that overlap no others. Their ends cut it into cells.
struct Cells {
  struct Range {
    std::uint32_t island, first, last;
  };
  struct Slice {
    std::uint32_t first = 0, count = 0;
    /// Its island has no cells, because rows and columns would cut it into too many. `first` then
    /// numbers the island among those of that kind.
    bool uncut = false;
  };

  std::vector<std::uint32_t> island_sizes;
  std::uint32_t uncut_islands = 0;
  std::vector<Range> ranges;
  std::vector<Slice> slices;  ///< Of `ranges`, for the listing's accesses in their order.

  std::span<const Range> of(const Slice& slice) const {
    return slice.uncut ? std::span<const Range>()
                       : std::span(ranges.data() + slice.first, slice.count);
  }
};

Cells cut_into_cells(const Listing& listing);

}  // namespace plait::schedule

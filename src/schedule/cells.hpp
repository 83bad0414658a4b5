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
  };

  std::vector<std::uint32_t> island_sizes;
  std::vector<Range> ranges;
  std::vector<Slice> slices;  ///< Of `ranges`, for the listing's touches in their order.

  std::span<const Range> of(std::size_t accessed) const {
    return {ranges.data() + slices[accessed].first, slices[accessed].count};
  }
};

Cells cut_into_cells(const Listing& listing);

}  // namespace plait::schedule

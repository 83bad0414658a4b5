// What a whole list touches, for ordering it against other lists.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "schedule/graph.hpp"

namespace plait::schedule {

/// A list's use of one space.
struct Usage {
  std::uint32_t space = 0;
  std::uint64_t begin = 0, end = 0;  ///< Bound all of it.
  /// Sorted by their beginnings. Dense neighbours are merged.
  std::array<std::span<const Footprint>, 3> by_access;

  std::span<const Footprint> of(Access access) const {
    return by_access[static_cast<std::size_t>(access)];
  }
  std::size_t footprints() const {
    return by_access[0].size() + by_access[1].size() + by_access[2].size();
  }
  bool only_reads() const { return of(Access::write).empty() && of(Access::accumulate).empty(); }

  /// May say yes wrongly where both have hundreds of interleaved tiles.
  bool conflicts_with(const Usage& other) const;
  /// Whether it writes all that `other` touches. May miss it.
  bool supersedes(const Usage& other) const;
};

class Summary {
 public:
  Summary() = default;
  explicit Summary(const Listing& listing);
  Summary(Summary&&) = default;
  Summary& operator=(Summary&&) = default;

  auto begin() const { return usages_.begin(); }
  auto end() const { return usages_.end(); }

 private:
  std::vector<Footprint> footprints_;
  std::vector<Usage> usages_;
};

}  // namespace plait::schedule

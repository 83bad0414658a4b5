// Why two commands are ordered: which of their accesses conflict.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "schedule/graph.hpp"
#include "schedule/overlap_index.hpp"

namespace plait::schedule {

/// A pair of commands costs as many searches as the one with fewer accesses has.
class ConflictFinder {
 public:
  /// Indices into Listing::all_accesses: one of the earlier command's, and one of the later's.
  using Conflict = std::pair<std::uint32_t, std::uint32_t>;
  /// The scheduler takes some footprints for the ranges that bound them.
  enum class Compare : bool { footprints, bounds };

  /// What `listing` points to must outlive this.
  ConflictFinder(const Listing& listing, Compare compare) : listing_(listing), compare_(compare) {}

  /// Sorted. There is at least one for each space and each two kinds of access that conflict there.
  std::vector<Conflict> between(const Item& earlier, const Item& later);
  /// How many accesses it has compared, indexed or looked up.
  std::size_t steps() const { return steps_; }

 private:
  using Indices = std::map<std::pair<std::uint32_t, Access>, OverlapIndex>;  // By space and access.

  Footprint bytes_of(std::uint32_t access) const;
  const Indices& indices_of(const Item& item);
  /// An access of `item`, of this kind, that meets the access `wanted`.
  std::optional<std::uint32_t> find(const Item& item, Access kind, std::uint32_t wanted);

  Listing listing_;
  Compare compare_;
  std::map<std::uint64_t, Indices> indices_;  // By command, for those with many accesses.
  std::size_t steps_ = 0;
};

}  // namespace plait::schedule

// Footprints in, dependency graph and levels out. Pure data: nothing here knows of a device.
#pragma once

#include <cstdint>
#include <span>

#include <plait/hal/batch.hpp>

#include "schedule/footprint.hpp"

namespace plait::schedule {

// Neither of these has padding, so that lists of them can be hashed.

/// One operand of a command.
struct RangeAccess {
  Footprint bytes;
  std::uint32_t space;  ///< Footprints in different spaces never meet. Numbered from zero.
  Access access;

  friend bool operator==(const RangeAccess&, const RangeAccess&) = default;
};

struct Item {
  std::uint64_t command;
  std::uint32_t first_access, access_count;
  std::uint64_t identity;  ///< What it adds to Graph::shape.
};

/// Some of a list's commands, in the order of their recording. An Item is one of them.
struct Listing {
  std::span<const Item> items;
  std::span<const RangeAccess> all_accesses;
  std::uint32_t spaces = 0;

  std::span<const RangeAccess> accesses(const Item& item) const {
    return all_accesses.subspan(item.first_access, item.access_count);
  }
};

/// Orders every two commands that conflict, directly or through others, and no other two. Takes
/// O(n log n) time, and the edges stay linear in number.
hal::Graph build_graph(const Listing& listing);

}  // namespace plait::schedule

// Lists of footprints for the tests of what takes them.
#pragma once

#include <random>
#include <vector>

#include "schedule/graph.hpp"

namespace plait::schedule {

struct TestList {
  void add(const std::vector<RangeAccess>& own) {
    items.push_back({items.size(), static_cast<std::uint32_t>(accesses.size()),
                     static_cast<std::uint32_t>(own.size()), 1});
    accesses.insert(accesses.end(), own.begin(), own.end());
    for (const RangeAccess& accessed : own) spaces = std::max(spaces, accessed.space + 1);
  }
  Listing listing() const { return {items, accesses, spaces}; }

  std::vector<Item> items;
  std::vector<RangeAccess> accesses;
  std::uint32_t spaces = 0;
};

/// Within the first 512 bytes. A rectangle has `pitch`, or any if that is zero.
inline Footprint random_footprint(std::mt19937& random, std::uint64_t pitch) {
  if (random() % 2 == 0) return {random() % 256, random() % (random() % 8 == 0 ? 256 : 12)};
  if (pitch == 0) pitch = 2 + random() % 30;
  return {random() % 256, 1 + random() % std::min<std::uint64_t>(pitch - 1, 4), pitch,
          2 + random() % 6};
}

inline TestList random_list(std::uint32_t seed, std::size_t commands) {
  std::mt19937 random(seed);
  TestList list;
  // Some lists mostly read or accumulate, which is what makes join nodes.
  const std::size_t writes_in = seed % 3 == 0 ? 100 : 3;
  for (std::size_t command = 0; command < commands; ++command) {
    std::vector<RangeAccess> own(1 + random() % 3);
    for (RangeAccess& accessed : own) {
      const Access other =
          random() % writes_in < 2 || command > commands / 2 ? Access::read : Access::accumulate;
      accessed = {random_footprint(random, seed % 2 * 16), static_cast<std::uint32_t>(random() % 2),
                  random() % writes_in == 0 ? Access::write : other};
    }
    list.add(own);
  }
  return list;
}

}  // namespace plait::schedule

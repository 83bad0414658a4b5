#include "schedule/conflicts.hpp"

#include <gtest/gtest.h>

#include <set>
#include <tuple>

#include "schedule/listing.hpp"

namespace plait::schedule {
namespace {

using ConflictKinds = std::set<std::tuple<std::uint32_t, Access, Access>>;

void add_if_conflicting(const RangeAccess& a, const RangeAccess& b, ConflictKinds& kinds) {
  if (a.space == b.space && conflict(a.access, b.access) && overlap(a.bytes, b.bytes)) {
    kinds.emplace(a.space, a.access, b.access);
  }
}

TEST(ConflictFinder, FindsEachKindOfConflictThatBruteForceDoes) {
  std::mt19937 random(3);
  TestList list;
  for (int command = 0; command < 60; ++command) {
    std::vector<RangeAccess> own(1 + random() % 40);
    for (RangeAccess& accessed : own) {
      accessed = {random_footprint(random, 16), static_cast<std::uint32_t>(random() % 8),
                  kAccesses[random() % 3]};
    }
    list.add(own);
  }
  const Listing listing = list.listing();
  ConflictFinder finder(listing, ConflictFinder::Compare::footprints);
  for (const Item& later : list.items) {
    for (const Item& earlier : listing.items.first(later.command)) {
      ConflictKinds expected, found;
      for (const RangeAccess& a : listing.accesses(earlier)) {
        for (const RangeAccess& b : listing.accesses(later)) add_if_conflicting(a, b, expected);
      }
      for (const auto& [a, b] : finder.between(earlier, later)) {
        ConflictKinds own;
        add_if_conflicting(list.accesses[a], list.accesses[b], own);
        ASSERT_EQ(own.size(), 1U);
        found.merge(own);
      }
      ASSERT_EQ(found, expected) << earlier.command << " and " << later.command;
    }
  }
}

TEST(ConflictFinder, ACommandWithManyAccessesIsNotSearchedForEachNeighbour) {
  constexpr std::uint64_t kCount = 1000;
  TestList list;
  std::vector<RangeAccess> reads;
  for (std::uint64_t at = 0; at < kCount; ++at) {
    list.add({{{4 * at, 4}, 0, Access::write}});
    reads.push_back({{4 * at, 4}, 0, Access::read});
  }
  list.add(reads);
  ConflictFinder finder(list.listing(), ConflictFinder::Compare::footprints);
  for (std::uint64_t at = 0; at < kCount; ++at) {
    ASSERT_EQ(finder.between(list.items[at], list.items.back()).size(), 1U);
  }
  EXPECT_LE(finder.steps(), 4 * kCount);
}

}  // namespace
}  // namespace plait::schedule

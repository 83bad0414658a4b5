// The index of submitted work against brute force, and how much of it a search looks at.
#include <gtest/gtest.h>

#include <deque>
#include <set>

#include "core/state/tracker.hpp"
#include "schedule/listing.hpp"

namespace plait::detail {
namespace {

using schedule::Footprint;
using schedule::Usage;

class Uses : public testing::Test {
 protected:
  // Null if it touches nothing.
  const Usage* writing(const std::vector<Footprint>& footprints) {
    schedule::TestList list;
    for (const Footprint& bytes : footprints) list.add({{bytes, 0, Access::write}});
    const schedule::Summary& summary = summaries.emplace_back(list.listing());
    return summary.begin() != summary.end() ? &*summary.begin() : nullptr;
  }

  std::set<const Usage*> near(const Usage& usage) const {
    std::set<const Usage*> found;
    index.for_near(usage, [&](const UseIndex::Entry& entry) { found.insert(entry.usage); });
    return found;
  }

  std::deque<schedule::Summary> summaries;
  UseIndex index;
};

TEST_F(Uses, ASearchFindsAllThatOverlapsAndNothingThatWasRemoved) {
  for (std::uint32_t seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    std::deque<const Usage*> live;
    for (int step = 0; step < 300; ++step) {
      std::vector<Footprint> footprints(1 + random() % 4 / 3);
      for (Footprint& bytes : footprints) {
        bytes = schedule::random_footprint(random, seed % 3 * 15 << random() % 2);
      }
      const Usage* usage = writing(footprints);
      if (usage == nullptr) continue;
      std::set<const Usage*> found = near(*usage);
      for (const Usage* other : live) {
        ASSERT_TRUE(found.erase(other) == 1 || !usage->conflicts_with(*other)) << seed;
      }
      ASSERT_TRUE(found.empty()) << seed;
      index.add({nullptr, live.emplace_back(usage)});
      if (step % 3 != 0) continue;
      index.remove({nullptr, live.front()});
      live.pop_front();
    }
    for (const Usage* usage : live) index.remove({nullptr, usage});
  }
}

TEST_F(Uses, ASearchPassesOverSlicesColumnsAndTilesElsewhere) {
  constexpr std::uint64_t kCount = 2048, kPitch = 4 * kCount;
  const auto slice = [](std::uint64_t at) { return Footprint{4 * at, 4}; };
  const auto column = [](std::uint64_t at) { return Footprint{4 * at, 4, kPitch, 64}; };
  const auto stacked = [](std::uint64_t at) { return Footprint{8 * kPitch * at, 4, kPitch, 8}; };
  const auto tile = [](std::uint64_t at) {
    return Footprint{at / 256 * 8 * kPitch + at % 256 * 32, 32, kPitch, 8};
  };
  for (const auto footprint : {+slice, +column, +stacked, +tile}) {
    index = {};
    std::size_t most = 0;
    for (std::uint64_t at = 0; at < kCount; ++at) {
      const Usage* usage = writing({footprint(at)});
      most = std::max(most, near(*usage).size());
      index.add({nullptr, usage});
    }
    EXPECT_LE(most, 32);
  }
}

}  // namespace
}  // namespace plait::detail

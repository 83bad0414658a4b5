#include "schedule/overlap_index.hpp"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "schedule/listing.hpp"

namespace plait::schedule {
namespace {

using Id = OverlapIndex::Id;

// Remembers what each group stands for.
class Groups {
 public:
  static constexpr Id kFirst = 1'000'000;

  OverlapIndex::Join join() {
    return [this](std::span<const Id> members) {
      members_.emplace_back(members.begin(), members.end());
      edges += members.size();
      return kFirst + members_.size() - 1;
    };
  }
  void expand(std::span<const Id> ids, std::set<Id>& into) const {
    for (const Id id : ids)
      id < kFirst ? void(into.insert(id)) : expand(members_[id - kFirst], into);
  }

  std::size_t edges = 0;

 private:
  std::vector<std::vector<Id>> members_;
};

TEST(OverlapIndex, MatchesBruteForceThroughGroupsAndErasures) {
  std::size_t grouped = 0;
  for (std::uint32_t seed = 0; seed < 24; ++seed) {
    std::mt19937 random(seed);
    OverlapIndex index;
    Groups groups;
    std::map<Id, Footprint> live;
    for (Id step = 0; step < 400; ++step) {
      Footprint bytes = random_footprint(random, seed % 3 * 15 << (seed % 2 * random() % 2));
      if (!bytes.dense() && seed % 4 == 0) bytes.rows *= 4;
      if (step % 4 == 3) bytes = {random() % 128, 128 + random() % 128};
      std::set<Id> expected, found;
      for (const auto& [id, other] : live) {
        if (overlap(bytes, other)) expected.insert(id);
      }
      std::vector<Id> ids;
      index.collect(bytes, ids, groups.join());
      groups.expand(ids, found);
      ASSERT_EQ(found, expected) << seed << " " << step;
      const auto one = index.find(bytes);
      ASSERT_TRUE(one ? expected.contains(*one) : expected.empty()) << seed;

      if (step % 16 == 0 && bytes.run < 32) {
        index.erase_within(bytes);
        std::erase_if(live, [&](const auto& each) { return contains(bytes, each.second); });
      } else if (step % 16 == 1 && !live.empty()) {
        index.erase(live.begin()->second, live.begin()->first);
        live.erase(live.begin());
      } else if (step % 2 == 0 && !bytes.empty()) {
        index.insert(bytes, step);
        live[step] = bytes;
      }
    }
    grouped += groups.edges;
  }
  EXPECT_GT(grouped, 0);
}

TEST(OverlapIndex, SearchesThatEachMeetEverythingFindFewIds) {
  constexpr std::uint64_t kCount = 2048;
  const auto row = [](std::uint64_t at) { return Footprint{at * kCount, at + 1}; };
  const auto column = [](std::uint64_t at) { return Footprint{at, 1, kCount, kCount}; };
  const auto element = [](std::uint64_t at) { return Footprint{at, 1}; };
  const auto prefix = [](std::uint64_t at) { return Footprint{0, at + 1}; };
  for (const auto& [stored, wanted] :
       {std::pair(+row, +column), std::pair(+column, +row), std::pair(+element, +prefix),
        std::pair(+prefix, +element)}) {
    OverlapIndex index;
    Groups groups;
    std::vector<Id> ids;
    for (std::uint64_t at = 0; at < kCount; ++at) index.insert(stored(at), at);
    for (std::uint64_t at = 0; at < kCount; ++at) index.collect(wanted(at), ids, groups.join());
    EXPECT_LT(ids.size() + groups.edges, 40 * kCount);
  }
}

}  // namespace
}  // namespace plait::schedule

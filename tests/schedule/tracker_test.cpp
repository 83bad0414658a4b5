// The index of submitted work against brute force.
#include <gtest/gtest.h>

#include <deque>
#include <set>

#include "core/queue/work.hpp"
#include "schedule/listing.hpp"

namespace plait::detail {
namespace {

using schedule::Usage;

TEST(UseIndex, FindsExactlyWhatConflictsAndNothingThatWasRemoved) {
  struct Use {
    schedule::Summary summary;
    Work work;
    const Usage& usage() const { return *summary.begin(); }
  };
  for (std::uint32_t seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    UseIndex index;
    std::deque<Use> live;
    for (int step = 0; step < 200; ++step) {
      schedule::TestList list;
      list.add({{{random() % 256, 1}, 0, Access::read}});
      for (std::size_t more = step % 16 == 0 ? 40 : random() % 2; more > 0; --more) {
        list.add({{schedule::random_footprint(random, seed % 3 * 15 << random() % 2), 0,
                   schedule::kAccesses[random() % 3]}});
      }
      schedule::Summary summary(list.listing());
      const Usage& usage = *summary.begin();
      std::set<const Work*> found, expected;
      index.for_conflicts(usage, {}, [&](const Work& work) { found.insert(&work); });
      for (const Use& other : live) {
        if (usage.conflicts_with(other.usage())) expected.insert(&other.work);
      }
      ASSERT_EQ(found, expected) << seed;
      Use& added = live.emplace_back();
      added.summary = std::move(summary);
      index.add(added.work, added.usage());
      if (step % 3 != 0) continue;
      index.remove(live.front().work, live.front().usage());
      live.pop_front();
    }
  }
}

}  // namespace
}  // namespace plait::detail

// The logic that the GPU back ends share. It needs no device.
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "backends/common/merge.hpp"

namespace plait {
namespace {

using testing::Each;
using testing::ElementsAre;

TEST(Pieces, CoverEveryGroupOnceWithinTheLimit) {
  const GroupCounts limit = {4, 3, 2};
  for (std::uint32_t size = 0; size < 9 * 7 * 5; ++size) {
    const GroupCounts groups = {1 + size % 9, 1 + size / 9 % 7, 1 + size / 63};
    std::vector<int> visits(std::size_t{groups[0]} * groups[1] * groups[2]);
    std::uint32_t pieces = 0;
    for_each_piece(groups, limit, [&](GroupCounts first, GroupCounts count) {
      ++pieces;
      EXPECT_TRUE(fits_in_one_piece(count, limit));
      for (std::uint32_t at = 0; at < count[0] * count[1] * count[2]; ++at) {
        const std::uint32_t x = first[0] + at % count[0], y = first[1] + at / count[0] % count[1];
        const std::uint32_t z = first[2] + at / count[0] / count[1];
        ++visits.at((z * groups[1] + y) * groups[0] + x);
      }
    });
    ASSERT_THAT(visits, Each(1));
    const GroupCounts counted = count_pieces(groups, limit);
    ASSERT_EQ(pieces, counted[0] * counted[1] * counted[2]);
    ASSERT_EQ(pieces == 1, fits_in_one_piece(groups, limit));
  }
}

TEST(Pieces, OfTheLargestGridDoNotWrap) {
  std::vector<std::uint32_t> counts;
  for_each_piece({0xffffffff, 1, 1}, {0x7fffffff, 1, 1},
                 [&](GroupCounts /*first*/, GroupCounts count) { counts.push_back(count[0]); });
  EXPECT_THAT(counts, ElementsAre(0x7fffffff, 0x7fffffff, 1));
}

TEST(Merging, OnlyFlatGridsAreLayeredAndOnlyWithinTheLimits) {
  const GroupCounts limit = {65535, 65535, 65535};
  EXPECT_EQ(most_layers({1, 1, 1}, limit), 65535);
  EXPECT_EQ(most_layers({512, 512, 1}, limit), 4);
  EXPECT_EQ(most_layers({65535, 65535, 1}, limit), 1);
  EXPECT_EQ(most_layers({1, 1, 2}, limit), 1);
}

TEST(Merging, JoinsLikeDispatchesWhereverTheyStand) {
  std::vector<std::string> dispatches = {"b1", "a1", "b2", "a2", "c1", "a3", "c2"};
  std::vector<std::string> launches;
  merge_alike(
      std::span(dispatches), [](const std::string& dispatch) { return dispatch[0]; },
      [](const std::string& dispatch) { return dispatch[0] == 'c' ? 1 : 2; },
      [&](std::span<const std::string> layers) {
        launches.emplace_back();
        for (const std::string& layer : layers) launches.back() += layer;
      });
  EXPECT_THAT(launches, ElementsAre("a1a2", "a3", "b1b2", "c1", "c2"));
}

}  // namespace
}  // namespace plait

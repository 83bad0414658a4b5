// The plans that the CUDA back end makes, which need no GPU.
#include <gtest/gtest.h>

#include <bitset>
#include <set>

#include "backends/cuda_like/segments.hpp"
#include "backends/cuda_like/settled.hpp"
#include "schedule/listing.hpp"

namespace plait::cuda_like {
namespace {

using schedule::TestList;

hal::Graph chains(std::uint32_t count, std::uint32_t dispatches) {
  TestList list;
  for (std::uint32_t index = 0; index < dispatches; ++index)
    list.add({{{0, 4}, index % count, Access::write}});
  return schedule::build_graph(list.listing());
}

NodeRange all_of(const hal::Graph& graph) {
  return {0, static_cast<std::uint32_t>(graph.nodes.size())};
}

TEST(Fold, KeepsEveryDependencyAtAnyWidth) {
  for (std::uint32_t seed = 0; seed < 60; ++seed) {
    const hal::Graph graph = schedule::build_graph(schedule::random_list(seed, 100).listing());
    const NodeRange range = {seed % 5 * 7, all_of(graph).last - seed % 4};
    std::vector<std::uint8_t> pinned(seed % 2 * range.size());
    for (std::size_t at = 0; at < pinned.size(); at += 5) pinned[at] = at % 3;
    for (const std::uint32_t width : {1, 3, 64}) {
      const Folded folded = fold(graph, range, width, pinned);
      std::vector<std::bitset<1024>> reached(range.size());
      std::vector<std::uint32_t> last(width + 2, Folded::kNone);
      for (std::uint32_t at = 0; at < range.size(); ++at) {
        const Folded::Node& node = folded.nodes[at];
        ASSERT_EQ(node.lane >= width, !pinned.empty() && pinned[at] != 0);
        ASSERT_EQ(node.previous, std::exchange(last[node.lane], at));
        if (node.previous != Folded::kNone) reached[at] = reached[node.previous];
        for (const std::uint32_t before : folded.waits_of(node)) {
          ASSERT_TRUE(folded.nodes[before].awaited);
          ASSERT_FALSE(reached[at][before]) << "a needless wait";
          reached[at] |= reached[before];
        }
        reached[at].set(at);
        for (const std::uint32_t before : graph.predecessors(range.first + at)) {
          ASSERT_TRUE(before < range.first || reached[at][before - range.first])
              << seed << " " << width;
        }
      }
    }
  }
}

TEST(Fold, SpreadsChainsEvenlyWithoutWaits) {
  for (const std::uint32_t count : {1, 8, 128, 1024}) {
    const hal::Graph graph = chains(count, 1024);
    const Folded folded = fold(graph, all_of(graph), 64);
    std::multiset<std::uint32_t> lanes;
    for (const Folded::Node& node : folded.nodes) lanes.insert(node.lane);
    EXPECT_TRUE(folded.waits.empty()) << count;
    for (std::uint32_t lane = 0; lane < std::min(count, 64U); ++lane) {
      EXPECT_EQ(lanes.count(lane), 1024 / std::min(count, 64U)) << count;
    }
  }
}

class Segments : public testing::Test {
 protected:
  // One chain, in which command i runs kernel picks[i].
  std::vector<Segment> cut(const std::vector<std::size_t>& picks,
                           std::size_t oversized = SIZE_MAX) {
    const auto artifact = std::make_shared<hal::Artifact>();
    while (kernels_.size() < 64) kernels_.push_back(std::make_unique<hal::Kernel>(artifact));
    std::vector<hal::Command> commands(picks.size());
    for (std::size_t at = 0; at < picks.size(); ++at) {
      commands[at] = {.kernel = kernels_[picks[at]].get(),
                      .groups = {1, at == oversized ? 70'000U : 1, 1},
                      .op = hal::Op::dispatch};
    }
    const hal::Graph graph = chains(1, static_cast<std::uint32_t>(picks.size()));
    auto segments = cut_into_segments({{.graph = &graph, .commands = commands}});
    std::uint32_t next = 0;
    for (const Segment& segment : segments)
      EXPECT_EQ(segment.range.first, std::exchange(next, segment.range.last));
    EXPECT_EQ(next, picks.size());
    return segments;
  }

 private:
  std::vector<std::unique_ptr<hal::Kernel>> kernels_;
};

TEST_F(Segments, MostSurviveAnInsertedCommand) {
  std::mt19937 random(1);
  std::vector<std::size_t> picks(20'000);
  for (std::size_t& pick : picks) pick = random() % 64;
  std::set<std::uint64_t> known;
  for (const Segment& segment : cut(picks)) known.insert(segment.key.low);
  picks.insert(picks.begin() + 100, 0);
  const auto after = cut(picks);
  const auto hits = std::count_if(after.begin(), after.end(),
                                  [&](auto& own) { return known.contains(own.key.low); });
  EXPECT_GT(hits, after.size() * 3 / 4);
}

TEST_F(Segments, OfAVeryLongUniformListShareFewGraphs) {
  std::set<std::uint64_t> keys;
  for (const Segment& segment : cut(std::vector<std::size_t>(100'000)))
    keys.insert(segment.key.low);
  EXPECT_LE(keys.size(), 17);
}

TEST_F(Segments, GoAroundWhatAGraphCannotHold) {
  const auto segments = cut(std::vector<std::size_t>(100), 50);
  ASSERT_EQ(segments.size(), 3);
  EXPECT_TRUE(!segments[0].direct && segments[1].direct && !segments[2].direct);
  EXPECT_EQ(segments[1].range.size(), 1);
}

TEST(Routes, OnlyHipSplitsAGridWithMoreThreadsInARowThanAWordCounts) {
  const auto route = [](hal::Format format, std::uint32_t width, std::uint32_t groups) {
    const hal::Kernel kernel(std::make_shared<hal::Artifact>(
        hal::Artifact{.target = {format}, .signature = {.group_size = {width, 1, 1}}}));
    return route_of({}, {.kernel = &kernel, .groups = {groups, 1, 1}, .op = hal::Op::dispatch});
  };
  EXPECT_EQ(route(hal::Format::hip, 256, (1 << 24) - 1), Route::kernel);
  EXPECT_EQ(route(hal::Format::hip, 256, 1 << 24), Route::direct);
  EXPECT_EQ(route(hal::Format::hip, 1024, 1 << 22), Route::direct);
  EXPECT_EQ(route(hal::Format::cuda, 1024, 1 << 30), Route::kernel);
}

TEST(Settled, AreTheLargeReadsThatNoNodeOfTheRangeWrites) {
  constexpr std::uint64_t kPart = 64 << 10;
  hal::Memory memory;
  memory.address = 256;
  std::vector<hal::Binding> bindings = {
      {&memory, 0, 4 * kPart, Access::write},    {&memory, 8, 8, Access::accumulate},
      {&memory, 9 * kPart, 8, Access::write},    {&memory, 3 * kPart, kPart, Access::read},
      {&memory, 4 * kPart, kPart, Access::read}, {&memory, 9 * kPart - 8, 8, Access::read}};
  std::vector<hal::Command> commands = {
      {.binding_count = 2, .op = hal::Op::dispatch},
      {.first_binding = 2, .binding_count = 4, .op = hal::Op::dispatch}};
  const hal::Graph graph = chains(1, 2);
  const Batch batch = {{.graph = &graph, .commands = commands, .all_bindings = bindings}};
  EXPECT_EQ(SettledReads(batch, {0, 2}).of(1), 0b1100);
  EXPECT_EQ(SettledReads(batch, {1, 2}).of(1), 0b1110);
  EXPECT_EQ(SettledReads(batch, {0, 2}).of(0), 0);
  commands[1].groups = {1 << 20, 1, 1};
  EXPECT_EQ(SettledReads(batch, {0, 2}).of(1), 0b0100);
  bindings[4].bytes = kPart / 2;
  EXPECT_EQ(SettledReads(batch, {0, 2}).of(1), 0);
}

}  // namespace
}  // namespace plait::cuda_like

// Which dispatches the CUDA back end makes one launch of. These need no GPU.
#include "backends/cuda_like/merging.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bitset>
#include <set>

#include "backends/cuda_like/segments.hpp"
#include "schedule/listing.hpp"

namespace plait::cuda_like {
namespace {

using testing::ElementsAre;

constexpr std::uint32_t kRoom = 10;

class Merged : public testing::Test {
 protected:
  Merged() {
    while (kernels_.size() < 9) {
      kernels_.push_back(std::make_unique<hal::Kernel>(std::make_shared<hal::Artifact>()));
    }
    auto foreign = std::make_shared<hal::Artifact>();
    foreign->generated = false;
    kernels_.push_back(std::make_unique<hal::Kernel>(foreign));
  }

  void add(std::uint32_t chain, std::size_t kernel, GroupCounts groups = {1, 1, 1}) {
    list.add({{{0, 4}, chain, Access::write}});
    add_command(kernel, groups);
  }
  void add_command(std::size_t kernel, GroupCounts groups) {
    commands.push_back(
        {.kernel = kernels_[kernel].get(), .groups = groups, .op = hal::Op::dispatch});
    list.items[commands.size() - 1].identity = kernels_[kernel]->id();
  }
  Batch merge() {
    graph = schedule::build_graph(list.listing());
    return merger.merge({.graph = &graph, .commands = commands});
  }
  std::vector<std::size_t> layers_of_each_launch() {
    const Batch batch = merge();
    std::vector<std::size_t> counts;
    counts.reserve(batch.graph->nodes.size());
    for (const auto& node : batch.graph->nodes)
      counts.push_back(batch.layers_of(node.command).size());
    return counts;
  }

  static constexpr std::size_t kForeign = 9;
  schedule::TestList list;
  std::vector<hal::Command> commands;
  hal::Graph graph;
  Merger merger{[](const hal::Kernel& kernel) { return kernel.artifact().generated ? kRoom : 1; }};

 private:
  std::vector<std::unique_ptr<hal::Kernel>> kernels_;
};

TEST_F(Merged, RunsEveryCommandOnceAndKeepsEveryDependency) {
  std::size_t saved = 0;
  for (std::uint32_t seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    list = schedule::random_list(seed, 100);
    commands.clear();
    while (commands.size() < 100) add_command(random() % (1 + seed % 3), {1, 1, 1});
    const Batch batch = merge();
    std::vector<std::bitset<100>> ended(batch.graph->nodes.size()), before_command(100);
    std::bitset<100> seen;
    for (std::size_t node = 0; node < ended.size(); ++node) {
      ASSERT_TRUE(std::ranges::is_sorted(batch.graph->predecessors(node)));
      for (const std::uint32_t before : batch.graph->predecessors(node)) {
        ASSERT_LT(before, node);
        ended[node] |= ended[before];
      }
      const std::uint32_t first = batch.graph->nodes[node].command;
      if (first == hal::Graph::kJoin) continue;
      for (const std::uint32_t command : batch.layers_of(first))
        before_command[command] = ended[node];
      for (const std::uint32_t command : batch.layers_of(first)) {
        ASSERT_EQ(commands[command].kernel, commands[first].kernel);
        ASSERT_FALSE(seen[command]);
        seen[command] = ended[node][command] = true;
      }
    }
    ASSERT_TRUE(seen.all());
    ASSERT_EQ(batch.graph->level_ends.back(), ended.size());

    std::vector<std::bitset<100>> needed(graph.nodes.size());
    for (std::size_t node = 0; node < needed.size(); ++node) {
      for (const std::uint32_t before : graph.predecessors(node)) needed[node] |= needed[before];
      const std::uint32_t command = graph.nodes[node].command;
      if (command == hal::Graph::kJoin) continue;
      ASSERT_TRUE((needed[node] & ~before_command[command]).none()) << "seed " << seed;
      needed[node].set(command);
    }
    saved += graph.nodes.size() - ended.size();
  }
  EXPECT_GT(saved, 1000);
}

TEST_F(Merged, LikeChainsBecomeOne) {
  for (std::uint32_t at = 0; at < 80; ++at) add(at % 8, at / 8 % 2);
  EXPECT_EQ(layers_of_each_launch(), std::vector<std::size_t>(10, 8));
  EXPECT_EQ(merge().graph->edges.size(), 9);
}

TEST_F(Merged, AJoinMayStandInTheLevelThatItFollows) {
  for (std::uint32_t chain = 0; chain < 3; ++chain) add(chain, 0);
  graph = {.nodes = {{0, 0, 0}, {1, 0, 0}, {hal::Graph::kJoin, 0, 2}, {2, 2, 1}},
           .edges = {0, 1, 2},
           .level_ends = {3, 4}};
  EXPECT_THAT(merger.merge({.graph = &graph, .commands = commands}).graph->edges,
              ElementsAre(0, 1));
}

TEST_F(Merged, AFewDispatchesDoNotJoinChainsThatRunApart) {
  for (std::uint32_t chain = 0; chain < 4; ++chain) add(chain, chain / 2 == 0 ? 0 : chain);
  for (std::uint32_t chain = 0; chain < 3; ++chain) add(chain, 4);
  EXPECT_THAT(layers_of_each_launch(), ElementsAre(2, 1, 1, 2, 1));
  add(3, 4);
  EXPECT_THAT(layers_of_each_launch(), ElementsAre(2, 1, 1, 4));
}

TEST_F(Merged, ALaunchHasNoMoreLayersThanItsKernelTakes) {
  for (std::uint32_t chain = 0; chain < 2 * kRoom + 5; ++chain) add(chain, 0);
  add(100, kForeign);
  add(101, kForeign);
  EXPECT_THAT(layers_of_each_launch(), ElementsAre(1, 1, kRoom, kRoom, 5));
}

TEST_F(Merged, OnlyFlatGridsOfAboutOneSizeShareALaunch) {
  add(0, 0);
  add(1, 0);
  const auto merges = [&](GroupCounts first, GroupCounts second) {
    commands[0].groups = first;
    commands[1].groups = second;
    return layers_of_each_launch().size() == 1;
  };
  EXPECT_TRUE(merges({1, 1, 1}, {64, 1, 1}));
  EXPECT_TRUE(merges({513, 1, 1}, {1024, 1, 1}));
  EXPECT_TRUE(merges({5, 3, 1}, {8, 4, 1}));
  EXPECT_FALSE(merges({64, 1, 1}, {1024, 1, 1}));
  EXPECT_FALSE(merges({32, 2, 1}, {2, 32, 1}));
  EXPECT_FALSE(merges({1025, 1, 1}, {1025, 1, 1}));
  EXPECT_FALSE(merges({1, 1, 2}, {1, 1, 2}));
}

TEST_F(Merged, SegmentsWithOtherLayersShareNoGraph) {
  std::set<std::uint64_t> keys;
  add(0, 0);
  for (std::uint32_t chain = 1; chain < 4; ++chain) {
    keys.insert(cut_into_segments(merge()).at(0).key.low);
    add(chain, 0);
  }
  EXPECT_EQ(keys.size(), 3);
}

TEST_F(Merged, TheBodyOfALoopIsMergedByItsOwnGrids) {
  add(0, 0);
  add(1, 0);
  const hal::Graph body = schedule::build_graph(list.listing());
  commands.push_back({.op = hal::Op::repeat});
  const hal::Graph outer = {.nodes = {{2, 0, 0}}, .level_ends = {1}, .bodies = {{2, &body}}};
  const auto launches_in_body = [&] {
    return merger.merge({.graph = &outer, .commands = commands}).graph->body_of(2)->nodes.size();
  };
  EXPECT_EQ(launches_in_body(), 1);
  commands[1].groups = {1, 1, 2};
  EXPECT_EQ(launches_in_body(), 2);
}

}  // namespace
}  // namespace plait::cuda_like

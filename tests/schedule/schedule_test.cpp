// A race can pass by luck, so these assert the dependencies themselves.
#include <gtest/gtest.h>

#include <bitset>
#include <set>

#include "schedule/cells.hpp"
#include "schedule/listing.hpp"
#include "schedule/summary.hpp"

namespace plait::schedule {
namespace {

constexpr std::size_t kCommands = 128;
using Bytes = std::bitset<512>;
using Commands = std::bitset<kCommands>;

Bytes bytes_of(const Footprint& footprint) {
  Bytes bytes;
  for (std::size_t row = 0; row < footprint.rows; ++row) {
    bytes |= (Bytes().set() >> (bytes.size() - footprint.run))
             << (footprint.begin + row * footprint.pitch);
  }
  return bytes;
}

std::multiset<std::int64_t> bytes_of(const Strided& view) {
  std::vector<std::int64_t> starts = {view.first};
  for (std::uint32_t axis = 0; axis < view.rank; ++axis) {
    for (const std::int64_t start : std::exchange(starts, {})) {
      for (std::int64_t at = 0; at < view.extent[axis]; ++at)
        starts.push_back(start + at * view.stride[axis]);
    }
  }
  std::multiset<std::int64_t> bytes;
  for (const std::int64_t start : starts) {
    for (std::uint64_t at = 0; at < view.run; ++at)
      bytes.insert(start + static_cast<std::int64_t>(at));
  }
  return bytes;
}

bool conflicts(std::span<const RangeAccess> a, std::span<const RangeAccess> b) {
  for (const RangeAccess& x : a) {
    for (const RangeAccess& y : b) {
      if (x.space == y.space && conflict(x.access, y.access) && overlap(x.bytes, y.bytes))
        return true;
    }
  }
  return false;
}

TEST(Footprint, OverlapAndContainmentMatchTheBytes) {
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    const Footprint a = random_footprint(random, round % 2 * 16);
    const Footprint b = random_footprint(random, round % 2 * 16);
    ASSERT_EQ(overlap(a, b), (bytes_of(a) & bytes_of(b)).any()) << round;
    ASSERT_TRUE(!contains(a, b) || (bytes_of(b) & ~bytes_of(a)).none()) << round;
  }
}

TEST(Strided, CoversAndOverlapsMatchTheBytes) {
  std::mt19937 random(2);
  const auto draw = [&] {
    Strided view = {200 + static_cast<std::int64_t>(random() % 40), 1 + random() % 3};
    for (std::size_t axes = random() % 4; axes > 0; --axes) {
      view.add_axis(1 + static_cast<std::int64_t>(random() % 3),
                    static_cast<std::int64_t>(random() % 41) - 20);
    }
    return view;
  };
  for (int round = 0; round < 5000; ++round) {
    const Strided a = draw();
    const Strided b = draw();
    const auto own = bytes_of(a);
    const auto other = bytes_of(b);
    Bytes set;
    for (const std::int64_t byte : own) set.set(byte);
    const Cover covered = cover(a);
    ASSERT_EQ(bytes_of(covered.footprint) & (covered.exact ? ~Bytes() : set), set) << round;
    ASSERT_EQ(bytes_of(a.simplified()), own) << round;
    ASSERT_EQ(contains(a, b),
              std::all_of(other.begin(), other.end(), [&](auto byte) { return set[byte]; }))
        << round;
    ASSERT_TRUE(contains(a, a)) << round;
    ASSERT_EQ(overlaps_itself(a), set.count() != own.size()) << round;
    ASSERT_EQ(overlap(a, b),
              std::any_of(other.begin(), other.end(), [&](auto byte) { return set[byte]; }))
        << round;
  }
}

// Compares its graph with brute force, and counts the joins.
void check_graph(const TestList& list, std::uint32_t seed, std::size_t& joins) {
  const Listing listing = list.listing();
  std::vector<Commands> expected(kCommands);
  std::vector<std::size_t> levels(kCommands);
  for (std::size_t after = 0; after < kCommands; ++after) {
    for (std::size_t before = 0; before < after; ++before) {
      if (!conflicts(listing.accesses(list.items[before]), listing.accesses(list.items[after])))
        continue;
      expected[after] |= Commands(expected[before]).set(before);
      levels[after] = std::max(levels[after], levels[before] + 1);
    }
  }
  const hal::Graph graph = build_graph(listing);
  std::vector<Commands> reached(graph.nodes.size());
  for (std::size_t node = 0, level = 0; node < graph.nodes.size(); ++node) {
    while (node == graph.level_ends[level]) ++level;
    for (const std::uint32_t before : graph.predecessors(node)) {
      ASSERT_LT(before, node);
      reached[node] |= reached[before];
    }
    const std::uint32_t command = graph.nodes[node].command;
    joins += command == hal::Graph::kJoin ? 1 : 0;
    if (command == hal::Graph::kJoin) continue;
    ASSERT_EQ(reached[node], expected[command]) << "seed " << seed << ", command " << command;
    ASSERT_EQ(level, levels[command]) << "seed " << seed << ", command " << command;
    reached[node].set(command);
  }
}

TEST(Graph, OrdersExactlyWhatConflictsInTheFewestLevels) {
  std::size_t joins = 0;
  for (std::uint32_t seed = 0; seed < 60; ++seed)
    check_graph(random_list(seed, kCommands), seed, joins);
  EXPECT_GT(joins, 0);
}

TEST(Graph, IsAsExactForRowsAmongTallColumns) {
  constexpr std::uint64_t kSide = 200;
  std::size_t joins = 0;
  for (std::uint32_t seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    TestList list;
    for (std::size_t command = 0; command < kCommands; ++command) {
      const std::uint64_t at = random() % kSide;
      const Footprint row = {at * kSide + random() % 9, 1 + random() % (kSide + 20)};
      const Footprint column = {at + random() % 9 * kSide, 1 + random() % (seed % 3 == 0 ? 100 : 4),
                                kSide, kSide};
      const bool in_phases = seed % 2 == 0;
      const bool is_row = in_phases ? command / 43 % 2 == 0 : random() % 2 == 0;
      const Access phase = is_row ? Access::write : Access::read;
      list.add({{is_row ? row : column, 0, in_phases ? phase : kAccesses[random() % 3]}});
    }
    ASSERT_EQ(cut_into_cells(list.listing()).uncut_islands, 1) << seed;
    check_graph(list, seed, joins);
  }
  EXPECT_GT(joins, 0);
}

TEST(Graph, AFactorisationByRowsAndColumnsStaysNearlyLinear) {
  constexpr std::uint64_t kSide = 2000;
  TestList list;
  for (std::uint64_t at = 0; at + 2 < kSide; ++at) {
    const std::uint64_t corner = at * kSide + at, rest = kSide - at - 1;
    const Footprint row = {corner + 1, rest}, column = {corner + kSide, 1, kSide, rest};
    list.add({{{corner, 1}, 0, Access::read}, {column, 0, Access::write}});
    list.add({{row, 0, Access::read},
              {column, 0, Access::read},
              {{corner + kSide + 1, rest, kSide, rest}, 0, Access::write}});
  }
  EXPECT_LT(cut_into_cells(list.listing()).ranges.size(), 16 * list.accesses.size());
  const hal::Graph graph = build_graph(list.listing());
  EXPECT_EQ(graph.level_ends.size(), list.items.size());
  EXPECT_LT(graph.edges.size(), 8 * list.items.size());
}

TEST(Graph, EdgesStayLinearWhereManyDependOnMany) {
  constexpr std::uint64_t kCount = 20'000;
  TestList list;
  for (const bool whole : {false, true, false}) {
    for (std::uint64_t at = kCount; at-- > 0;) {
      list.add({whole ? RangeAccess{{0, kCount}, 0, Access::read}
                      : RangeAccess{{at, 1}, 0, Access::write}});
    }
  }
  const hal::Graph graph = build_graph(list.listing());
  EXPECT_EQ(graph.level_ends.size(), 3);
  EXPECT_LT(graph.edges.size(), 5 * graph.nodes.size());
}

TEST(Graph, TallColumnsAreIndependent) {
  TestList list;
  for (std::uint64_t column = 0; column < 1000; ++column)
    list.add({{{4 * column, 4, 4000, 1'000'000'000}, 0, Access::write}});
  EXPECT_EQ(build_graph(list.listing()).level_ends.size(), 1);
  list.add({{{4000 * 777'777UL + 40, 4}, 0, Access::read}});
  const hal::Graph graph = build_graph(list.listing());
  EXPECT_EQ(graph.edges, std::vector<std::uint32_t>{10});
}

TEST(Graph, ShapeIgnoresExtentsButNotStructure) {
  const auto shape = [](std::uint64_t second) {
    TestList list;
    list.add({{{0, 10}, 0, Access::write}});
    list.add({{{second, 10}, 0, Access::read}});
    return build_graph(list.listing()).shape;
  };
  EXPECT_EQ(shape(0), shape(9));
  EXPECT_NE(shape(9), shape(10));
}

TEST(Summary, ConflictsExactlyWhereItsCommandsDo) {
  for (std::uint32_t seed = 0; seed < 3000; ++seed) {
    const TestList a = random_list(seed, 4);
    const TestList b = random_list(seed + 6000, 3);
    const Summary others(b.listing());
    bool found = false;
    for (const Usage& own : Summary(a.listing())) {
      for (const Usage& other : others)
        found |= own.space == other.space && own.conflicts_with(other);
    }
    ASSERT_EQ(found, conflicts(a.accesses, b.accesses)) << seed;
  }
}

}  // namespace
}  // namespace plait::schedule

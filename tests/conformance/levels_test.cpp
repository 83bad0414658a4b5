// A GPU runs the like dispatches of a level as one launch, which nobody may be able to tell.
#include <chrono>
#include <random>
#include <thread>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Levels);

constexpr uint32_t kSlot = 1024;

// It has a barrier, so nothing but the launch keeps a group past the grid from running.
constexpr const char* kPlaces = R"(
groupshared uint held[8];
[shader("compute")] [numthreads(4, 2, 1)]
void places(uint3 group : SV_GroupID, uint3 id : SV_DispatchThreadID, uint lane : SV_GroupIndex,
            RWStructuredBuffer<uint> y, uniform uint salt) {
  held[lane] = salt + 1000 * (group.z + id.z + WorkgroupCount().z) + WorkgroupCount().x;
  GroupMemoryBarrierWithGroupSync();
  y[id.y * 64 + id.x] += held[7 - lane];
})";

// A list that has come back this often is replayed, where a back end does that.
void until_replayed(const std::function<void(uint32_t)>& call) {
  for (uint32_t round = 0; round < 8; ++round) {
    SCOPED_TRACE(round);
    call(round);
    if (round == 4) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

TEST_P(Levels, EachDispatchKeepsItsGridAndArguments) {
  constexpr uint32_t kDispatches = 70;
  const Kernel places = kernel(kPlaces, "places");
  const auto y = device.buffer<uint32_t>(kDispatches * kSlot);
  std::vector<uint32_t> expected(y.size());
  std::mt19937 random(1);
  until_replayed([&](uint32_t round) {
    auto list = device.commands();
    for (uint32_t at = 0; at < kDispatches; ++at) {
      const uint32_t columns = 9 + random() % 8, rows = at % 2 == 0 ? 1 : 5 + random() % 4;
      list.dispatch(places, groups(columns, rows), y.slice(at * kSlot, kSlot), at + round);
      for (uint32_t cell = 0; cell < 2 * rows * 64; ++cell) {
        if (cell % 64 < 4 * columns) expected[at * kSlot + cell] += at + round + 1000 + columns;
      }
    }
    list.submit();
    ASSERT_EQ(y.read(), expected);
  });
}

TEST_P(Levels, RandomChainsKeepTheirOrder) {
  constexpr uint32_t kSlots = 24, kLength = 300;
  const auto cells = device.buffer_from(iota(std::size_t{kSlots} * kLength));
  std::vector<uint32_t> model = cells.read();
  for (uint32_t seed = 0; seed < 3; ++seed) {
    until_replayed([&](uint32_t round) {
      std::mt19937 random(seed);
      auto list = device.commands();
      for (uint32_t step = 0; step < 150; ++step) {
        const uint32_t to = random() % kSlots, count = 1 + (random() + round) % (kLength - 1);
        const uint32_t from = (to + 1 + random() % (kSlots - 1)) % kSlots * kLength + 1;
        const bool mixes = random() % (2 + 3 * seed) == 0;
        const auto y = cells.slice(to * kLength, kLength);
        if (mixes)
          list.dispatch(common("mix"), threads(count), cells.slice(from, kLength - 1), y, step);
        if (!mixes) list.dispatch(common("add"), threads(count), y, step);
        for (uint32_t at = 0; at < count; ++at) {
          uint32_t& cell = model[to * kLength + at];
          cell = (mixes ? 3 * cell + model[from + at] : cell) + step;
        }
      }
      list.submit();
      ASSERT_EQ(cells.read(), model) << "seed " << seed;
    });
  }
}

TEST_P(Levels, AProgramSetsAndRebindsOneDispatchOfMany) {
  const auto y = device.buffer<uint32_t>(6), wide = device.buffer<uint32_t>(100'000);
  const auto counts = device.buffer_from(std::vector<uint32_t>{0, 1, 1});
  auto list = device.commands();
  for (uint32_t at = 0; at < 5; ++at) list.dispatch(common("add"), threads(1), y.slice(at, 1), 1U);
  list.dispatch(common("add"), indirect(counts, threads(1)), y.slice(5, 1), 1U);
  Program program = list.finish();
  program.submit();
  program.set(3, "amount", 10U);
  program.submit();
  program.set(2, "y", wide);
  for (const uint32_t count : {100U, 100'000U, 0U, 1U}) {
    program.set(2, threads(count));
    program.submit();
  }
  const auto other = device.buffer<uint32_t>(6);
  counts.write(iota(3, 1));
  program.rebind({{y, other}});
  program.submit();
  EXPECT_THAT(y.read(), ElementsAre(6, 6, 2, 51, 6, 0));
  EXPECT_THAT(other.read(), ElementsAre(1, 1, 0, 10, 1, 1));
  std::vector<uint32_t> expected(wide.size(), 1);
  std::fill_n(expected.begin(), 100, 2);
  expected[0] = 4;
  EXPECT_EQ(wide.read(), expected);
}

TEST_P(Levels, AWrongIndexNamesItsOwnCommand) {
  until_replayed([&](uint32_t round) {
    const auto y = device.buffer<uint32_t>(64);
    auto list = device.commands();
    for (uint32_t at = 0; at < 8; ++at) {
      list.dispatch(common("add"), threads(at == round ? 5 : 4), y.slice(at * 8, 4), 1U);
    }
    EXPECT_ERROR(list.submit().wait(), Errc::out_of_bounds,
                 "'add' (command " + std::to_string(round) + " of its list)");
  });
}

TEST_P(Levels, TheBodyOfALoopSkipsEveryDispatchOnceItHasEnded) {
  const auto left = device.buffer<uint32_t>(1), y = device.buffer<uint32_t>(6 * 100);
  auto list = device.commands();
  list.repeat_while(left, 50, [&] {
    for (uint32_t at = 0; at < 6; ++at) {
      list.dispatch(common("add"), threads(100), y.slice(at * 100, 100), at);
    }
    list.dispatch(common("add"), threads(1), left, 0xffffffffU);
  });
  Program program = list.finish();
  for (const uint32_t turns : {1U, 11U}) {
    left.write(iota(1, turns));
    program.submit();
  }
  program.set(4, "amount", 100U);
  left.write(iota(1, 2));
  program.submit();
  for (uint32_t at = 0; at < 6; ++at) {
    EXPECT_THAT(y.slice(at * 100, 100).read(), Each(at == 3 ? 12 * 3 + 2 * 100 : 14 * at)) << at;
  }
}

}  // namespace
}  // namespace plait::test

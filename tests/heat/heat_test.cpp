#include "heat.hpp"

#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <set>

namespace heat {
namespace {

Solution solve_plainly(const Problem& problem) {
  const std::size_t side = problem.cells + 2;
  Solution solution = {.plate = std::vector<float>(side * side, 20.0F)};
  std::fill_n(solution.plate.begin(), side, 100.0F);
  for (int step = 0; step < problem.rounds * problem.steps; ++step) {
    const std::vector<float> old = solution.plate;
    solution.residual = 0;
    for (std::size_t at = side; at < side * (side - 1); ++at) {
      if (at % side == 0 || at % side == side - 1) continue;
      solution.plate[at] = (old[at - side] + old[at + side] + old[at - 1] + old[at + 1]) / 4;
      solution.residual = std::max(solution.residual, std::abs(solution.plate[at] - old[at]));
    }
  }
  return solution;
}

TEST(Heat, MatchesAPlainLoopWithABarrierAStepHoweverManyTiles) {
  for (const plait::DeviceInfo& info : plait::devices()) {
    const auto device = plait::Device::open(info.id);
    for (const int tiles : {1, 3, 6}) {
      SCOPED_TRACE(info.id + ", " + std::to_string(tiles) + " tiles");
      const Problem problem = {.cells = 35, .tiles = tiles, .rounds = 12, .steps = 3};
      const Solution expected = solve_plainly(problem);
      const Solution solution = solve(device, problem);
      EXPECT_THAT(solution.plate, testing::Pointwise(testing::FloatNear(2e-4F), expected.plate));
      EXPECT_NEAR(solution.residual, expected.residual, 2e-4F);
      EXPECT_EQ(solution.schedule.commands, 1 + 3 * tiles * tiles);
      EXPECT_EQ(solution.schedule.barriers, 3);
    }
  }
}

// Ranks as threads, each with a device of its own. This needs no MPI, so it runs on any machine.
class Post {
 public:
  Rank rank(int index, int count) {
    Rank own = {index, count};
    own.exchange = [this, own](std::span<const float> edges, std::span<float> halos) {
      const std::size_t side = edges.size() / 2;
      if (own.has_above()) send(own.index, own.index - 1, edges.first(side));
      if (own.has_below()) send(own.index, own.index + 1, edges.last(side));
      if (own.has_above()) receive(own.index - 1, own.index, halos.first(side));
      if (own.has_below()) receive(own.index + 1, own.index, halos.last(side));
    };
    return own;
  }

 private:
  void send(int from, int to, std::span<const float> row) {
    const std::lock_guard lock(mutex_);
    rows_[{from, to}].emplace_back(row.begin(), row.end());
    arrived_.notify_all();
  }
  void receive(int from, int to, std::span<float> row) {
    std::unique_lock lock(mutex_);
    auto& queue = rows_[{from, to}];
    if (!arrived_.wait_for(lock, std::chrono::minutes(2), [&] { return !queue.empty(); })) {
      throw std::runtime_error("the neighbour sent nothing");
    }
    std::ranges::copy(queue.front(), row.begin());
    queue.pop_front();
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::array<int, 2>, std::deque<std::vector<float>>> rows_;
};

TEST(Heat, StripsOfAnyHeightGiveTheSameBitsAsTheWholePlate) {
  for (const plait::DeviceInfo& info : plait::devices()) {
    const std::array devices = {plait::Device::open(info.id), plait::Device::open(info.id),
                                plait::Device::open(info.id)};
    for (const auto& [cells, count] : {std::pair(11, 2), std::pair(11, 3), std::pair(4, 3)}) {
      SCOPED_TRACE(info.id + ", " + testing::PrintToString(std::pair(cells, count)));
      const Problem problem = {.cells = cells, .tiles = 3, .rounds = 5, .steps = 3};
      const Solution whole = solve(devices[0], problem);
      Post post;
      std::vector<std::future<Solution>> strips(count);
      for (int index = 0; index < count; ++index) {
        strips[index] =
            std::async(std::launch::async, solve, devices[index], problem, post.rank(index, count));
      }
      const int side = cells + 2;
      Solution joined;
      for (auto& future : strips) {
        const Solution strip = future.get();
        joined.plate.insert(joined.plate.end(), strip.plate.begin() + side,
                            strip.plate.end() - side);
        joined.residual = std::max(joined.residual, strip.residual);
        joined.checksum += strip.checksum;
      }
      EXPECT_EQ(joined.plate, std::vector(whole.plate.begin() + side, whole.plate.end() - side));
      EXPECT_EQ(joined.residual, whole.residual);
      EXPECT_EQ(joined.checksum, whole.checksum);
    }
  }
}

TEST(Heat, ExchangesRunInTurnAndBesideEveryInteriorTileOfTheirStep) {
  // The middle strip has 10 rows: two bands of 4 between its two edges, and 8 tiles in each band.
  const Problem problem = {.cells = 30, .tiles = 8, .rounds = 1, .steps = 4};
  const Solution solution = solve(plait::Device::open("cpu"), problem, {1, 3, [](auto, auto) {}});
  std::map<std::size_t, std::set<std::size_t>> before;
  for (const plait::Dependency& each : solution.schedule.dependencies()) {
    before[each.after].insert(each.before);
    before[each.after].insert(before[each.before].begin(), before[each.before].end());
  }
  ASSERT_EQ(solution.exchanges.size(), 4);
  for (std::size_t step = 0; step < 4; ++step) {
    const std::size_t exchange = solution.exchanges[step];
    const std::size_t first_tile = exchange + 3;  // Behind the copies of two halos.
    for (std::size_t tile = 0; tile < 32; ++tile) {
      const bool interior = tile >= 8 && tile < 24;
      EXPECT_NE(before[first_tile + tile].contains(exchange), interior) << step << ", " << tile;
      EXPECT_FALSE(before[exchange].contains(first_tile + tile));
    }
    // This is what lets MPI_THREAD_SERIALIZED do, and keeps messages in the order of their steps.
    EXPECT_TRUE(step == 0 || before[exchange].contains(solution.exchanges[step - 1]));
  }
}

TEST(Heat, AFailedExchangeEndsEvenAnEndlessRunAndNoLaterOneIsTried) {
  for (const plait::DeviceInfo& info : plait::devices()) {
    const auto device = plait::Device::open(info.id);
    const auto calls = std::make_shared<int>();
    const Rank rank = {0, 2, [calls](auto, auto) {
                         if (++*calls == 5) throw std::runtime_error("the link is down");
                       }};
    EXPECT_THAT([&] { solve(device, {.cells = 8, .rounds = 1 << 30, .steps = 3}, rank); },
                testing::ThrowsMessage<plait::Error>(testing::HasSubstr("the link is down")));
    EXPECT_EQ(*calls, 5) << info.id;
  }
}

}  // namespace
}  // namespace heat

#include "heat.hpp"

#include <gmock/gmock.h>

#include <cmath>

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
      EXPECT_EQ(solution.commands, 1 + 3 * tiles * tiles);
      EXPECT_EQ(solution.barriers, 3);
    }
  }
}

}  // namespace
}  // namespace heat

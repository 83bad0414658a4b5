// Each tile reads its neighbours' edges and writes only itself, and all accumulate into one
// residual. Plait sees that from the views, so a step is one level however many tiles it has.
#include "heat.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "embedded/heat.hpp"

namespace heat {

Solution solve(const plait::Device& device, const Problem& problem) {
  const plait::Kernel diffuse = device.compile(plait::embedded::heat()).kernel("diffuse");
  const std::size_t side = problem.cells + 2;
  auto now = device.buffer<float>(side * side, {.label = "even"}).reshape({side, side});
  auto next = device.buffer<float>(side * side, {.label = "odd"}).reshape({side, side});
  auto residual = device.buffer<std::uint32_t>(1, {.label = "residual"});
  auto list = device.commands();
  for (const auto& plate : {now, next}) {
    list.fill(plate, 20.0F);
    list.fill(plate.slice(0, 1), 100.0F);
  }
  list.submit().wait();

  Solution solution;
  const int size = (problem.cells + problem.tiles - 1) / problem.tiles;
  const auto start = std::chrono::steady_clock::now();
  for (int round = 0; round < problem.rounds; ++round) {
    list.fill(residual, 0);
    for (int step = 0; step < problem.steps; ++step, std::swap(now, next)) {
      for (int top = 0; top < problem.cells; top += size) {
        for (int left = 0; left < problem.cells; left += size) {
          const int height = std::min(size, problem.cells - top);
          const int width = std::min(size, problem.cells - left);
          list.dispatch(diffuse, plait::threads(width, height),
                        now.subview({top, left}, {height + 2, width + 2}),
                        next.subview({top + 1, left + 1}, {height, width}),
                        plait::accumulating(residual), step + 1 == problem.steps);
        }
      }
    }
    if (round == 0) {
      const plait::Schedule schedule = list.schedule();
      solution.commands = schedule.commands;
      solution.barriers = schedule.barriers;
    }
    list.submit();
  }
  solution.residual = residual.reinterpret<float>().read()[0];
  solution.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  solution.plate = now.read();
  return solution;
}

}  // namespace heat

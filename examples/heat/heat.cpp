// Each tile reads its neighbours' edges and writes only itself, and all accumulate into one
// residual. Plait sees that from the views, so a step is one level however many tiles it has.
//
// Among several ranks, a row next to another rank's is tiled by itself. Only those tiles read a
// halo, so all the others run beside the exchange.
#include "heat.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <string>
#include <utility>

#include "embedded/heat.hpp"

namespace heat {
namespace {

struct Tile {
  int top, left, height, width;
};

int first_row(const Problem& problem, int rank, int ranks) {
  return static_cast<int>(std::int64_t{problem.cells} * rank / ranks);
}

std::vector<Tile> tiles_of(const Problem& problem, const Rank& rank, int rows) {
  const int size = (problem.cells + problem.tiles - 1) / problem.tiles;
  const int inner_end = rank.has_below() ? rows - 1 : rows;
  std::vector<Tile> tiles;
  for (int top = 0, height = 0; top < rows; top += height) {
    const bool reads_halo = top == inner_end || (top == 0 && rank.has_above());
    height = reads_halo ? 1 : std::min(size, inner_end - top);
    for (int left = 0; left < problem.cells; left += size) {
      tiles.push_back({top, left, height, std::min(size, problem.cells - left)});
    }
  }
  return tiles;
}

// The rows pass through shared memory, so the step itself needs nothing of the busy device.
struct Mailbox {
  Mailbox(const plait::Device& device, std::size_t side)
      : edges(device.buffer<float>(2 * side, {plait::Memory::shared, true, "edges"})),
        halos(device.buffer<float>(2 * side, {plait::Memory::shared, true, "halos"})) {}

  // Returns the index of the host step.
  std::size_t record(plait::Commands& list, const plait::Buffer<float>& strip,
                     const Rank& rank) const {
    const std::size_t rows = strip.shape()[0] - 2;
    const auto half = [](const plait::Buffer<float>& both, int which) {
      return both.reshape({2, both.size() / 2}).slice(which, 1);
    };
    if (rank.has_above()) list.copy(strip.slice(1, 1), half(edges, 0));
    if (rank.has_below()) list.copy(strip.slice(rows, 1), half(edges, 1));
    const std::size_t index = list.size();
    list.host({{edges, plait::Access::read}, {halos, plait::Access::write}},
              [exchange = rank.exchange](std::span<const plait::Use> uses) {
                const auto sent = uses[0].buffer.as<float>().map();
                const auto received = uses[1].buffer.as<float>().map_mut();
                exchange(sent.span(), received.span());
              });
    if (rank.has_above()) list.copy(half(halos, 0), strip.slice(0, 1));
    if (rank.has_below()) list.copy(half(halos, 1), strip.slice(rows + 1, 1));
    return index;
  }

  plait::Buffer<float> edges, halos;
};

std::uint64_t checksum_of(const std::vector<float>& strip, std::size_t side, std::size_t first) {
  std::uint64_t sum = 0;
  for (std::size_t at = side; at < strip.size() - side; ++at) {
    sum += std::bit_cast<std::uint32_t>(strip[at]) * (2 * (first * side + at) + 1);
  }
  return sum;
}

}  // namespace

void check_split(const Problem& problem, int ranks) {
  if (ranks <= problem.cells) return;
  throw plait::Error(plait::Errc::invalid_argument, std::to_string(ranks) + " ranks cannot share " +
                                                        std::to_string(problem.cells) +
                                                        " rows; use fewer ranks or more cells");
}

Solution solve(const plait::Device& device, const Problem& problem, const Rank& rank) {
  check_split(problem, rank.count);
  const plait::Kernel diffuse = device.compile(plait::embedded::heat()).kernel("diffuse");
  const int first = first_row(problem, rank.index, rank.count);
  const int rows = first_row(problem, rank.index + 1, rank.count) - first;
  const std::size_t side = problem.cells + 2;
  auto now = device.buffer<float>((rows + 2) * side, {.label = "even"}).reshape({rows + 2, side});
  auto next = device.buffer<float>((rows + 2) * side, {.label = "odd"}).reshape({rows + 2, side});
  auto residual = device.buffer<std::uint32_t>(1, {.label = "residual"});
  const Mailbox mailbox(device, side);
  auto list = device.commands();
  for (const auto& plate : {now, next}) {
    list.fill(plate, 20.0F);
    if (!rank.has_above()) list.fill(plate.slice(0, 1), 100.0F);
  }
  plait::Submission previous = list.submit();
  previous.wait();

  Solution solution;
  const std::vector<Tile> tiles = tiles_of(problem, rank, rows);
  const auto start = std::chrono::steady_clock::now();
  for (int round = 0; round < problem.rounds; ++round) {
    list.fill(residual, 0);
    for (int step = 0; step < problem.steps; ++step, std::swap(now, next)) {
      if (rank.count > 1) {
        const std::size_t exchange = mailbox.record(list, now, rank);
        if (round == 0) solution.exchanges.push_back(exchange);
      }
      for (const auto& [top, left, height, width] : tiles) {
        list.dispatch(diffuse, plait::threads(width, height),
                      now.subview({top, left}, {height + 2, width + 2}),
                      next.subview({top + 1, left + 1}, {height, width}),
                      plait::accumulating(residual), step + 1 == problem.steps);
      }
    }
    if (round == 0) solution.schedule = list.schedule();
    // Keeps one round ahead of the device, and learns of a failure while the others wait for it.
    std::exchange(previous, list.submit()).wait();
  }
  previous.wait();
  solution.residual = residual.reinterpret<float>().read()[0];
  solution.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  solution.plate = now.read();
  solution.checksum = checksum_of(solution.plate, side, first);
  return solution;
}

}  // namespace heat

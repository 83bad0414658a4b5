// Heat diffusion on a square plate at 20 degrees, whose top edge is held at 100 and the others
// at 20.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include <plait/plait.hpp>

namespace heat {

struct Problem {
  int cells = 512;  ///< Along each side, without the edges.
  int tiles = 4;    ///< Along each side.
  int rounds = 50;
  int steps = 20;  ///< In each round, which is one list.

  friend bool operator==(const Problem&, const Problem&) = default;
};

/// One of several solvers, each of which has a strip of rows. Rank 0 has the top.
struct Rank {
  int index = 0, count = 1;
  /// Sends the first half of `edges` up and the second down, and receives `halos` likewise, where
  /// there is a neighbour. Plait's threads call it once a step, in order and never two at once.
  std::function<void(std::span<const float> edges, std::span<float> halos)> exchange = {};

  bool has_above() const { return index > 0; }
  bool has_below() const { return index + 1 < count; }
};

struct Solution {
  std::vector<float> plate;    ///< The strip, with a border of one cell, row by row.
  float residual = 0;          ///< The largest change in the last step.
  std::uint64_t checksum = 0;  ///< Of the cells' bits and places. Those of strips add up.
  double seconds = 0;
  plait::Schedule schedule;            ///< Of one round.
  std::vector<std::size_t> exchanges;  ///< The indices of that round's host steps.
};

/// Throws invalid_argument unless every rank gets a row.
void check_split(const Problem& problem, int ranks);

/// If this throws, an exchange may still be running.
Solution solve(const plait::Device& device, const Problem& problem, const Rank& rank = {});

}  // namespace heat

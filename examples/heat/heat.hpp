// Heat diffusion on a square plate at 20 degrees, whose top edge is held at 100 and the others
// at 20.
#pragma once

#include <cstddef>
#include <vector>

#include <plait/plait.hpp>

namespace heat {

struct Problem {
  int cells = 512;  ///< Along each side, without the edges.
  int tiles = 4;    ///< Along each side.
  int rounds = 50;
  int steps = 20;  ///< In each round, which is one list.
};

struct Solution {
  std::vector<float> plate;                ///< With its edges, row by row.
  float residual = 0;                      ///< The largest change in the last step.
  std::size_t commands = 0, barriers = 0;  ///< Of one round.
  double seconds = 0;
};

Solution solve(const plait::Device& device, const Problem& problem);

}  // namespace heat

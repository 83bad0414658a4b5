// Decides which commands of a list are launched together.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/fuse/sketch.hpp"

namespace plait::detail {

struct Candidate {
  std::vector<std::uint32_t> commands;  ///< In the order of their recording.
  std::string reason = {};              ///< Why it does not join what it depends on.
  bool fusible = true;                  ///< Otherwise it is one command, and `reason` says why not.
};

/// Every command of the section is in one candidate. Running those in their order is right, and so
/// is running the commands of each in theirs.
std::vector<Candidate> find_candidates(const Sketch& sketch, std::span<const Piece> pieces,
                                       std::span<const schedule::Item> section);

}  // namespace plait::detail

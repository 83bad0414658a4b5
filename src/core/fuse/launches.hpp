// The launches that a list's commands become, with their code.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/fuse/fused_dispatch.hpp"
#include "core/fuse/pieces.hpp"

namespace plait::detail {

struct PlannedLaunch {
  std::vector<std::uint32_t> commands;  ///< In the order of their recording.
  std::string reason = {};              ///< Why it does not hold more.
  /// It has no artifact if each command is launched as it was recorded.
  FusedDispatch dispatch = {};
};

/// By the sketch's sections, each in an order in which they may run. It runs the compilers.
using PlannedLaunches = std::vector<std::vector<PlannedLaunch>>;
PlannedLaunches plan_launches(const Sketch& sketch, const Checkpoint& checkpoint);

}  // namespace plait::detail

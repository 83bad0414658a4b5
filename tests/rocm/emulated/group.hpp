#pragma once

#include "backends/rocm/api.hpp"
#include "rocm/emulated/thread.h"

namespace plait::test {

inline constexpr int kEmulatedKilohertz = 100'000;

/// Runs a grid, one group after another. Returns false if some threads of a group wait for others
/// that never come, as they would after a wrong mask of lanes. Only one call may run at a time.
bool run_grid(const EmulatedKernel& kernel, const GroupCounts& groups, const GroupCounts& size,
              unsigned wave, void** parameters);

}  // namespace plait::test

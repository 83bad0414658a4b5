// Only an innermost loop vectorises, and that should be the one over the lanes. So a loop of the
// kernel's own is unrolled, or is spread: the group runs it, with loops over the lanes inside.
#pragma once

#include "compiler/cpu/program.hpp"

namespace plait::compiler::host {

/// Leaves Unroll::always on just the loops to unroll, and gives a label to each loop to spread.
/// Uniformity must be settled.
void choose_loops(Program& program);

}  // namespace plait::compiler::host

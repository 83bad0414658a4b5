// Which values the lanes of a group agree on, and which blocks they leave together.
#pragma once

#include "compiler/cpu/program.hpp"

namespace plait::compiler::host {

/// Whether lanes may get different values from the node, or take different arms of it.
bool differs(const Program& program, const Node& node);

/// Adds to Residence::varying and Program::ragged until nothing more follows from them. A variable
/// is varying if it gets a value that is, or is written by only some of the lanes that can see it.
void settle_uniformity(Program& program);

}  // namespace plait::compiler::host

// Subgroup operations. WGSL has reductions, votes, shuffles, and prefix sums and products. The rest
// is built from those.
#pragma once

#include "compiler/wgsl/entry.hpp"

namespace plait::compiler::wgsl_text {

/// Prints a subgroup operation, or a system value that is a mask of lanes. Returns false for
/// others.
bool print_subgroup_operation(Code& code, Entry& entry, Id id);

}  // namespace plait::compiler::wgsl_text

// A form's functions and control flow as WGSL. The other files of this folder print its
// instructions, each those of one kind.
#pragma once

#include "compiler/wgsl/code.hpp"

namespace plait::compiler::wgsl_text {

/// Takes a form after widen_narrow_integers, limit_exits_to_one_level and, for a compute kernel,
/// guard_grid with this `flat`.
std::string print(const Form& form, bool flat);

}  // namespace plait::compiler::wgsl_text

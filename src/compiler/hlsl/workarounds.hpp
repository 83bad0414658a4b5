// Passes for the faults of what runs the code.
#pragma once

#include "shader/form.hpp"

namespace plait::compiler::hlsl {

/// Lavapipe takes x / 0 and 0 / x for other numbers, if it sees the zero.
void hide_zeros_in_quotients(shader::Form& form);

/// vkd3d 2.1 runs the phis of a DXIL block one after another, so it loses a value that a loop moves
/// from one variable to another. Such a value is therefore made anew.
void renew_copies_in_loops(shader::Form& form);

}  // namespace plait::compiler::hlsl

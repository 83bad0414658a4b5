// A pass for a fault of what runs the code.
#pragma once

#include "shader/form.hpp"

namespace plait::compiler::hlsl {

/// Lavapipe takes x / 0 and 0 / x for other numbers, if it sees the zero.
void hide_zeros_in_quotients(shader::Form& form);

}  // namespace plait::compiler::hlsl

// The steps that `simplify` repeats. Each says whether it found anything.
#pragma once

#include "shader/form.hpp"

namespace plait::shader {

/// Folds instructions and branches, and reuses values that were computed or stored before.
bool forward_values(Form& form, Function& function);

/// Replaces local arrays that need no memory of their own: those with constant indices alone, and
/// copies of constants or of arguments.
bool replace_local_arrays(Form& form, Function& function);

bool remove_dead_code(Form& form, Function& function);

}  // namespace plait::shader

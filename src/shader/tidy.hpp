#pragma once

#include "shader/form.hpp"

namespace plait::shader {

/// Puts a function's control flow into its plainest shape, with as few blocks and exits as it can.
/// Lanes that ran together before still do, and every value stays visible where it is used.
void tidy_control_flow(Form& form, Function& function);

}  // namespace plait::shader

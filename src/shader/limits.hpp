#pragma once

#include <string_view>

#include <plait/hal/kernel.hpp>

namespace plait::shader {

/// Throws unsupported if one argument block cannot hold the parameters. `subject` has them.
void check_argument_limits(const hal::Signature& signature, std::string_view subject);

/// The same for one entry point, and for its group. Throws invalid_argument for an empty group.
void check_limits(const hal::Signature& signature);

}  // namespace plait::shader

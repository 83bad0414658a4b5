#pragma once

#include <string>

#include "compiler/cuda_like/dialect.hpp"

namespace plait::compiler {

/// What has to come before the kernel's code.
std::string prelude_for(const shader::Form& form, const Dialect& dialect);

/// The source of a kernel that has its grid guard and its lane masks. If `layers` is more than 1,
/// it has a layered twin for that many dispatches; see base/cuda_target.hpp.
std::string kernel_source(shader::Form& form, const Dialect& dialect, const std::string& symbol,
                          std::uint32_t layers = 1);

}  // namespace plait::compiler

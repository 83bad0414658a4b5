#pragma once

#include <string>

#include "shader/form.hpp"

namespace plait::compiler {

/// What has to come before the kernel's code.
std::string cuda_prelude(const shader::Form& form);

/// The CUDA C++ of a kernel that has its grid guard and its lane masks. If `layers` is more than 1,
/// it has a layered twin for that many dispatches; see base/cuda_target.hpp.
std::string cuda_kernel(shader::Form& form, const std::string& symbol, std::uint32_t layers = 1);

}  // namespace plait::compiler

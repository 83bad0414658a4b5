#pragma once

#include <string>

#include "shader/form.hpp"

namespace plait::compiler {

/// What has to come before the kernel's code.
std::string cuda_prelude(const shader::Form& form);

/// The CUDA C++ of a kernel that has its grid guard and its lane masks.
std::string cuda_kernel(shader::Form& form, const std::string& symbol);

}  // namespace plait::compiler

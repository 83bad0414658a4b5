#pragma once

#include <string>

#include "shader/form.hpp"

namespace plait::compiler {

/// The whole CUDA C++ source of a kernel that has its grid guard and its lane masks.
std::string cuda_source(shader::Form& form, const std::string& symbol);

}  // namespace plait::compiler

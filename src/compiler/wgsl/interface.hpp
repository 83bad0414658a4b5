// The locations of a vertex or fragment stage's inputs and outputs. relocate_wgsl is here too.
#pragma once

#include <string>
#include <string_view>

#include "compiler/kernel_info.hpp"

namespace plait::compiler {

/// Slang numbers them as it likes, and drops most kinds of interpolation. This sets both.
std::string place_varyings(std::string_view source, const KernelInfo& kernel);

}  // namespace plait::compiler

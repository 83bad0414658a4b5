#pragma once

#include <string>

#include "compiler/protocol.hpp"

namespace plait::compiler {

/// The encoded answer. Throws what the user should see.
std::string carry_out(const Order& order);

CudaCode compile_with_nvrtc(const Order& order);

}  // namespace plait::compiler

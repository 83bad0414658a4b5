#pragma once

#include <string>

#include "compiler/cuda/layout.hpp"

namespace plait::compiler {

/// Slang's CUDA prelude with the chosen vector types, and mended where its functions give other
/// results than they do on the other targets.
std::string adapt_prelude(std::string prelude, Vectors vectors);

}  // namespace plait::compiler

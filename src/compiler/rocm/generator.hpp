#pragma once

#include "compiler/target.hpp"

namespace plait::compiler {

/// A generated kernel has the parameters and the twins that it has on CUDA. Its source is the same
/// for every chip, for waves of 32 and of 64, and for both of HIP's platforms.
Generator hip_generator();

}  // namespace plait::compiler

#pragma once

#include "compiler/target.hpp"

namespace plait::compiler {

/// A generated kernel takes the argument block and the address of the profiler's stamp, or null.
/// Compiled for sm_90 or compute_90 and later, it first waits for the kernel before it, so it may
/// follow a programmatic edge.
Generator cuda_generator();

}  // namespace plait::compiler

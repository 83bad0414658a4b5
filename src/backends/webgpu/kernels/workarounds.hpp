// Valid WGSL that wgpu 29 gets wrong, rewritten as WGSL that it gets right. Generated code has
// neither construct.
#pragma once

#include <string>
#include <string_view>

namespace plait::webgpu {

/// wgpu zeroes a variable without an initial value once for each call, and not in each turn of a
/// loop. This gives those in loops one.
std::string zero_loop_variables(std::string_view source);

/// wgpu panics if an argument points to a part of a variable. Such a call goes through a new
/// function, which takes the whole variable and the indices, and passes a copy of the part. WGSL
/// forbids aliasing, so the callee cannot tell. A call stays as it is if the variable's type is
/// neither written out nor plain from its initial value.
std::string pass_whole_variables(std::string_view source);

}  // namespace plait::webgpu

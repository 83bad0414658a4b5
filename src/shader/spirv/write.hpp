// Prints a lowered form as a SPIR-V 1.5 shader for Vulkan.
//
// Its push constants are the argument block, with one member for each parameter, so that linking
// can move them. Buffers are device addresses. A texture or a sampler is an index into the arrays
// of set 0, and an acceleration structure is its address. The shader does not heed the grid's
// header: the Vulkan back end adds that when it loads the code.
#pragma once

#include "shader/form.hpp"

namespace plait::shader {

inline constexpr const char* kSpirvEntryName = "main";

/// Needs define_functions and limit_exits_to_one_level to have run. Throws unsupported for what
/// Vulkan cannot express.
Words write_spirv(const Form& form);

}  // namespace plait::shader

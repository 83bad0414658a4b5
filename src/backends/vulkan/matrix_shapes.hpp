// A driver multiplies only the cooperative matrices that it lists, and does not check.
#pragma once

#include <plait/hal/kernel.hpp>

#include "backends/vulkan/adapter.hpp"
#include "backends/vulkan/spirv/names.hpp"

namespace plait::vulkan {

/// Throws unsupported, with what the device has, if the module multiplies any others.
void require_matrix_shapes(const Adapter& adapter, const hal::Artifact& artifact,
                           const spirv::Module& module);

}  // namespace plait::vulkan

#pragma once

#include <string_view>

#include "backends/vulkan/spirv/names.hpp"

namespace plait::vulkan::spirv {

/// Throws unsupported for code that is nested too deeply for lavapipe.
void require_shallow(const Module& module, std::string_view kernel);

}  // namespace plait::vulkan::spirv

#pragma once

#include <string_view>

#include "backends/webgpu/driver/context.hpp"

namespace plait::webgpu {

/// Throws unsupported for valid WGSL that passes those of shader/driver_limits.hpp.
void require_within_driver_limits(const Context& context, std::string_view source,
                                  std::string_view kernel);

}  // namespace plait::webgpu

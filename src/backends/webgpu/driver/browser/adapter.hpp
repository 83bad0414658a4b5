#pragma once

#include "backends/webgpu/driver/api.hpp"

namespace plait::webgpu::browser {

/// Sets the functions of an adapter. They describe the page's device, and open it.
void bind_adapter(Api& api);

}  // namespace plait::webgpu::browser

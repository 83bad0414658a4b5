#pragma once

#include <memory>

#include <plait/hal/device.hpp>

namespace plait::webgpu {

/// wgpu-native is loaded only once the provider is asked for its devices.
std::shared_ptr<hal::Provider> make_provider();

}  // namespace plait::webgpu

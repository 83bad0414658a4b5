#pragma once

#include <cstdint>
#include <vector>

#include <plait/hal/device.hpp>

#include "backends/webgpu/driver/api.hpp"

namespace plait::webgpu {

/// Every device takes a binding that starts at a multiple of this.
inline constexpr std::uint64_t kBindingAlignment = 256;

/// What an adapter offers. A device is opened with all of it.
struct Adapter {
  Adapter(WGPUInstance owner, WGPUAdapter adapter);

  WGPUInstance instance;  ///< It lasts until the process ends.
  Handle<WGPUAdapter> handle;
  WGPUAdapterType type;
  WGPULimits limits = {};
  std::uint64_t max_binding;  ///< In bytes: a multiple of kBindingAlignment, at most 2 GiB.
  std::vector<WGPUFeatureName> features;
  hal::Traits traits;
};

/// Best first. Throws backend_unavailable rather than return none.
std::vector<Adapter> find_adapters();
/// The same, kept until the process ends.
const std::vector<Adapter>& adapters();

}  // namespace plait::webgpu

#pragma once

#include <memory>

#include <plait/hal/device.hpp>

#include "backends/cuda_like/launch.hpp"

namespace plait::cuda_like {

/// `traits` has the device's description, target and features, and `transfer` is that built-in
/// kernel. Without `loops`, the core runs loops.
std::unique_ptr<hal::Device> open_device(std::shared_ptr<Context> context, hal::Traits traits,
                                         const hal::Artifact& transfer,
                                         std::shared_ptr<LoopLauncher> loops,
                                         const DeviceOptions& options);

}  // namespace plait::cuda_like

// Turns profiling on for a device. The queue knows the profiler only as a WorkObserver.
#pragma once

#include <plait/device_info.hpp>

namespace plait::detail {
class DeviceState;

}  // namespace plait::detail

namespace plait::profiling {

/// Sets `profile` if PLAIT_PROFILE or PLAIT_TRACE asks for it. Throws invalid_argument.
DeviceOptions with_environment(DeviceOptions options);
/// For a device that has just been opened, and has run nothing.
void attach(detail::DeviceState& device, const DeviceOptions& options);

}  // namespace plait::profiling

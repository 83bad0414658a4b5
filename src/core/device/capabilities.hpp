// A back end says what it detected. What is compiled and enabled is settled here.
#pragma once

#include <plait/device_info.hpp>

namespace plait::detail {

/// Completes `info.capabilities`, given `info.backend` and what is detected. A registered provider
/// says itself what it has compiled.
void settle_capabilities(DeviceInfo& info, Capabilities mask);

/// `options`, with PLAIT_CAPABILITIES applied, and without what the system refuses the CPU.
DeviceOptions narrowed(DeviceOptions options, std::string_view backend);

}  // namespace plait::detail

// A driver compiles inside the calling process, and wgpu ends that process when its own compiler
// fails. So foreign code is first loaded in a child, plait-trial.
#pragma once

#include <plait/device_info.hpp>
#include <plait/kernel.hpp>

#include "compiler/serial.hpp"

namespace plait::compiler {

inline constexpr const char* kTrialVariable = "PLAIT_TRIAL";

/// Throws compile_failed if loading `desc` on such a device ends a process, or takes too long.
/// That it does neither is cached. Returns why it could not be tried, or nothing.
std::string try_kernel(const DeviceInfo& device, const KernelDesc& desc);

/// As much of it as decides what a driver gets.
template <class Archive>
void fields(Archive& archive, KernelDesc& desc) {
  auto count = static_cast<std::uint32_t>(desc.parameters.size());
  archive(desc.entry, desc.group_size, desc.shared_bytes, desc.guards_edge, desc.ptx, desc.spirv,
          desc.wgsl, desc.bounds, count);
  desc.parameters.resize(count);
  for (Parameter& parameter : desc.parameters) {
    bool is_buffer = parameter.access.has_value();
    Access access = parameter.access.value_or(Access::read);
    archive(parameter.name, is_buffer, access, parameter.dtype, parameter.size);
    if (is_buffer && !parameter.access) parameter.access = access;
  }
}

}  // namespace plait::compiler

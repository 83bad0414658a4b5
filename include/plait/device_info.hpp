#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <plait/api.hpp>
#include <plait/capabilities.hpp>
#include <plait/error.hpp>

namespace plait {

struct DeviceInfo {
  std::string id;       ///< "cuda:0"; what Device::open takes.
  std::string backend;  ///< Such as "cpu", "cuda" or "vulkan", or a registered provider's name.
  std::string adapter;
  std::size_t memory = 0;  ///< Zero if the back end cannot tell.
  std::size_t max_buffer_bytes = 0;
  std::size_t max_binding_bytes = 0;  ///< The most that one argument of a dispatch may span.
  std::size_t max_group_threads = 0;
  std::size_t subgroup_size = 0;
  bool software = false;  ///< A GPU that is emulated on the CPU.
  /// A provider sets `detected` and `compiled`. Of an open device, `enabled` heeds its mask.
  CapabilitySets capabilities = {};
};

struct DeviceOptions {
  /// Finds the mistakes of kernels, at some cost in speed; see docs/debugging.md. PLAIT_CHECK=1
  /// turns it on for every device.
  bool checked = false;
  /// Times every command on the device's own clock. PLAIT_PROFILE=1 turns it on for every device.
  bool profile = false;
  /// The device uses no capability outside this mask, nor outside PLAIT_CAPABILITIES.
  Capabilities capabilities = Capabilities::any();
  /// Joins the commands of lists that come back; see docs/fusion.md. PLAIT_FUSE=0 turns it off for
  /// every device, and so do checked mode and a forced order.
  bool fuse = true;
};

/// Every device that can be opened, best first. The CPU is always there.
PLAIT_API std::vector<DeviceInfo> devices();

struct BackendInfo {
  std::string name;
  bool available = false;
  Errc code = Errc::backend_unavailable;  ///< What opening it throws, if it is not available.
  std::string reason = {};                ///< Why it is not available.
};

/// Every back end that Plait knows of, and why each absent one is absent.
PLAIT_API std::vector<BackendInfo> backends();

}  // namespace plait

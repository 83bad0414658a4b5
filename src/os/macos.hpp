// How macOS names libraries and describes its processor. The decoders are pure, so that they are
// tested on any machine.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <plait/capabilities.hpp>

namespace plait::macos {

/// Where to look for what Linux calls `name`, in order: "libvulkan.so.1" is "libvulkan.1.dylib".
std::vector<std::string> library_names(std::string_view name);

/// From the flags of sysctl.
Capabilities capabilities(bool (*is_set)(const std::string& flag));

#if defined(__APPLE__)
bool sysctl_flag(const std::string& name);  ///< False if there is none.
std::string sysctl_text(const char* name);  ///< Empty if there is none.
#endif

}  // namespace plait::macos

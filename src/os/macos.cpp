#include "os/macos.hpp"

#include <array>
#include <utility>

#if defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace plait::macos {

std::vector<std::string> library_names(std::string_view name) {
  const std::size_t file = name.rfind('/') + 1;
  std::string native(name);
  if (name.ends_with(".so") || name.find(".so.", file) != std::string_view::npos) {
    native.erase(name.ends_with(".so") ? name.size() - 3 : name.find(".so.", file), 3);
    native += ".dylib";
  }
  if (file != 0) return {native};
  // The loader looks in neither the Vulkan SDK's folder nor Homebrew's.
  return {native, "/usr/local/lib/" + native, "/opt/homebrew/lib/" + native};
}

// No Apple processor has SVE outside of SME's streaming mode.
Capabilities capabilities(bool (*is_set)(const std::string& flag)) {
  using enum Capability;
  constexpr auto kFlags =
      std::to_array<std::pair<const char*, Capability>>({{"FEAT_FP16", neon_fp16},
                                                         {"FEAT_BF16", neon_bf16},
                                                         {"FEAT_FHM", neon_fhm},
                                                         {"FEAT_DotProd", neon_dot},
                                                         {"FEAT_SME", sme},
                                                         {"FEAT_SME_F64F64", sme_f64},
                                                         {"SME_BI32I32", sme_bi32}});
  Capabilities set = {serial, neon};
  for (const auto& [flag, capability] : kFlags) {
    if (is_set(std::string("hw.optional.arm.") + flag)) set |= capability;
  }
  return set;
}

#if defined(__APPLE__)

bool sysctl_flag(const std::string& name) {
  int value = 0;
  std::size_t size = sizeof value;
  return sysctlbyname(name.c_str(), &value, &size, nullptr, 0) == 0 && value != 0;
}

std::string sysctl_text(const char* name) {
  std::array<char, 256> value = {};
  std::size_t size = value.size() - 1;
  return sysctlbyname(name, value.data(), &size, nullptr, 0) == 0 ? value.data() : "";
}

#endif

}  // namespace plait::macos

#include "backends/webgpu/driver/api.hpp"

#include "base/error.hpp"
#include "os/environment.hpp"
#include "os/library.hpp"
#include "os/location.hpp"

namespace plait::webgpu {
namespace {

// Each major version of wgpu-native lays its structs out differently.
constexpr std::uint32_t kMajorVersion = 29;

// wgpu-native opens the Vulkan loader by its bare name. Loading one first lets it find Plait's
// copy.
void preload_vulkan() {
  try {
    SharedLibrary("the Vulkan loader", {"libvulkan.so.1", support_file("libvulkan.so.1")});
  } catch (const Error&) {
    return;  // Metal needs none. Elsewhere the lack of an adapter is reported.
  }
}

Api load() {
  const std::string chosen = environment_variable("PLAIT_WGPU_LIBRARY");
  std::vector<std::string> names = {support_file("libwgpu_native.so"), "libwgpu_native.so"};
  if (!chosen.empty()) names = {chosen};
  const SharedLibrary library("wgpu-native", names);

  decltype(&wgpuGetVersion) version = nullptr;
  library.bind(version, "wgpuGetVersion");
  // A build from source reports zero.
  if (const std::uint32_t major = version() >> 24; major != 0 && major != kMajorVersion) {
    fail(Errc::backend_unavailable, "wgpu-native is version {}, but Plait needs version {}", major,
         kMajorVersion);
  }

  Api loaded;
#define PLAIT_BIND(Name) library.bind(loaded.Name, "wgpu" #Name);
#define PLAIT_BIND_RELEASE(Object) PLAIT_BIND(Object##Release)
  PLAIT_WEBGPU_FUNCTIONS(PLAIT_BIND)
  PLAIT_WEBGPU_OBJECTS(PLAIT_BIND_RELEASE)
#undef PLAIT_BIND_RELEASE
#undef PLAIT_BIND
  preload_vulkan();
  return loaded;
}

}  // namespace

const Api& api() {
  static const Api loaded = load();
  return loaded;
}

}  // namespace plait::webgpu

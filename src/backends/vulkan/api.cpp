#include "backends/vulkan/api.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "os/library.hpp"
#include "os/location.hpp"

namespace plait::vulkan {
namespace {

const std::vector<const char*>& instance_extensions() {
  // Never destroyed, since a surface may be made while static objects are being destroyed.
  static const auto* const chosen = [] {
    const auto offered =
        enumerate<VkExtensionProperties>(vkEnumerateInstanceExtensionProperties, nullptr);
    auto* names = new std::vector<const char*>{VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME,
                                               VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                               VK_KHR_SURFACE_EXTENSION_NAME,
                                               VK_EXT_HEADLESS_SURFACE_EXTENSION_NAME,
                                               "VK_KHR_xlib_surface",
                                               "VK_KHR_xcb_surface",
                                               "VK_KHR_wayland_surface",
                                               "VK_KHR_win32_surface",
                                               "VK_EXT_metal_surface"};
    std::erase_if(*names, [&](const char* name) { return !has_extension(offered, name); });
    return names;
  }();
  return *chosen;
}

VkInstance create_instance() {
  constexpr const char* kLoader = "libvulkan.so.1";
  PFN_vkGetInstanceProcAddr look_up = nullptr;
  // MoltenVK also works without a loader.
  SharedLibrary("the Vulkan loader", {kLoader, support_file(kLoader), "libMoltenVK.dylib"})
      .bind(look_up, "vkGetInstanceProcAddr");
  volkInitializeCustom(look_up);
  if (volkGetInstanceVersion() < VK_API_VERSION_1_2) {
    fail(Errc::backend_unavailable, "the Vulkan loader is older than Vulkan 1.2");
  }

  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "Plait",
                                         .apiVersion = VK_API_VERSION_1_3};
  const std::vector<const char*>& extensions = instance_extensions();
  VkInstanceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
      .pApplicationInfo = &application,
      .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
      .ppEnabledExtensionNames = extensions.data()};
  // Without this the loader hides drivers such as MoltenVK.
  if (instance_enables(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  VkInstance created = VK_NULL_HANDLE;
  if (const VkResult result = vkCreateInstance(&info, nullptr, &created); result != VK_SUCCESS) {
    fail(Errc::backend_unavailable, "Vulkan could not start: {}", describe(result));
  }
  volkLoadInstanceOnly(created);
  return created;
}

}  // namespace

VkInstance instance() {
  static VkInstance handle = create_instance();
  return handle;
}

bool instance_enables(std::string_view extension) {
  const std::vector<const char*>& names = instance_extensions();
  return std::find(names.begin(), names.end(), extension) != names.end();
}

std::string_view describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "the device is out of memory";
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost, usually to a kernel that faulted or ran too long";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return "no driver is installed";
    case VK_ERROR_INITIALIZATION_FAILED:
      return "the driver failed to initialise";
    case VK_ERROR_LAYER_NOT_PRESENT:
      return "a layer that the environment asks for is not installed";
    case VK_ERROR_SURFACE_LOST_KHR:
      return "the window is gone";
    case VK_ERROR_NATIVE_WINDOW_IN_USE_KHR:
      return "the window already has a surface";
    case VK_ERROR_TOO_MANY_OBJECTS:
      return "the driver has too many objects";
    default:
      return "the driver reported an error";
  }
}

void fail_call(VkResult result, const char* call) {
  Errc code = Errc::execution_failed;
  if (result == VK_ERROR_DEVICE_LOST) code = Errc::device_lost;
  if (result == VK_ERROR_SURFACE_LOST_KHR) code = Errc::surface_lost;
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY) {
    code = Errc::out_of_memory;
  }
  fail(code, "{} failed: {} (VkResult {})", call, describe(result), static_cast<int>(result));
}

bool has_extension(const std::vector<VkExtensionProperties>& offered, std::string_view name) {
  return std::any_of(offered.begin(), offered.end(), [&](const VkExtensionProperties& extension) {
    return name == extension.extensionName;
  });
}

}  // namespace plait::vulkan

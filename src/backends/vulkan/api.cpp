#include "backends/vulkan/api.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/library.hpp"
#include "base/location.hpp"

namespace plait::vulkan {
namespace {

VkInstance create_instance() {
  constexpr const char* kLoader = "libvulkan.so.1";
  PFN_vkGetInstanceProcAddr look_up = nullptr;
  SharedLibrary("the Vulkan loader", {kLoader, support_file(kLoader)})
      .bind(look_up, "vkGetInstanceProcAddr");
  volkInitializeCustom(look_up);
  if (volkGetInstanceVersion() < VK_API_VERSION_1_2) {
    fail(Errc::backend_unavailable, "the Vulkan loader is older than Vulkan 1.2");
  }

  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "Plait",
                                         .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};
  // Without this the loader hides drivers such as MoltenVK.
  const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (has_extension(
          enumerate<VkExtensionProperties>(vkEnumerateInstanceExtensionProperties, nullptr),
          portability)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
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
    case VK_ERROR_TOO_MANY_OBJECTS:
      return "the driver has too many objects";
    default:
      return "the driver reported an error";
  }
}

void fail_call(VkResult result, const char* call) {
  Errc code = Errc::execution_failed;
  if (result == VK_ERROR_DEVICE_LOST) code = Errc::device_lost;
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

// Takes the place of SwiftShader in a copy of Chromium, so that WebGPU runs on lavapipe. Chromium
// accepts no software GPU but SwiftShader, so lavapipe gets SwiftShader's identity. The rest of the
// browser still draws with the real one. PLAIT_LAVAPIPE and PLAIT_SWIFTSHADER name the two drivers.
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string_view>
#include <vector>

namespace {

constexpr std::uint32_t kLoaderInterface = 5;

PFN_vkGetInstanceProcAddr open_driver(const char* variable) {
  void* library = dlopen(std::getenv(variable), RTLD_NOW);  // NOLINT(concurrency-mt-unsafe)
  if (library == nullptr) std::abort();
  std::uint32_t version = kLoaderInterface;
  reinterpret_cast<VkResult (*)(std::uint32_t*)>(
      dlsym(library, "vk_icdNegotiateLoaderICDInterfaceVersion"))(&version);
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(library, "vk_icdGetInstanceProcAddr"));
}

const PFN_vkGetInstanceProcAddr kLavapipe = open_driver("PLAIT_LAVAPIPE");
const PFN_vkGetInstanceProcAddr kSwiftShader = open_driver("PLAIT_SWIFTSHADER");

std::mutex mutex;
std::set<VkInstance> on_lavapipe;
PFN_vkGetPhysicalDeviceProperties2 true_properties = nullptr;

void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* out) {
  true_properties(device, out);
  out->properties.vendorID = 0x1AE0;
  out->properties.deviceID = 0xC0DE;
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* out) {
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  get_properties2(device, &all);
  *out = all.properties;
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                         VkInstance* instance) {
  const char* engine =
      info->pApplicationInfo != nullptr ? info->pApplicationInfo->pEngineName : nullptr;
  const bool is_webgpu = engine != nullptr && std::string_view(engine) == "Dawn";
  std::vector extensions(info->ppEnabledExtensionNames,
                         info->ppEnabledExtensionNames + info->enabledExtensionCount);
  // The pinned lavapipe is built without Wayland.
  if (is_webgpu) std::erase(extensions, std::string_view("VK_KHR_wayland_surface"));
  VkInstanceCreateInfo asked = *info;
  asked.enabledExtensionCount = static_cast<std::uint32_t>(extensions.size());
  asked.ppEnabledExtensionNames = extensions.data();
  const auto driver = is_webgpu ? kLavapipe : kSwiftShader;
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(
      driver(nullptr, "vkCreateInstance"))(&asked, allocator, instance);
  if (result != VK_SUCCESS) return result;
  const std::scoped_lock lock(mutex);
  on_lavapipe.erase(*instance);
  if (is_webgpu) {
    on_lavapipe.insert(*instance);
    true_properties = reinterpret_cast<PFN_vkGetPhysicalDeviceProperties2>(
        driver(*instance, "vkGetPhysicalDeviceProperties2"));
  }
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader and Chromium look for these names.
#pragma GCC visibility push(default)
extern "C" {

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(std::uint32_t* version) {
  *version = std::min(*version, kLoaderInterface);
  return VK_SUCCESS;
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* function) {
  const std::string_view name = function;
  if (name == "vkCreateInstance") return reinterpret_cast<PFN_vkVoidFunction>(create_instance);
  const std::scoped_lock lock(mutex);
  if (!on_lavapipe.contains(instance)) return kSwiftShader(instance, function);
  if (name == "vkGetPhysicalDeviceProperties") {
    return reinterpret_cast<PFN_vkVoidFunction>(get_properties);
  }
  if (name.starts_with("vkGetPhysicalDeviceProperties2")) {
    return reinterpret_cast<PFN_vkVoidFunction>(get_properties2);
  }
  return kLavapipe(instance, function);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* function) {
  return vk_icdGetInstanceProcAddr(instance, function);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

#include "backends/vulkan/context.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace plait::vulkan {

// Queues of the graphics family share one engine and take turns, so one is enough. Those of a
// compute family, and the copy engines, run beside it.
std::vector<QueuePlace> choose_queues(std::span<const VkQueueFamilyProperties> families,
                                      std::uint32_t vendor) {
  constexpr VkQueueFlags kEngines = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT;
  std::vector<QueuePlace> places;
  auto add = [&](VkQueueFlags mask, VkQueueFlags wanted, std::uint32_t most, QueueRole role) {
    for (std::uint32_t family = 0; family < families.size(); ++family) {
      if ((families[family].queueFlags & mask) != wanted) continue;
      for (std::uint32_t index = 0; index < std::min(most, families[family].queueCount); ++index) {
        places.push_back(
            {family, index, role == QueueRole::upload && index > 0 ? QueueRole::download : role});
      }
      return;
    }
  };
  add(kEngines, kEngines, 1, QueueRole::compute);
  add(kEngines, VK_QUEUE_COMPUTE_BIT, kMaxComputeQueues - places.size(), QueueRole::compute);
  if (places.empty()) return places;
  // Linux's amdgpu stops work on the graphics ring after 10 s, and on a compute ring after 60 s.
  // The compositor uses the graphics ring too. So on AMD that queue gets only what needs it.
  constexpr std::uint32_t kAmd = 0x1002;
  if (vendor == kAmd && places.front().family != places.back().family) {
    places.front().role = QueueRole::graphics;
  }
  constexpr VkQueueFlags kOtherEngines =
      VK_QUEUE_VIDEO_DECODE_BIT_KHR | VK_QUEUE_VIDEO_ENCODE_BIT_KHR | VK_QUEUE_OPTICAL_FLOW_BIT_NV;
  add(kEngines | kOtherEngines | VK_QUEUE_TRANSFER_BIT, VK_QUEUE_TRANSFER_BIT, 2,
      QueueRole::upload);
  return places;
}

Context::Context(const Adapter& physical)
    : adapter(physical),
      queues(choose_queues(enumerate<VkQueueFamilyProperties>(
                               vkGetPhysicalDeviceQueueFamilyProperties, physical.handle),
                           physical.properties.vendorID)) {
  if (queues.empty()) {
    fail(Errc::backend_unavailable, "{} has no compute queue", adapter.traits.info.adapter);
  }
  std::array<float, kMaxComputeQueues> priorities = {};
  priorities.fill(0.5F);
  std::vector<VkDeviceQueueCreateInfo> requests;
  for (const QueuePlace& place : queues) {
    if (place.index == 0) {
      families.push_back(place.family);
      requests.push_back({.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                          .queueFamilyIndex = place.family,
                          .pQueuePriorities = priorities.data()});
    }
    ++requests.back().queueCount;
  }
  FeatureSet features = adapter.features;
  const VkDeviceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = adapter.chain(features),
      .queueCreateInfoCount = static_cast<std::uint32_t>(requests.size()),
      .pQueueCreateInfos = requests.data(),
      .enabledExtensionCount = static_cast<std::uint32_t>(adapter.extensions.size()),
      .ppEnabledExtensionNames = adapter.extensions.data()};
  if (const VkResult result = vkCreateDevice(adapter.handle, &info, nullptr, &device); result < 0) {
    fail(Errc::backend_unavailable, "{} could not be opened: {} (VkResult {})",
         adapter.traits.info.adapter, describe(result), static_cast<int>(result));
  }
  volkLoadDeviceTable(&vk, device);
}

Context::~Context() { vk.vkDestroyDevice(device, nullptr); }

}  // namespace plait::vulkan

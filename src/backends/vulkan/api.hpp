// Vulkan itself: the loader, the process's one instance, and its errors.
#pragma once

#include <volk.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace plait::vulkan {

/// Loads Vulkan at the first call, after which volk's instance functions work. The instance lasts
/// until the process ends. Throws backend_unavailable.
VkInstance instance();
bool instance_enables(std::string_view extension);  ///< Call instance() first.

[[noreturn]] void fail_call(VkResult result, const char* call);
inline void check(VkResult result, const char* call) {
  if (result < 0) fail_call(result, call);
}
std::string_view describe(VkResult result);

/// Makes a Vulkan call twice, first for the count and then for the items, and returns the items.
template <class Item, class Function, class... Args>
std::vector<Item> enumerate(Function function, Args... args) {
  std::uint32_t count = 0;
  function(args..., &count, nullptr);
  std::vector<Item> items(count);
  function(args..., &count, items.data());
  items.resize(count);
  return items;
}

bool has_extension(const std::vector<VkExtensionProperties>& offered, std::string_view name);

}  // namespace plait::vulkan

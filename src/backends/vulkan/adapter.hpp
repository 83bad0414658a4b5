// A physical device: what it offers, and what of that Plait turns on.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/device.hpp>

#include "backends/vulkan/api.hpp"

namespace plait::vulkan {

struct FeatureSet {
  VkPhysicalDeviceFeatures2 v10 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features v13 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomic_float = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceShaderAtomicFloat2FeaturesEXT atomic_float2 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_2_FEATURES_EXT};
  VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR};
};

struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties = {};
  std::uint32_t api_version = 0;  ///< 1.2 or 1.3.
  hal::Traits traits;
  bool fixes_subgroup_size = false;  ///< A pipeline of any group size can ask for the reported one.

  std::vector<const char*> extensions;  ///< To enable, as are the features.
  FeatureSet features;
  std::vector<std::uint32_t> capabilities;  ///< Of SPIR-V, that those allow.
  std::vector<std::string_view> spirv_extensions;

  /// Links the parts of `set` that this device knows, and returns the first.
  VkPhysicalDeviceFeatures2* chain(FeatureSet& set) const;
};

/// Those that Plait can use, best first. Throws backend_unavailable rather than return none.
const std::vector<Adapter>& adapters();

}  // namespace plait::vulkan

// A physical device: what it offers, and what of that Plait turns on.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/device.hpp>

#include "backends/vulkan/api.hpp"
#include "backends/vulkan/spirv/atomics.hpp"
#include "backends/vulkan/spirv/modes.hpp"

// After Vulkan's own header.
#include <vulkan/vulkan_beta.h>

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
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR cooperative_matrix = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceCooperativeVectorFeaturesNV cooperative_vector = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_VECTOR_FEATURES_NV};
  VkPhysicalDeviceShaderReplicatedCompositesFeaturesEXT replicated = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_REPLICATED_COMPOSITES_FEATURES_EXT};
  VkPhysicalDeviceRobustness2FeaturesEXT robustness = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT};
  VkPhysicalDeviceAccelerationStructureFeaturesKHR acceleration = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_FEATURES_KHR};
  VkPhysicalDeviceRayTracingPipelineFeaturesKHR ray_pipeline = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_FEATURES_KHR};
  VkPhysicalDeviceRayQueryFeaturesKHR ray_query = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_RAY_QUERY_FEATURES_KHR};
  VkPhysicalDeviceShaderMaximalReconvergenceFeaturesKHR reconvergence = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR};
  /// What MoltenVK has of that which other drivers must. Its type has no name outside of beta
  /// builds.
  VkPhysicalDevicePortabilitySubsetFeaturesKHR portability = {
      static_cast<VkStructureType>(1000163000)};
};

struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties = {};
  std::uint32_t api_version = 0;  ///< 1.2 or 1.3.
  VkDriverId driver = VK_DRIVER_ID_MAX_ENUM;
  hal::Traits traits;
  bool fixes_subgroup_size = false;  ///< A pipeline of any group size can ask for the reported one.
  bool draws = false;                ///< It has all that textures and render passes are built on.
  std::size_t max_allocation_bytes = 0;
  std::uint32_t max_views = 0, max_samplers = 0;  ///< The room in Descriptors.

  std::vector<const char*> extensions;  ///< To enable, as are the features.
  FeatureSet features;
  std::vector<std::uint32_t> capabilities;  ///< Of SPIR-V, that those allow.
  std::vector<std::string_view> spirv_extensions;
  spirv::OfferedModes modes;
  /// The same device without ray tracing, if it has that. NVIDIA's driver is slow to open a device
  /// with it, and fails where the libraries behind it are missing, as in many containers.
  std::shared_ptr<const Adapter> without_rays;

  bool enables(std::string_view extension) const;
  bool has(const spirv::Atomic& atomic) const;
  /// Links the parts of `set` that this device knows, and returns the first.
  VkPhysicalDeviceFeatures2* chain(FeatureSet& set) const;
};

/// Those that Plait can use, best first. Throws backend_unavailable rather than return none.
const std::vector<Adapter>& adapters();

}  // namespace plait::vulkan

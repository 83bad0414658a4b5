#include "backends/vulkan/adapter.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "backends/vulkan/matrices.hpp"
#include "backends/vulkan/spirv/names.hpp"
#include "base/error.hpp"
#include "os/detection.hpp"

namespace plait::vulkan {
namespace {

using spv::Capability;

void allow(Adapter& adapter, bool offered, std::initializer_list<Capability> capabilities,
           std::initializer_list<std::string_view> extensions = {}) {
  if (!offered) return;
  for (const Capability capability : capabilities) {
    adapter.capabilities.push_back(spirv::word(capability));
  }
  adapter.spirv_extensions.insert(adapter.spirv_extensions.end(), extensions);
}

// Keeps what Plait uses. Robust access guards what no shader's check can: the vertices, indices and
// texels that a device fetches. Kernels reach buffers by address, so it costs them nothing.
FeatureSet wanted(const FeatureSet& offered) {
  FeatureSet set = {.atomic_float = offered.atomic_float,
                    .atomic_float2 = offered.atomic_float2,
                    .bfloat16 = offered.bfloat16,
                    .replicated = offered.replicated,
                    .ray_query = offered.ray_query,
                    .reconvergence = offered.reconvergence,
                    .portability = offered.portability};
  auto keep = [](auto& to, const auto& from, auto... members) {
    ((to.*members = from.*members), ...);
  };
  using V10 = VkPhysicalDeviceFeatures;
  using V11 = VkPhysicalDeviceVulkan11Features;
  using V12 = VkPhysicalDeviceVulkan12Features;
  using V13 = VkPhysicalDeviceVulkan13Features;
  keep(set.v10.features, offered.v10.features, &V10::shaderFloat64, &V10::shaderInt64,
       &V10::shaderInt16, &V10::fullDrawIndexUint32, &V10::independentBlend,
       &V10::sampleRateShading, &V10::multiDrawIndirect, &V10::drawIndirectFirstInstance,
       &V10::depthClamp, &V10::depthBiasClamp, &V10::samplerAnisotropy, &V10::imageCubeArray,
       &V10::vertexPipelineStoresAndAtomics, &V10::fragmentStoresAndAtomics, &V10::geometryShader,
       &V10::shaderImageGatherExtended, &V10::shaderStorageImageExtendedFormats,
       &V10::shaderStorageImageReadWithoutFormat, &V10::shaderStorageImageWriteWithoutFormat,
       &V10::shaderSampledImageArrayDynamicIndexing, &V10::shaderStorageImageArrayDynamicIndexing,
       &V10::robustBufferAccess, &V10::shaderClipDistance, &V10::shaderCullDistance,
       &V10::shaderResourceMinLod);
  keep(set.v11, offered.v11, &V11::storageBuffer16BitAccess, &V11::variablePointersStorageBuffer,
       &V11::variablePointers, &V11::storageInputOutput16, &V11::shaderDrawParameters);
  keep(set.v12, offered.v12, &V12::storageBuffer8BitAccess, &V12::shaderBufferInt64Atomics,
       &V12::shaderSharedInt64Atomics, &V12::shaderFloat16, &V12::shaderInt8,
       &V12::scalarBlockLayout, &V12::shaderSubgroupExtendedTypes, &V12::timelineSemaphore,
       &V12::bufferDeviceAddress, &V12::vulkanMemoryModel, &V12::vulkanMemoryModelDeviceScope,
       &V12::hostQueryReset, &V12::subgroupBroadcastDynamicId, &V12::runtimeDescriptorArray,
       &V12::descriptorBindingPartiallyBound, &V12::descriptorBindingUpdateUnusedWhilePending,
       &V12::descriptorBindingSampledImageUpdateAfterBind,
       &V12::descriptorBindingStorageImageUpdateAfterBind,
       &V12::shaderSampledImageArrayNonUniformIndexing,
       &V12::shaderStorageImageArrayNonUniformIndexing);
  keep(set.v13, offered.v13, &V13::shaderIntegerDotProduct, &V13::maintenance4,
       &V13::subgroupSizeControl, &V13::shaderZeroInitializeWorkgroupMemory, &V13::dynamicRendering,
       &V13::shaderDemoteToHelperInvocation, &V13::shaderTerminateInvocation,
       &V13::robustImageAccess, &V13::computeFullSubgroups, &V13::synchronization2);
  set.cooperative_matrix.cooperativeMatrix = offered.cooperative_matrix.cooperativeMatrix;
  set.cooperative_vector.cooperativeVector = offered.cooperative_vector.cooperativeVector;
  set.bfloat16.shaderBFloat16CooperativeMatrix &= set.cooperative_matrix.cooperativeMatrix;
  using Robust = VkPhysicalDeviceRobustness2FeaturesEXT;
  keep(set.robustness, offered.robustness, &Robust::nullDescriptor, &Robust::robustBufferAccess2,
       &Robust::robustImageAccess2);
  set.acceleration.accelerationStructure = offered.acceleration.accelerationStructure;
  using Rays = VkPhysicalDeviceRayTracingPipelineFeaturesKHR;
  keep(set.ray_pipeline, offered.ray_pipeline, &Rays::rayTracingPipeline,
       &Rays::rayTracingPipelineTraceRaysIndirect, &Rays::rayTraversalPrimitiveCulling);
  return set;
}

bool can_draw(const Adapter& adapter) {
  const auto families =
      enumerate<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, adapter.handle);
  const bool has_queue = std::any_of(families.begin(), families.end(), [](const auto& family) {
    return (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) != 0 &&
           (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  const VkPhysicalDeviceVulkan12Features& v12 = adapter.features.v12;
  return has_queue && adapter.features.v13.dynamicRendering && v12.runtimeDescriptorArray &&
         v12.descriptorBindingPartiallyBound && v12.descriptorBindingUpdateUnusedWhilePending &&
         v12.descriptorBindingSampledImageUpdateAfterBind &&
         v12.descriptorBindingStorageImageUpdateAfterBind &&
         v12.shaderSampledImageArrayNonUniformIndexing &&
         v12.shaderStorageImageArrayNonUniformIndexing;
}

const char* missing_requirement(const FeatureSet& set) {
  if (!set.v12.bufferDeviceAddress) return "bufferDeviceAddress";
  if (!set.v12.timelineSemaphore) return "timelineSemaphore";
  if (!set.v12.scalarBlockLayout) return "scalarBlockLayout";
  if (!set.v12.storageBuffer8BitAccess) return "storageBuffer8BitAccess";
  if (!set.v11.storageBuffer16BitAccess) return "storageBuffer16BitAccess";
  if (!set.v10.features.shaderInt64) return "shaderInt64";
  return nullptr;
}

void list_graphics_capabilities(Adapter& a) {
  using enum Capability;
  const FeatureSet& set = a.features;
  const VkPhysicalDeviceFeatures& v10 = set.v10.features;
  // Vulkan 1.3 allows images without a format, and says for each format whether that works.
  allow(a, true,
        {ImageQuery, DerivativeControl, StorageImageExtendedFormats, StorageImageReadWithoutFormat,
         StorageImageWriteWithoutFormat, RuntimeDescriptorArray, ShaderNonUniform,
         SampledImageArrayDynamicIndexing, StorageImageArrayDynamicIndexing,
         SampledImageArrayNonUniformIndexing, StorageImageArrayNonUniformIndexing},
        {"SPV_EXT_descriptor_indexing"});
  allow(a, v10.sampleRateShading, {SampleRateShading, InterpolationFunction});
  allow(a, v10.imageCubeArray, {SampledCubeArray});
  allow(a, v10.geometryShader, {Geometry});  // A fragment's primitive id needs it.
  allow(a, v10.shaderImageGatherExtended, {ImageGatherExtended});
  allow(a, v10.shaderClipDistance, {ClipDistance});
  allow(a, v10.shaderCullDistance, {CullDistance});
  allow(a, v10.shaderResourceMinLod, {MinLod});
  allow(a, set.v11.storageInputOutput16, {StorageInputOutput16});
  allow(a, set.v11.shaderDrawParameters, {DrawParameters}, {"SPV_KHR_shader_draw_parameters"});
  allow(a, set.v13.shaderDemoteToHelperInvocation, {DemoteToHelperInvocation},
        {"SPV_EXT_demote_to_helper_invocation"});
  allow(a, set.v13.shaderTerminateInvocation, {}, {"SPV_KHR_terminate_invocation"});
}

void list_capabilities(Adapter& a, VkSubgroupFeatureFlags subgroups) {
  using enum Capability;
  const FeatureSet& set = a.features;
  allow(a, true,
        {Matrix, Shader, Int64, PhysicalStorageBufferAddresses, StorageBuffer8BitAccess,
         StorageBuffer16BitAccess},
        {"SPV_KHR_storage_buffer_storage_class", "SPV_KHR_physical_storage_buffer",
         "SPV_KHR_8bit_storage", "SPV_KHR_16bit_storage", "SPV_KHR_variable_pointers",
         "SPV_KHR_vulkan_memory_model", "SPV_KHR_float_controls"});
  allow(a, set.v10.features.shaderFloat64, {Float64});
  allow(a, set.v10.features.shaderInt16, {Int16});
  allow(a, set.v11.variablePointersStorageBuffer, {VariablePointersStorageBuffer});
  allow(a, set.v11.variablePointers, {VariablePointers});
  allow(a, set.v12.shaderFloat16, {Float16});
  allow(a, set.v12.shaderInt8, {Int8});
  allow(a, set.v12.shaderBufferInt64Atomics || set.v12.shaderSharedInt64Atomics, {Int64Atomics});
  allow(a, set.v12.vulkanMemoryModel, {VulkanMemoryModel});
  allow(a, set.v12.vulkanMemoryModelDeviceScope, {VulkanMemoryModelDeviceScope});
  allow(a, set.v13.shaderIntegerDotProduct,
        {DotProduct, DotProductInputAll, DotProductInput4x8Bit, DotProductInput4x8BitPacked},
        {"SPV_KHR_integer_dot_product"});
  // Adapter::has decides for each instruction, and a capability that none needs is dropped.
  allow(a, true,
        {AtomicFloat16AddEXT, AtomicFloat32AddEXT, AtomicFloat64AddEXT, AtomicFloat16MinMaxEXT,
         AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT},
        {"SPV_EXT_shader_atomic_float_add", "SPV_EXT_shader_atomic_float16_add",
         "SPV_EXT_shader_atomic_float_min_max"});
  const auto some = [](const spirv::OfferedModes::Widths& widths) {
    return widths[0] || widths[1] || widths[2];
  };
  allow(a, some(a.modes.keeps_specials), {SignedZeroInfNanPreserve});
  allow(a, some(a.modes.keeps_subnormals), {DenormPreserve});
  allow(a, some(a.modes.flushes_subnormals), {DenormFlushToZero});
  allow(a, some(a.modes.rounds_to_even), {RoundingModeRTE});
  allow(a, some(a.modes.rounds_to_zero), {RoundingModeRTZ});
  allow(a, a.modes.reconverges, {}, {"SPV_KHR_maximal_reconvergence"});
  allow(a, set.bfloat16.shaderBFloat16Type, {BFloat16TypeKHR}, {"SPV_KHR_bfloat16"});
  allow(a, set.bfloat16.shaderBFloat16DotProduct, {BFloat16DotProductKHR});
  allow(a, set.bfloat16.shaderBFloat16CooperativeMatrix, {BFloat16CooperativeMatrixKHR});
  allow(a, set.cooperative_matrix.cooperativeMatrix, {CooperativeMatrixKHR},
        {"SPV_KHR_cooperative_matrix"});
  allow(a, set.cooperative_vector.cooperativeVector, {CooperativeVectorNV},
        {"SPV_NV_cooperative_vector"});
  allow(a, set.replicated.shaderReplicatedComposites, {ReplicatedCompositesEXT},
        {"SPV_EXT_replicated_composites"});
  allow(a, set.ray_pipeline.rayTracingPipeline, {RayTracingKHR}, {"SPV_KHR_ray_tracing"});
  allow(a, set.ray_query.rayQuery, {RayQueryKHR}, {"SPV_KHR_ray_query"});
  allow(a, set.ray_pipeline.rayTraversalPrimitiveCulling || set.ray_query.rayQuery,
        {RayTraversalPrimitiveCullingKHR});
  if (a.draws) list_graphics_capabilities(a);
  // The flags are in the order of the capabilities, from basic to quad.
  for (std::uint32_t bit = 0; bit < 8; ++bit) {
    allow(a, (subgroups >> bit & 1) != 0,
          {static_cast<Capability>(spirv::word(GroupNonUniform) + bit)});
  }
}

hal::Features list_features(const FeatureSet& set, VkSubgroupFeatureFlags subgroups) {
  constexpr VkSubgroupFeatureFlags kSubgroups =
      VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT |
      VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_BALLOT_BIT |
      VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  const bool words16 = set.v10.features.shaderInt16;
  hal::Features features = {Feature::int64};
  if (words16) features.add(Feature::int16);
  if (words16 && set.v12.shaderFloat16) features.add(Feature::float16);
  if (words16 && set.bfloat16.shaderBFloat16Type) features.add(Feature::bfloat16);
  if (set.v10.features.shaderFloat64) features.add(Feature::float64);
  if (set.v12.shaderInt8) features.add(Feature::int8);
  if ((subgroups & kSubgroups) == kSubgroups) features.add(Feature::subgroups);
  if (set.acceleration.accelerationStructure) {
    if (set.ray_pipeline.rayTracingPipeline) features.add(Feature::ray_tracing);
    if (set.ray_query.rayQuery) features.add(Feature::ray_query);
  }
  if (features.has(Feature::float16) && set.v12.vulkanMemoryModel) {
    if (set.cooperative_matrix.cooperativeMatrix) features.add(Feature::cooperative_matrices);
    if (set.cooperative_vector.cooperativeVector) features.add(Feature::cooperative_vectors);
  }
  return features;
}

std::size_t largest_local_heap(VkPhysicalDevice handle) {
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(handle, &memory);
  VkDeviceSize largest = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) largest = std::max(largest, heap.size);
  }
  return largest;
}

void size_descriptors(Adapter& adapter, const VkPhysicalDeviceVulkan12Properties& limits) {
  // lavapipe's descriptors are hundreds of bytes each.
  const std::uint32_t most = adapter.traits.info.software ? 1 << 15 : 1 << 18;
  adapter.max_views = std::min({most, limits.maxDescriptorSetUpdateAfterBindSampledImages,
                                limits.maxDescriptorSetUpdateAfterBindStorageImages,
                                limits.maxPerStageDescriptorUpdateAfterBindSampledImages,
                                limits.maxPerStageDescriptorUpdateAfterBindStorageImages,
                                limits.maxPerStageUpdateAfterBindResources / 3,
                                limits.maxUpdateAfterBindDescriptorsInAllPools / 3});
  // Each takes two descriptors, and their twins take a sampler for each way to wrap three axes.
  adapter.max_samplers = std::min({4000U, adapter.properties.limits.maxSamplerAllocationCount - 27,
                                   limits.maxDescriptorSetUpdateAfterBindSamplers / 2,
                                   limits.maxPerStageDescriptorUpdateAfterBindSamplers / 2});
}

spirv::OfferedModes list_modes(const FeatureSet& set, const VkPhysicalDeviceVulkan12Properties& v) {
  using Modes = spirv::OfferedModes;
  const auto widths = [](VkBool32 of16, VkBool32 of32, VkBool32 of64) {
    return Modes::Widths{of16 != 0, of32 != 0, of64 != 0};
  };
  return {.keeps_specials = widths(v.shaderSignedZeroInfNanPreserveFloat16,
                                   v.shaderSignedZeroInfNanPreserveFloat32,
                                   v.shaderSignedZeroInfNanPreserveFloat64),
          .keeps_subnormals = widths(v.shaderDenormPreserveFloat16, v.shaderDenormPreserveFloat32,
                                     v.shaderDenormPreserveFloat64),
          .flushes_subnormals =
              widths(v.shaderDenormFlushToZeroFloat16, v.shaderDenormFlushToZeroFloat32,
                     v.shaderDenormFlushToZeroFloat64),
          .rounds_to_even = widths(v.shaderRoundingModeRTEFloat16, v.shaderRoundingModeRTEFloat32,
                                   v.shaderRoundingModeRTEFloat64),
          .rounds_to_zero = widths(v.shaderRoundingModeRTZFloat16, v.shaderRoundingModeRTZFloat32,
                                   v.shaderRoundingModeRTZFloat64),
          .subnormals = static_cast<Modes::Independence>(v.denormBehaviorIndependence),
          .rounding = static_cast<Modes::Independence>(v.roundingModeIndependence),
          .reconverges = set.reconvergence.shaderMaximalReconvergence != 0};
}

void describe_traits(Adapter& adapter) {
  VkPhysicalDeviceVulkan13Properties v13 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES,
      .maxBufferSize = VK_WHOLE_SIZE};
  VkPhysicalDeviceVulkan12Properties v12 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties v11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
                                            &v12};
  if (adapter.api_version >= VK_API_VERSION_1_3) v12.pNext = &v13;
  VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
  vkGetPhysicalDeviceProperties2(adapter.handle, &all);
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;

  adapter.driver = v12.driverID;
  adapter.modes = list_modes(adapter.features, v12);
  hal::Traits& traits = adapter.traits;
  DeviceInfo& info = traits.info;
  info.adapter = adapter.properties.deviceName;
  info.capabilities.detected =
      pci_capabilities(adapter.properties.vendorID, adapter.properties.deviceID, info.adapter);
  info.memory = largest_local_heap(adapter.handle);
  adapter.max_allocation_bytes = std::min<std::size_t>(info.memory, v11.maxMemoryAllocationSize);
  // Rounded down, so that the largest buffer still fits once it is rounded up to whole pages.
  constexpr std::size_t kLargestPage = 64 << 10;
  info.max_buffer_bytes = std::min<std::size_t>(adapter.max_allocation_bytes, v13.maxBufferSize) /
                          kLargestPage * kLargestPage;
  info.max_binding_bytes = info.max_buffer_bytes;
  info.max_group_threads = limits.maxComputeWorkGroupInvocations;
  info.subgroup_size = v11.subgroupSize;
  info.software = adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  traits.target = {hal::Format::spirv};
  traits.max_group_size = std::to_array(limits.maxComputeWorkGroupSize);
  traits.max_foreign_groups = {UINT32_MAX, UINT32_MAX, UINT32_MAX};
  traits.shared_memory = true;
  traits.orders_batches = true;
  traits.vertex_stores = adapter.features.v10.features.vertexPipelineStoresAndAtomics != 0;
  traits.fragment_stores = adapter.features.v10.features.fragmentStoresAndAtomics != 0;

  adapter.fixes_subgroup_size =
      adapter.features.v13.subgroupSizeControl &&
      (v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
      std::uint64_t{v13.maxComputeWorkgroupSubgroups} * info.subgroup_size >=
          info.max_group_threads;
  size_descriptors(adapter, v12);
  const bool in_compute = (v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  const VkSubgroupFeatureFlags subgroups = in_compute ? v11.subgroupSupportedOperations : 0;
  traits.features = list_features(adapter.features, subgroups);
  if (traits.features.has(Feature::cooperative_matrices)) {
    info.capabilities.detected |= plait::Capability::cooperative_matrices;
  }
  if (multiplies_vectors(adapter)) traits.target.arch = hal::kCooperativeVectors;
  if (adapter.draws) {
    traits.features.add(Feature::raster);
    traits.features.add(Feature::bindless);
  }
  list_capabilities(adapter, subgroups);
}

void choose_extensions(Adapter& adapter, bool rays) {
  const auto offered = enumerate<VkExtensionProperties>(vkEnumerateDeviceExtensionProperties,
                                                        adapter.handle, nullptr);
  auto take = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (has_extension(offered, name)) adapter.extensions.push_back(name);
    }
  };
  take({VK_KHR_PORTABILITY_SUBSET_EXTENSION_NAME, VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME,
        VK_EXT_SHADER_ATOMIC_FLOAT_2_EXTENSION_NAME, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME,
        VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, VK_NV_COOPERATIVE_VECTOR_EXTENSION_NAME,
        VK_EXT_SHADER_REPLICATED_COMPOSITES_EXTENSION_NAME, VK_EXT_ROBUSTNESS_2_EXTENSION_NAME,
        VK_KHR_SHADER_MAXIMAL_RECONVERGENCE_EXTENSION_NAME});
  if (instance_enables(VK_KHR_SURFACE_EXTENSION_NAME)) take({VK_KHR_SWAPCHAIN_EXTENSION_NAME});
  if (rays && has_extension(offered, VK_KHR_ACCELERATION_STRUCTURE_EXTENSION_NAME)) {
    take({VK_KHR_DEFERRED_HOST_OPERATIONS_EXTENSION_NAME,
          VK_KHR_ACCELERATION_STRUCTURE_EXTENSION_NAME, VK_KHR_RAY_TRACING_PIPELINE_EXTENSION_NAME,
          VK_KHR_RAY_QUERY_EXTENSION_NAME});
  }
}

/// Returns what the device lacks, or null if it can be used.
const char* inspect(Adapter& adapter, bool rays) {
  vkGetPhysicalDeviceProperties(adapter.handle, &adapter.properties);
  if (adapter.properties.apiVersion < VK_API_VERSION_1_2) return "Vulkan 1.2";
  adapter.api_version =
      adapter.properties.apiVersion >= VK_API_VERSION_1_3 ? VK_API_VERSION_1_3 : VK_API_VERSION_1_2;
  choose_extensions(adapter, rays);
  FeatureSet offered;
  vkGetPhysicalDeviceFeatures2(adapter.handle, adapter.chain(offered));
  adapter.features = wanted(offered);
  if (const char* missing = missing_requirement(adapter.features)) return missing;
  adapter.draws = can_draw(adapter);
  describe_traits(adapter);
  if (adapter.enables(VK_KHR_ACCELERATION_STRUCTURE_EXTENSION_NAME)) {
    Adapter plain = {.handle = adapter.handle};
    inspect(plain, false);
    adapter.without_rays = std::make_shared<Adapter>(std::move(plain));
  }
  return nullptr;
}

int rank(const Adapter& adapter) {
  switch (adapter.properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
      return 3;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
      return 2;
    case VK_PHYSICAL_DEVICE_TYPE_CPU:
      return 0;
    default:
      return 1;
  }
}

std::vector<Adapter> find_adapters() {
  VkInstance loaded = instance();
  std::vector<Adapter> found;
  std::string refused;
  for (VkPhysicalDevice handle : enumerate<VkPhysicalDevice>(vkEnumeratePhysicalDevices, loaded)) {
    Adapter adapter = {.handle = handle};
    if (const char* missing = inspect(adapter, true)) {
      refused += text("{}{} lacks {}", refused.empty() ? "" : "; ",
                      std::string_view(adapter.properties.deviceName), missing);
    } else {
      found.push_back(std::move(adapter));
    }
  }
  if (found.empty()) {
    fail(Errc::backend_unavailable, "{}",
         refused.empty() ? "no Vulkan driver has a device" : refused);
  }
  std::stable_sort(found.begin(), found.end(), [](const Adapter& a, const Adapter& b) {
    return std::pair(rank(a), a.traits.info.memory) > std::pair(rank(b), b.traits.info.memory);
  });
  return found;
}

}  // namespace

bool Adapter::enables(std::string_view extension) const {
  return std::find(extensions.begin(), extensions.end(), extension) != extensions.end();
}

bool Adapter::has(const spirv::Atomic& atomic) const {
  const auto& first = features.atomic_float;
  const auto& second = features.atomic_float2;
  const auto pick = [&](std::array<VkBool32, 3> buffer, std::array<VkBool32, 3> shared) {
    return (atomic.shared ? shared : buffer).at(atomic.bits / 32) != 0;
  };
  if (atomic.op == spv::Op::OpAtomicFAddEXT) {
    return pick({second.shaderBufferFloat16AtomicAdd, first.shaderBufferFloat32AtomicAdd,
                 first.shaderBufferFloat64AtomicAdd},
                {second.shaderSharedFloat16AtomicAdd, first.shaderSharedFloat32AtomicAdd,
                 first.shaderSharedFloat64AtomicAdd});
  }
  if (atomic.op == spv::Op::OpAtomicFMinEXT || atomic.op == spv::Op::OpAtomicFMaxEXT) {
    return pick({second.shaderBufferFloat16AtomicMinMax, second.shaderBufferFloat32AtomicMinMax,
                 second.shaderBufferFloat64AtomicMinMax},
                {second.shaderSharedFloat16AtomicMinMax, second.shaderSharedFloat32AtomicMinMax,
                 second.shaderSharedFloat64AtomicMinMax});
  }
  return pick({second.shaderBufferFloat16Atomics, VK_TRUE, features.v12.shaderBufferInt64Atomics},
              {second.shaderSharedFloat16Atomics, VK_TRUE, features.v12.shaderSharedInt64Atomics});
}

VkPhysicalDeviceFeatures2* Adapter::chain(FeatureSet& set) const {
  void** next = &set.v10.pNext;
  auto link = [&](auto& part, bool known) {
    if (!known) return;
    *next = &part;
    next = &part.pNext;
  };
  link(set.v11, true);
  link(set.v12, true);
  link(set.v13, api_version >= VK_API_VERSION_1_3);
  link(set.atomic_float, enables(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME));
  link(set.atomic_float2, enables(VK_EXT_SHADER_ATOMIC_FLOAT_2_EXTENSION_NAME));
  link(set.bfloat16, enables(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME));
  link(set.cooperative_matrix, enables(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME));
  link(set.cooperative_vector, enables(VK_NV_COOPERATIVE_VECTOR_EXTENSION_NAME));
  link(set.replicated, enables(VK_EXT_SHADER_REPLICATED_COMPOSITES_EXTENSION_NAME));
  link(set.robustness, enables(VK_EXT_ROBUSTNESS_2_EXTENSION_NAME));
  link(set.acceleration, enables(VK_KHR_ACCELERATION_STRUCTURE_EXTENSION_NAME));
  link(set.ray_pipeline, enables(VK_KHR_RAY_TRACING_PIPELINE_EXTENSION_NAME));
  link(set.ray_query, enables(VK_KHR_RAY_QUERY_EXTENSION_NAME));
  link(set.reconvergence, enables(VK_KHR_SHADER_MAXIMAL_RECONVERGENCE_EXTENSION_NAME));
  link(set.portability, enables(VK_KHR_PORTABILITY_SUBSET_EXTENSION_NAME));
  *next = nullptr;
  return &set.v10;
}

const std::vector<Adapter>& adapters() {
  // Never destroyed: devices point into it, and may outlive static objects.
  static const auto* const found = new std::vector<Adapter>(find_adapters());
  return *found;
}

}  // namespace plait::vulkan

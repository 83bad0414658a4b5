#include "backends/webgpu/driver/adapter.hpp"

#include <algorithm>

#include <plait/memory.hpp>

#include "os/detection.hpp"

namespace plait::webgpu {

Adapter::Adapter(WGPUInstance owner, WGPUAdapter adapter) : instance(owner), handle(adapter) {
  api().AdapterGetLimits(adapter, &limits);
  const auto enable = [&](auto name) {
    const auto feature = static_cast<WGPUFeatureName>(name);
    const bool present = api().AdapterHasFeature(adapter, feature) != 0;
    if (present) features.push_back(feature);
    return present;
  };
  limits.maxImmediateSize = 0;  // Not needed, and it would take a feature.
  if (enable(WGPUFeatureName_ShaderF16)) traits.features.add(Feature::float16);
  // Kernels compute these in 32 bits.
  for (const Feature narrow : {Feature::int8, Feature::int16, Feature::bfloat16}) {
    traits.features.add(narrow);
  }
  if (enable(WGPUNativeFeature_ShaderInt64)) {
    traits.features.add(Feature::int64);
    // A double comes from its two words by way of a u64.
    if (enable(WGPUNativeFeature_ShaderF64)) traits.features.add(Feature::float64);
  }
  if (enable(WGPUNativeFeature_Subgroup)) traits.features.add(Feature::subgroups);
  if (enable(WGPUFeatureName_IndirectFirstInstance) &&
      enable(WGPUNativeFeature_TextureAdapterSpecificFormatFeatures)) {
    traits.features.add(Feature::raster);
  }
  if (enable(WGPUFeatureName_TimestampQuery) &&
      enable(WGPUNativeFeature_TimestampQueryInsideEncoders)) {
    enable(WGPUNativeFeature_TimestampQueryInsidePasses);
  }
  for (const WGPUFeatureName name :
       {WGPUFeatureName_Depth32FloatStencil8, WGPUFeatureName_RG11B10UfloatRenderable,
        WGPUFeatureName_Float32Filterable, WGPUFeatureName_Float32Blendable,
        WGPUFeatureName_ClipDistances, WGPUFeatureName_PrimitiveIndex}) {
    enable(name);
  }
  for (const WGPUNativeFeature name :
       {WGPUNativeFeature_TextureFormat16bitNorm, WGPUNativeFeature_VertexWritableStorage,
        WGPUNativeFeature_SubgroupVertex, WGPUNativeFeature_ShaderEarlyDepthTest,
        WGPUNativeFeature_MultisampleArray, WGPUNativeFeature_ShaderInt64AtomicMinMax,
        WGPUNativeFeature_ShaderInt64AtomicAllOps}) {
    enable(name);
  }

  DeviceInfo& info = traits.info;
  WGPUAdapterInfo about = {};
  api().AdapterGetInfo(adapter, &about);
  type = about.adapterType;
  info.adapter = from_wgpu(about.device);
  info.capabilities.detected = pci_capabilities(about.vendorID, about.deviceID, info.adapter);
  if (about.subgroupMinSize == about.subgroupMaxSize) info.subgroup_size = about.subgroupMaxSize;
  api().AdapterInfoFreeMembers(about);

  // Kernels address a binding by 32-bit byte offsets.
  max_binding = std::min(limits.maxStorageBufferBindingSize, std::uint64_t{1} << 31);
  max_binding -= max_binding % kBindingAlignment;
  info.software = type == WGPUAdapterType_CPU;
  // WebGPU does not tell how much memory a card has of its own.
  if (info.software || type == WGPUAdapterType_IntegratedGPU) info.memory = physical_memory();
  info.max_buffer_bytes = std::min<std::uint64_t>(limits.maxBufferSize, physical_memory());
  info.max_buffer_bytes -= info.max_buffer_bytes % page_size();
  info.max_binding_bytes =
      std::min<std::uint64_t>(max_binding - kBindingAlignment, info.max_buffer_bytes);
  info.max_group_threads = limits.maxComputeInvocationsPerWorkgroup;

  traits.target.format = hal::Format::wgsl;
  traits.max_group_size = {limits.maxComputeWorkgroupSizeX, limits.maxComputeWorkgroupSizeY,
                           limits.maxComputeWorkgroupSizeZ};
  traits.max_foreign_groups.fill(limits.maxComputeWorkgroupsPerDimension);
  traits.orders_batches = true;
}

}  // namespace plait::webgpu

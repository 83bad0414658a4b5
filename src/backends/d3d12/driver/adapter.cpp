#include "backends/d3d12/driver/adapter.hpp"

#include <algorithm>
#include <array>

#include <plait/memory.hpp>

#include "base/error.hpp"
#include "compiler/hlsl/program.hpp"
#include "os/detection.hpp"
#include "os/environment.hpp"
#include "os/library.hpp"
#include "os/paths.hpp"

#ifndef _WIN32
#include <vulkan/vulkan_core.h>
#endif

namespace plait::d3d12 {
namespace {

bool reaches_level_11_1(ID3D12Device& device) {
  constexpr std::array kLevels = {D3D_FEATURE_LEVEL_11_0, D3D_FEATURE_LEVEL_11_1};
  const D3D12_FEATURE_DATA_FEATURE_LEVELS asked = {kLevels.size(), kLevels.data()};
  return feature_of(device, D3D12_FEATURE_FEATURE_LEVELS, asked).MaxSupportedFeatureLevel >=
         D3D_FEATURE_LEVEL_11_1;
}

#ifdef _WIN32
// Wine's Direct3D 12 is vkd3d, which runs some DXIL wrongly.
bool is_wine() {
  return SharedLibrary("Windows", {"ntdll.dll"}).find("wine_get_version") != nullptr;
}
#else
bool is_wine() { return false; }
#endif

bool takes_dxil(ID3D12Device& device) {
  if (is_wine() || environment_variable("PLAIT_D3D12_FXC") == "1") return false;
  const D3D12_FEATURE_DATA_SHADER_MODEL asked = {D3D_SHADER_MODEL_6_0};
  return feature_of(device, D3D12_FEATURE_SHADER_MODEL, asked).HighestShaderModel >=
         D3D_SHADER_MODEL_6_0;
}

// Adds the adapter unless it has too few slots for a kernel's buffers. Its name and its own memory
// are set.
void add_if_usable(std::vector<Adapter>& adapters, Adapter adapter, ID3D12Device& device) {
  const auto options =
      feature_of<D3D12_FEATURE_DATA_D3D12_OPTIONS>(device, D3D12_FEATURE_D3D12_OPTIONS);
  hal::Traits& traits = adapter.traits;
  traits.vertex_stores = reaches_level_11_1(device);
  if (!traits.vertex_stores && options.ResourceBindingTier < D3D12_RESOURCE_BINDING_TIER_2) return;

  DeviceInfo& info = traits.info;
  // Kernels compute the narrow types in 32 bits.
  traits.features = {Feature::int8, Feature::int16, Feature::float16, Feature::bfloat16,
                     Feature::raster};
  traits.target = {hal::Format::direct3d, compiler::hlsl::kDxbc};
  if (takes_dxil(device)) {
    traits.target.arch = compiler::hlsl::kDxil;
    const auto more =
        feature_of<D3D12_FEATURE_DATA_D3D12_OPTIONS1>(device, D3D12_FEATURE_D3D12_OPTIONS1);
    // `subgroup_size` stays unknown, since drivers do not keep to the lane counts that they give.
    if (more.WaveOps != 0) traits.features.add(Feature::subgroups);
    if (more.Int64ShaderOps != 0) {
      traits.features.add(Feature::int64);
      // The functions of doubles work on their bits.
      if (options.DoublePrecisionFloatShaderOps != 0) traits.features.add(Feature::float64);
    }
  }
  // It has no shared memory: a kernel stores a byte by rewriting its word, which the host would
  // race with.
  traits.orders_batches = true;

  info.software |= adapter.is_lavapipe();
  const auto architecture =
      feature_of<D3D12_FEATURE_DATA_ARCHITECTURE>(device, D3D12_FEATURE_ARCHITECTURE);
  if (info.software || architecture.UMA != 0) info.memory = physical_memory();
  // Direct3D promises no larger resource, and cannot be asked whether a driver has one.
  constexpr auto kLargestResource =
      std::uint64_t{D3D12_REQ_RESOURCE_SIZE_IN_MEGABYTES_EXPRESSION_C_TERM} << 20;
  info.max_buffer_bytes =
      std::min<std::uint64_t>(kLargestResource, info.memory != 0 ? info.memory : physical_memory());
  info.max_buffer_bytes -= info.max_buffer_bytes % page_size();
  info.max_binding_bytes =
      std::min<std::uint64_t>(kLargestWindow - kBindingAlignment, info.max_buffer_bytes);
  info.max_group_threads = D3D12_CS_THREAD_GROUP_MAX_THREADS_PER_GROUP;
  info.capabilities.compiled = {Capability::nvidia, Capability::amd, Capability::apple,
                                Capability::intel};
  adapters.push_back(std::move(adapter));
}

Adapter adapter_named(std::string name, std::uint32_t vendor, std::uint32_t model) {
  Adapter adapter;
  adapter.traits.info.capabilities.detected = pci_capabilities(vendor, model, name);
  adapter.traits.info.adapter = std::move(name);
  return adapter;
}

#ifdef _WIN32
// Windows 10 has sorted them by their speed since 2018.
Com<IDXGIAdapter1> adapter_at(IDXGIFactory2& factory, UINT index) {
  Com<IDXGIAdapter1> adapter;
  if (void* newer = nullptr; SUCCEEDED(factory.QueryInterface(iid_of<IDXGIFactory6>(), &newer))) {
    const Com<IDXGIFactory6> sorting(static_cast<IDXGIFactory6*>(newer));
    receive(adapter, sorting.get(), &IDXGIFactory6::EnumAdapterByGpuPreference, index,
            DXGI_GPU_PREFERENCE_HIGH_PERFORMANCE);
  } else if (IDXGIAdapter1* found = nullptr; SUCCEEDED(factory.EnumAdapters1(index, &found))) {
    adapter.reset(found);
  }
  return adapter;
}

void add_adapters(std::vector<Adapter>& adapters) {
  const Com<IDXGIFactory2> factory = create_factory();
  for (UINT index = 0; Com<IDXGIAdapter1> native = adapter_at(*factory, index); ++index) {
    DXGI_ADAPTER_DESC1 desc = {};
    Com<ID3D12Device> device;
    if (FAILED(create_device(native.get(), device)) || FAILED(native->GetDesc1(&desc))) continue;
    Adapter adapter = adapter_named(to_text(desc.Description), desc.VendorId, desc.DeviceId);
    adapter.native = std::move(native);
    adapter.traits.info.memory = desc.DedicatedVideoMemory;
    adapter.traits.info.software = (desc.Flags & DXGI_ADAPTER_FLAG_SOFTWARE) != 0;
    add_if_usable(adapters, std::move(adapter), *device);
  }
}
#else
// vkd3d has no DXGI. It picks one Vulkan device.
void add_adapters(std::vector<Adapter>& adapters) {
  Com<ID3D12Device> device;
  if (FAILED(create_device(nullptr, device))) return;
  VkPhysicalDevice (*physical_device_of)(ID3D12Device*) = nullptr;
  SharedLibrary("vkd3d", {"libvkd3d.so.1"})
      .bind(physical_device_of, "vkd3d_get_vk_physical_device");
  PFN_vkGetPhysicalDeviceProperties describe = nullptr;
  SharedLibrary("Vulkan", {"libvulkan.so.1"}).bind(describe, "vkGetPhysicalDeviceProperties");
  VkPhysicalDeviceProperties about = {};
  describe(physical_device_of(device.get()), &about);
  add_if_usable(adapters, adapter_named(about.deviceName, about.vendorID, about.deviceID), *device);
}
#endif

}  // namespace

std::vector<Adapter> find_adapters() {
  std::vector<Adapter> adapters;
  add_adapters(adapters);
  if (adapters.empty()) {
    fail(Errc::backend_unavailable,
         "no adapter has Direct3D 12 with feature level 11.1 or resource binding tier 2");
  }
  std::ranges::stable_partition(adapters,
                                [](const auto& one) { return !one.traits.info.software; });
  return adapters;
}

}  // namespace plait::d3d12

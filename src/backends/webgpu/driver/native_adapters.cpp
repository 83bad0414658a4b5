// The adapters of wgpu-native.
#include <algorithm>

#include "backends/webgpu/driver/adapter.hpp"
#include "base/error.hpp"

namespace plait::webgpu {
namespace {

int rank_of(const Adapter& adapter) {
  switch (adapter.type) {
    case WGPUAdapterType_DiscreteGPU:
      return 0;
    case WGPUAdapterType_IntegratedGPU:
      return 1;
    case WGPUAdapterType_CPU:
      return 3;
    default:
      return 2;
  }
}

}  // namespace

std::vector<Adapter> find_adapters() {
  WGPUInstanceExtras extras = {};
  extras.chain.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras);
  // Not OpenGL: it lacks too much, and EGL writes to stderr where there is no display.
  // Nor Direct3D 12, which has a back end of its own, and would list each GPU a second time.
  extras.backends = WGPUInstanceBackend_Vulkan | WGPUInstanceBackend_Metal;
  // These flags leave out wgpu's check of indirect counts, since the clamp kernel limits them.
  extras.flags = WGPUInstanceFlag_DiscardHalLabels;
  WGPUInstanceDescriptor descriptor = {};
  descriptor.nextInChain = &extras.chain;
  Handle<WGPUInstance> instance(api().CreateInstance(&descriptor));

  std::vector<WGPUAdapter> handles;
  if (instance) handles.resize(api().InstanceEnumerateAdapters(instance.get(), nullptr, nullptr));
  if (handles.empty()) {
    fail(Errc::backend_unavailable,
         "wgpu-native finds no adapter; it needs a Vulkan or Metal driver");
  }
  api().InstanceEnumerateAdapters(instance.get(), nullptr, handles.data());
  std::vector<Adapter> adapters;
  adapters.reserve(handles.size());
  WGPUInstance kept = instance.release();
  for (WGPUAdapter handle : handles) adapters.emplace_back(kept, handle);
  std::stable_sort(adapters.begin(), adapters.end(),
                   [](const Adapter& a, const Adapter& b) { return rank_of(a) < rank_of(b); });
  return adapters;
}

// Never destroyed: drivers may be gone by the time static destructors run.
const std::vector<Adapter>& adapters() {
  static const auto* const found = new std::vector<Adapter>(find_adapters());
  return *found;
}

}  // namespace plait::webgpu

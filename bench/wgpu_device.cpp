#include "wgpu_device.hpp"

#include <cstring>
#include <stdexcept>
#include <string>

namespace plait::bench {
namespace {

Owned<WGPUAdapter> find_adapter(std::string_view name) {
  WGPUInstanceExtras extras = {};
  extras.chain.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras);
  extras.backends = WGPUInstanceBackend_Primary;
  extras.flags = WGPUInstanceFlag_Default;
  WGPUInstanceDescriptor descriptor = {};
  descriptor.nextInChain = &extras.chain;
  const auto instance = own(wgpuCreateInstance(&descriptor), wgpuInstanceRelease);
  std::vector<WGPUAdapter> all(wgpuInstanceEnumerateAdapters(instance.get(), nullptr, nullptr));
  if (!all.empty()) wgpuInstanceEnumerateAdapters(instance.get(), nullptr, all.data());

  Owned<WGPUAdapter> found = {nullptr, wgpuAdapterRelease};
  for (WGPUAdapter each : all) {
    auto adapter = own(each, wgpuAdapterRelease);
    WGPUAdapterInfo info = {};
    wgpuAdapterGetInfo(each, &info);
    if (!found && std::string_view(info.device.data, info.device.length) == name) {
      found = std::move(adapter);
    }
    wgpuAdapterInfoFreeMembers(info);
  }
  if (!found) throw std::runtime_error("wgpu-native has no adapter '" + std::string(name) + "'");
  return found;
}

Owned<WGPUDevice> open_device(std::string_view name, std::uint32_t immediate_bytes) {
  const auto adapter = find_adapter(name);
  WGPULimits limits = {};
  wgpuAdapterGetLimits(adapter.get(), &limits);
  limits.maxImmediateSize = immediate_bytes;
  const auto immediates = static_cast<WGPUFeatureName>(WGPUNativeFeature_Immediates);
  const WGPUDeviceDescriptor descriptor = {.requiredFeatureCount = immediate_bytes != 0 ? 1U : 0U,
                                           .requiredFeatures = &immediates,
                                           .requiredLimits = &limits};
  WGPUDevice device = nullptr;
  const auto keep = [](WGPURequestDeviceStatus, WGPUDevice opened, WGPUStringView, void* result,
                       void*) { *static_cast<WGPUDevice*>(result) = opened; };
  wgpuAdapterRequestDevice(adapter.get(), &descriptor,
                           {nullptr, WGPUCallbackMode_AllowSpontaneous, keep, &device, nullptr});
  if (device == nullptr) throw std::runtime_error("wgpu-native cannot open " + std::string(name));
  return own(device, wgpuDeviceRelease);
}

}  // namespace

WgpuDevice::WgpuDevice(std::string_view adapter, std::uint32_t immediate_bytes)
    : device_(open_device(adapter, immediate_bytes)),
      queue_(own(wgpuDeviceGetQueue(get()), wgpuQueueRelease)) {}

Owned<WGPUShaderModule> WgpuDevice::compile(std::string_view wgsl) const {
  WGPUShaderSourceWGSL source = {{nullptr, WGPUSType_ShaderSourceWGSL}, {wgsl.data(), wgsl.size()}};
  const WGPUShaderModuleDescriptor code = {&source.chain, {}};
  return own(wgpuDeviceCreateShaderModule(get(), &code), wgpuShaderModuleRelease);
}

Owned<WGPUBuffer> WgpuDevice::buffer(WGPUBufferUsage usage, std::size_t bytes) const {
  const WGPUBufferDescriptor descriptor = {nullptr, {}, usage, bytes, 0};
  return own(wgpuDeviceCreateBuffer(get(), &descriptor), wgpuBufferRelease);
}

void WgpuDevice::submit_and_wait(const std::function<void(WGPUCommandEncoder)>& encode) const {
  const auto encoder =
      own(wgpuDeviceCreateCommandEncoder(get(), nullptr), wgpuCommandEncoderRelease);
  encode(encoder.get());
  const auto list = own(wgpuCommandEncoderFinish(encoder.get(), nullptr), wgpuCommandBufferRelease);
  WGPUCommandBuffer handle = list.get();
  wgpuQueueSubmit(queue(), 1, &handle);
  wgpuDevicePoll(get(), 1, nullptr);
}

void WgpuDevice::read_bytes(std::span<std::byte> to, const Copy& copy) const {
  const auto results = buffer(WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst, to.size());
  submit_and_wait([&](WGPUCommandEncoder encoder) { copy(encoder, results.get()); });
  bool mapped = false;
  const auto note = [](WGPUMapAsyncStatus status, WGPUStringView, void* result, void*) {
    *static_cast<bool*>(result) = status == WGPUMapAsyncStatus_Success;
  };
  wgpuBufferMapAsync(results.get(), WGPUMapMode_Read, 0, to.size(),
                     {nullptr, WGPUCallbackMode_AllowProcessEvents, note, &mapped, nullptr});
  wgpuDevicePoll(get(), 1, nullptr);
  if (!mapped) throw std::runtime_error("wgpu-native cannot read its results back");
  std::memcpy(to.data(), wgpuBufferGetConstMappedRange(results.get(), 0, to.size()), to.size());
}

}  // namespace plait::bench

#include "wgpu_baseline.hpp"

#include <webgpu.h>
#include <wgpu.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace plait::bench {
namespace {

constexpr std::string_view kShader = R"(
@group(0) @binding(0) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] += 1.0; }
)";
constexpr std::uint32_t kGroups = WgpuBaseline::kElements / 256;
constexpr std::size_t kBytes = WgpuBaseline::kElements * sizeof(float);

template <class Object>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, void (*)(Object)>;

template <class Object>
Owned<Object> own(Object object, void (*release)(Object)) {
  return {object, release};
}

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

Owned<WGPUDevice> open_device(std::string_view name) {
  WGPUDevice device = nullptr;
  const auto keep = [](WGPURequestDeviceStatus, WGPUDevice opened, WGPUStringView, void* result,
                       void*) { *static_cast<WGPUDevice*>(result) = opened; };
  wgpuAdapterRequestDevice(find_adapter(name).get(), nullptr,
                           {nullptr, WGPUCallbackMode_AllowSpontaneous, keep, &device, nullptr});
  if (device == nullptr) throw std::runtime_error("wgpu-native cannot open " + std::string(name));
  return own(device, wgpuDeviceRelease);
}

Owned<WGPUComputePipeline> make_pipeline(WGPUDevice device) {
  WGPUShaderSourceWGSL source = {{nullptr, WGPUSType_ShaderSourceWGSL},
                                 {kShader.data(), kShader.size()}};
  const WGPUShaderModuleDescriptor code = {&source.chain, {}};
  const auto module = own(wgpuDeviceCreateShaderModule(device, &code), wgpuShaderModuleRelease);
  WGPUComputePipelineDescriptor descriptor = {};
  descriptor.compute.module = module.get();
  descriptor.compute.entryPoint = {"main", WGPU_STRLEN};
  return own(wgpuDeviceCreateComputePipeline(device, &descriptor), wgpuComputePipelineRelease);
}

Owned<WGPUBuffer> make_buffer(WGPUDevice device, WGPUBufferUsage usage, std::size_t bytes) {
  const WGPUBufferDescriptor descriptor = {nullptr, {}, usage, bytes, 0};
  return own(wgpuDeviceCreateBuffer(device, &descriptor), wgpuBufferRelease);
}

}  // namespace

struct WgpuBaseline::State {
  State(std::string_view adapter, std::size_t count)
      : device(open_device(adapter)), dispatches(count) {}

  template <class Encode>
  void submit_and_wait(const Encode& encode) const {
    const auto encoder =
        own(wgpuDeviceCreateCommandEncoder(device.get(), nullptr), wgpuCommandEncoderRelease);
    encode(encoder.get());
    const auto list =
        own(wgpuCommandEncoderFinish(encoder.get(), nullptr), wgpuCommandBufferRelease);
    WGPUCommandBuffer handle = list.get();
    wgpuQueueSubmit(queue.get(), 1, &handle);
    wgpuDevicePoll(device.get(), 1, nullptr);
  }

  Owned<WGPUDevice> device;
  Owned<WGPUQueue> queue = own(wgpuDeviceGetQueue(device.get()), wgpuQueueRelease);
  Owned<WGPUComputePipeline> pipeline = make_pipeline(device.get());
  std::vector<Owned<WGPUBuffer>> buffers;
  std::vector<Owned<WGPUBindGroup>> groups;
  std::size_t dispatches;
  std::size_t runs = 0;
};

WgpuBaseline::WgpuBaseline(std::string_view adapter, std::size_t dispatches, std::size_t chains)
    : state_(std::make_unique<State>(adapter, dispatches)) {
  WGPUDevice device = state_->device.get();
  const auto layout = own(wgpuComputePipelineGetBindGroupLayout(state_->pipeline.get(), 0),
                          wgpuBindGroupLayoutRelease);
  for (std::size_t chain = 0; chain < chains; ++chain) {
    state_->buffers.push_back(
        make_buffer(device, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc, kBytes));
    WGPUBindGroupEntry entry = {};
    entry.buffer = state_->buffers.back().get();
    entry.size = kBytes;
    const WGPUBindGroupDescriptor descriptor = {nullptr, {}, layout.get(), 1, &entry};
    state_->groups.push_back(
        own(wgpuDeviceCreateBindGroup(device, &descriptor), wgpuBindGroupRelease));
  }
}

WgpuBaseline::~WgpuBaseline() = default;

void WgpuBaseline::run() {
  const State& state = *state_;
  state.submit_and_wait([&](WGPUCommandEncoder encoder) {
    const auto pass =
        own(wgpuCommandEncoderBeginComputePass(encoder, nullptr), wgpuComputePassEncoderRelease);
    wgpuComputePassEncoderSetPipeline(pass.get(), state.pipeline.get());
    for (std::size_t index = 0; index < state.dispatches; ++index) {
      wgpuComputePassEncoderSetBindGroup(
          pass.get(), 0, state.groups[index % state.groups.size()].get(), 0, nullptr);
      wgpuComputePassEncoderDispatchWorkgroups(pass.get(), kGroups, 1, 1);
    }
    wgpuComputePassEncoderEnd(pass.get());
  });
  ++state_->runs;
}

void WgpuBaseline::check() {
  const State& state = *state_;
  const std::size_t chains = state.buffers.size();
  const auto results = make_buffer(
      state.device.get(), WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst, chains * kBytes);
  state.submit_and_wait([&](WGPUCommandEncoder encoder) {
    for (std::size_t chain = 0; chain < chains; ++chain) {
      wgpuCommandEncoderCopyBufferToBuffer(encoder, state.buffers[chain].get(), 0, results.get(),
                                           chain * kBytes, kBytes);
    }
  });
  bool mapped = false;
  const auto note = [](WGPUMapAsyncStatus status, WGPUStringView, void* result, void*) {
    *static_cast<bool*>(result) = status == WGPUMapAsyncStatus_Success;
  };
  wgpuBufferMapAsync(results.get(), WGPUMapMode_Read, 0, chains * kBytes,
                     {nullptr, WGPUCallbackMode_AllowProcessEvents, note, &mapped, nullptr});
  wgpuDevicePoll(state.device.get(), 1, nullptr);
  if (!mapped) throw std::runtime_error("wgpu-native cannot read its results back");

  const auto* values =
      static_cast<const float*>(wgpuBufferGetConstMappedRange(results.get(), 0, chains * kBytes));
  const std::size_t expected = state.runs * (state.dispatches / chains);
  if (!std::all_of(values, values + chains * kElements,
                   [&](float value) { return value == static_cast<float>(expected); })) {
    throw std::runtime_error("wgpu-native's results are not all " + std::to_string(expected));
  }
}

}  // namespace plait::bench

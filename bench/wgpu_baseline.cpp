#include "wgpu_baseline.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "wgpu_device.hpp"

namespace plait::bench {
namespace {

constexpr std::string_view kShader = R"(
@group(0) @binding(0) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] += 1.0; }
)";
constexpr std::uint32_t kGroups = WgpuBaseline::kElements / 256;
constexpr std::size_t kBytes = WgpuBaseline::kElements * sizeof(float);

Owned<WGPUComputePipeline> make_pipeline(const WgpuDevice& device) {
  const auto module = device.compile(kShader);
  WGPUComputePipelineDescriptor descriptor = {};
  descriptor.compute.module = module.get();
  descriptor.compute.entryPoint = {"main", WGPU_STRLEN};
  return own(wgpuDeviceCreateComputePipeline(device.get(), &descriptor),
             wgpuComputePipelineRelease);
}

}  // namespace

struct WgpuBaseline::State {
  State(std::string_view adapter, std::size_t count) : device(adapter), dispatches(count) {}

  WgpuDevice device;
  Owned<WGPUComputePipeline> pipeline = make_pipeline(device);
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
        state_->device.buffer(WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc, kBytes));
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
  state.device.submit_and_wait([&](WGPUCommandEncoder encoder) {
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
  const auto values = state.device.read<float>(
      chains * kElements, [&](WGPUCommandEncoder encoder, WGPUBuffer results) {
        for (std::size_t chain = 0; chain < chains; ++chain) {
          wgpuCommandEncoderCopyBufferToBuffer(encoder, state.buffers[chain].get(), 0, results,
                                               chain * kBytes, kBytes);
        }
      });
  const std::size_t expected = state.runs * (state.dispatches / chains);
  if (!std::all_of(values.begin(), values.end(),
                   [&](float value) { return value == static_cast<float>(expected); })) {
    throw std::runtime_error("wgpu-native's results are not all " + std::to_string(expected));
  }
}

}  // namespace plait::bench

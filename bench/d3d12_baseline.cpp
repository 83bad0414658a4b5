#include "d3d12_baseline.hpp"

#include <array>
#include <cstring>
#include <string_view>

#include "../src/backends/d3d12/driver/api.hpp"
#include "chains.hpp"
#include "harness.hpp"

#ifdef _WIN32
#include <d3dcompiler.h>
#else
#include <vkd3d_utils.h>
#endif

namespace plait::bench {
namespace {

using d3d12::Com;
using d3d12::receive;

constexpr std::size_t kLaneBytes = kElements * sizeof(float);
constexpr std::string_view kSpreadByHand = R"(
RWStructuredBuffer<float> from : register(u0);
RWStructuredBuffer<float> to : register(u1);
[numthreads(256, 1, 1)] void spread(uint3 id : SV_DispatchThreadID) {
  to[id.x] = min(from[(id.x + 1) % 4096], from[(id.x + 2081) % 4096]) + 1;
})";

void succeed(HRESULT status, const char* what) { require(SUCCEEDED(status), what); }

}  // namespace

struct D3d12Baseline::State {
  Com<ID3D12Resource> buffer(D3D12_HEAP_TYPE type, D3D12_RESOURCE_STATES state) const {
    const D3D12_HEAP_PROPERTIES heap = {type};
    D3D12_RESOURCE_DESC desc = {D3D12_RESOURCE_DIMENSION_BUFFER,
                                0,
                                2 * chains * kLaneBytes,
                                1,
                                1,
                                1,
                                DXGI_FORMAT_UNKNOWN,
                                {1, 0},
                                D3D12_TEXTURE_LAYOUT_ROW_MAJOR};
    if (type == D3D12_HEAP_TYPE_DEFAULT) desc.Flags = D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS;
    Com<ID3D12Resource> made;
    succeed(receive(made, device.get(), &ID3D12Device::CreateCommittedResource, &heap,
                    D3D12_HEAP_FLAG_NONE, &desc, state, nullptr),
            "a buffer");
    return made;
  }

  void make_pipeline() {
    std::array<D3D12_ROOT_PARAMETER, 2> parameters = {
        {{D3D12_ROOT_PARAMETER_TYPE_UAV}, {D3D12_ROOT_PARAMETER_TYPE_UAV}}};
    parameters[1].Descriptor = {1, 0};
    const D3D12_ROOT_SIGNATURE_DESC layout = {parameters.size(), parameters.data()};
    ID3DBlob* made = nullptr;
    succeed(D3D12SerializeRootSignature(&layout, D3D_ROOT_SIGNATURE_VERSION_1_0, &made, nullptr),
            "a layout");
    Com<ID3DBlob> blob(made);
    succeed(receive(root, device.get(), &ID3D12Device::CreateRootSignature, 0U,
                    blob->GetBufferPointer(), blob->GetBufferSize()),
            "a root signature");
    ID3DBlob* messages = nullptr;
    const HRESULT compiled =
        D3DCompile(kSpreadByHand.data(), kSpreadByHand.size(), nullptr, nullptr, nullptr, "spread",
                   "cs_5_0", 0, 0, &made, &messages);
    const Com<ID3DBlob> log(messages);
    succeed(compiled, log ? static_cast<const char*>(log->GetBufferPointer()) : "compiling");
    blob.reset(made);
    const D3D12_COMPUTE_PIPELINE_STATE_DESC desc = {
        root.get(), {blob->GetBufferPointer(), blob->GetBufferSize()}};
    succeed(receive(pipeline, device.get(), &ID3D12Device::CreateComputePipelineState, &desc),
            "a pipeline");
  }

  template <class Record>
  void run(const Record& record) {
    succeed(allocator->Reset(), "resetting");
    succeed(list->Reset(allocator.get(), pipeline.get()), "resetting");
    record();
    succeed(list->Close(), "recording");
    ID3D12CommandList* const work = list.get();
    queue->ExecuteCommandLists(1, &work);
    succeed(queue->Signal(fence.get(), ++submitted), "submitting");
  }

  std::size_t chains = 0;
  UINT64 submitted = 0;
  Com<ID3D12Device> device;
  Com<ID3D12CommandQueue> queue;
  Com<ID3D12CommandAllocator> allocator;
  Com<ID3D12GraphicsCommandList> list;
  Com<ID3D12Fence> fence;
  Com<ID3D12RootSignature> root;
  Com<ID3D12PipelineState> pipeline;
  Com<ID3D12Resource> lanes;
};

D3d12Baseline::D3d12Baseline(std::size_t chains) : state_(std::make_unique<State>()) {
  State& s = *state_;
  s.chains = chains;
  void* made = nullptr;
  succeed(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, d3d12::iid_of<ID3D12Device>(), &made),
          "a device");
  s.device.reset(static_cast<ID3D12Device*>(made));
  ID3D12Device* device = s.device.get();
  const D3D12_COMMAND_QUEUE_DESC desc = {D3D12_COMMAND_LIST_TYPE_DIRECT};
  succeed(receive(s.queue, device, &ID3D12Device::CreateCommandQueue, &desc), "a queue");
  succeed(receive(s.allocator, device, &ID3D12Device::CreateCommandAllocator, desc.Type),
          "an allocator");
  succeed(receive(s.list, device, &ID3D12Device::CreateCommandList, 0U, desc.Type,
                  s.allocator.get(), nullptr),
          "a list");
  succeed(s.list->Close(), "a list");
  succeed(receive(s.fence, device, &ID3D12Device::CreateFence, s.submitted, D3D12_FENCE_FLAG_NONE),
          "a fence");
  s.make_pipeline();
  s.lanes = s.buffer(D3D12_HEAP_TYPE_DEFAULT, D3D12_RESOURCE_STATE_COMMON);

  const auto zeroes = s.buffer(D3D12_HEAP_TYPE_UPLOAD, D3D12_RESOURCE_STATE_GENERIC_READ);
  succeed(zeroes->Map(0, nullptr, &made), "mapping");
  std::memset(made, 0, 2 * chains * kLaneBytes);
  s.run([&] {
    s.list->CopyBufferRegion(s.lanes.get(), 0, zeroes.get(), 0, 2 * chains * kLaneBytes);
  });
  wait();
}

D3d12Baseline::~D3d12Baseline() = default;

void D3d12Baseline::submit(std::size_t dispatches, std::size_t dispatches_per_barrier) {
  State& s = *state_;
  const UINT64 start = s.lanes->GetGPUVirtualAddress();
  const std::size_t lanes = 2 * s.chains;
  D3D12_RESOURCE_BARRIER barrier = {D3D12_RESOURCE_BARRIER_TYPE_UAV};
  barrier.UAV = {s.lanes.get()};
  s.run([&] {
    s.list->SetComputeRootSignature(s.root.get());
    for (std::size_t index = 0; index < dispatches; ++index) {
      if (index != 0 && index % dispatches_per_barrier == 0) s.list->ResourceBarrier(1, &barrier);
      s.list->SetComputeRootUnorderedAccessView(0, start + index % lanes * kLaneBytes);
      s.list->SetComputeRootUnorderedAccessView(1, start + (index + s.chains) % lanes * kLaneBytes);
      s.list->Dispatch(kElements / 256, 1, 1);
    }
  });
}

void D3d12Baseline::wait() {
  succeed(state_->fence->SetEventOnCompletion(state_->submitted, nullptr), "waiting");
}

std::vector<float> D3d12Baseline::read() {
  State& s = *state_;
  const auto copy = s.buffer(D3D12_HEAP_TYPE_READBACK, D3D12_RESOURCE_STATE_COPY_DEST);
  s.run([&] { s.list->CopyBufferRegion(copy.get(), 0, s.lanes.get(), 0, s.chains * kLaneBytes); });
  wait();
  void* mapped = nullptr;
  succeed(copy->Map(0, nullptr, &mapped), "mapping");
  const auto* first = static_cast<const float*>(mapped);
  return {first, first + s.chains * kElements};
}

}  // namespace plait::bench

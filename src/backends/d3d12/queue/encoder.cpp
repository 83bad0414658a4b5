#include "backends/d3d12/queue/encoder.hpp"

#include <algorithm>
#include <bit>

#include "base/math.hpp"

namespace plait::d3d12 {
namespace {

void describe_buffer(ID3D12Device& device, const Slot& slot, const Range& range,
                     D3D12_CPU_DESCRIPTOR_HANDLE place) {
  const std::uint64_t first = range.window() / 4;
  const auto words =
      static_cast<UINT>(std::min(range.buffer->bytes - range.window(), kLargestWindow) / 4);
  if (slot.letter() == 'u') {
    D3D12_UNORDERED_ACCESS_VIEW_DESC desc = {DXGI_FORMAT_R32_TYPELESS, D3D12_UAV_DIMENSION_BUFFER};
    desc.Buffer = {first, words, 0, 0, D3D12_BUFFER_UAV_FLAG_RAW};
    return device.CreateUnorderedAccessView(range.buffer->native.get(), nullptr, &desc, place);
  }
  D3D12_SHADER_RESOURCE_VIEW_DESC desc = {DXGI_FORMAT_R32_TYPELESS, D3D12_SRV_DIMENSION_BUFFER,
                                          D3D12_DEFAULT_SHADER_4_COMPONENT_MAPPING};
  desc.Buffer = {first, words, 0, D3D12_BUFFER_SRV_FLAG_RAW};
  device.CreateShaderResourceView(range.buffer->native.get(), &desc, place);
}

}  // namespace

const Kernel& Shared::kernel(BuiltIn which) {
  std::optional<Kernel>& kernel = kernels_.at(static_cast<std::size_t>(which));
  if (!kernel) {
    kernel.emplace(context, std::make_shared<hal::Artifact>(
                                built_in_artifact(which, {hal::Format::direct3d})));
  }
  return *kernel;
}

std::shared_ptr<const Buffer> Shared::scratch(Scratch use, std::uint64_t bytes) {
  std::weak_ptr<const Buffer>& known = scratch_.at(static_cast<std::size_t>(use));
  std::shared_ptr<const Buffer> buffer = known.lock();
  if (!buffer || buffer->bytes < bytes) {
    constexpr std::uint64_t kStep = D3D12_DEFAULT_RESOURCE_PLACEMENT_ALIGNMENT;
    known = buffer = context.create_buffer(Pool::device, round_up(bytes, kStep));
  }
  return buffer;
}

const Buffer& Encoder::scratch(Shared::Scratch use, std::uint64_t bytes) {
  const std::shared_ptr<const Buffer> buffer = shared_.scratch(use, bytes);
  list.hold(buffer);
  return *buffer;
}

void Encoder::find_buffer(const ShaderStage::Use& use, std::span<const hal::Binding> bindings,
                          BoundBuffers& found) {
  using enum Shared::Scratch;
  const hal::Binding& binding =
      use.binding == ShaderStage::Use::kReport ? batch.report : bindings[use.binding];
  if (binding.bytes != 0) {
    return found.add(range_of(binding), binding.memory->address + binding.offset);
  }
  // Code that checks its indices never reaches it, so its address does not matter.
  found.add({&scratch(use.slot.letter() == 'u' ? placeholder : read_placeholder, 1)}, 0);
}

void Encoder::need_textures(const ShaderStage& stage, const std::byte* block) {
  for (const ShaderStage::Use& use : stage.textures) {
    barriers.need(static_cast<const View&>(object_at(block + use.from)),
                  use.slot.letter() == 'u' ? D3D12_RESOURCE_STATE_UNORDERED_ACCESS : kShaderRead);
  }
}

void Encoder::set_pipeline(const Pipeline& pipeline, ID3D12PipelineState* state) {
  const auto has_table = [](const ShaderStage& stage) {
    return stage.has_view_table() || !stage.samplers.empty();
  };
  if (std::ranges::any_of(pipeline.stages(), has_table) && list.reserve_descriptors()) {
    forget_bindings();
  }
  computes_ = pipeline.computes();
  if (ID3D12RootSignature* root = pipeline.root_signature(); root != bound_.root_signature) {
    bound_ = {root};
    computes_ ? native.SetComputeRootSignature(root) : native.SetGraphicsRootSignature(root);
  }
  if (std::exchange(bound_.state, state) != state) native.SetPipelineState(state);
}

void Encoder::set_root_buffer(UINT parameter, const Slot& slot, std::uint64_t address) {
  if (std::exchange(bound_.roots.at(parameter), address) == address) return;
  if (computes_) return native.SetComputeRootUnorderedAccessView(parameter, address);
  if (slot.letter() == 'u') return native.SetGraphicsRootUnorderedAccessView(parameter, address);
  native.SetGraphicsRootShaderResourceView(parameter, address);
}

std::optional<CommandList::Table> Encoder::set_table(UINT parameter,
                                                     D3D12_DESCRIPTOR_HEAP_TYPE type,
                                                     std::vector<std::uint64_t> contents) {
  if (bound_.tables[parameter] == contents) return std::nullopt;
  const CommandList::Table table = list.add_table(type, contents.size());
  bound_.tables[parameter] = std::move(contents);
  computes_ ? native.SetComputeRootDescriptorTable(parameter, table.device)
            : native.SetGraphicsRootDescriptorTable(parameter, table.device);
  return table;
}

void Encoder::bind_views(UINT parameter, const ShaderStage& stage, const Arguments& arguments) {
  const auto view_for = [&](const ShaderStage::Use& use) -> const View& {
    return static_cast<const View&>(object_at(arguments.block + use.from));
  };
  const auto ranges = arguments.buffers.subspan(stage.root_buffers);
  std::vector<std::uint64_t> contents;
  for (const Range& range : ranges) contents.push_back(range.buffer->address + range.window());
  for (const auto& use : stage.textures) contents.push_back(view_for(use).id);
  const auto table = set_table(parameter, D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV, contents);
  if (!table) return;
  ID3D12Device& device = context().device();
  std::size_t at = 0;
  for (; at < ranges.size(); ++at) {
    describe_buffer(device, stage.buffers[stage.root_buffers + at].slot, ranges[at], table->at(at));
  }
  for (const auto& use : stage.textures) {
    const View& view = view_for(use);
    ID3D12Resource* texture = texture_of(view).native.get();
    if (use.slot.letter() == 'u') {
      device.CreateUnorderedAccessView(texture, nullptr, &view.storage, table->at(at++));
    } else {
      device.CreateShaderResourceView(texture, &view.sampled, table->at(at++));
    }
  }
}

void Encoder::bind_samplers(UINT parameter, const ShaderStage& stage, const std::byte* block) {
  std::vector<std::uint64_t> contents;
  for (const auto& use : stage.samplers) {
    const bool nearest = use.slot.kind == Slot::Kind::nearest_sampler;
    contents.push_back(2 * object_at(block + use.from).id + (nearest ? 1 : 0));
  }
  const auto table = set_table(parameter, D3D12_DESCRIPTOR_HEAP_TYPE_SAMPLER, contents);
  for (std::size_t at = 0; table && at < contents.size(); ++at) {
    const ShaderStage::Use& use = stage.samplers[at];
    D3D12_SAMPLER_DESC desc = static_cast<const Sampler&>(object_at(block + use.from)).desc;
    if (use.slot.kind == Slot::Kind::nearest_sampler) desc.Filter = D3D12_FILTER_MIN_MAG_MIP_POINT;
    context().device().CreateSampler(&desc, table->at(at));
  }
}

void Encoder::bind(const ShaderStage& stage, const Arguments& arguments) {
  UINT parameter = stage.first_parameter;
  const std::uint64_t block = list.add_block(batch, stage, arguments);
  computes_ ? native.SetComputeRootConstantBufferView(parameter, block)
            : native.SetGraphicsRootConstantBufferView(parameter, block);
  for (std::size_t at = 0; at < stage.root_buffers; ++at) {
    const Range& range = arguments.buffers[at];
    set_root_buffer(++parameter, stage.buffers[at].slot, range.buffer->address + range.window());
  }
  if (stage.has_view_table()) bind_views(++parameter, stage, arguments);
  if (!stage.samplers.empty()) bind_samplers(++parameter, stage, arguments.block);
}

}  // namespace plait::d3d12

#include "backends/d3d12/driver/pipeline.hpp"

#include <algorithm>
#include <deque>

#include "backends/common/built_ins.hpp"
#include "base/error.hpp"
#include "compiler/hlsl/compile.hpp"
#include "shader/driver_limits.hpp"

namespace plait::d3d12 {
namespace {

using compiler::hlsl::Bytecode;

// What the first stage has of a root signature. A fragment shader has the rest.
constexpr std::size_t kRootWords = D3D12_MAX_ROOT_COST - 4;

D3D12_DESCRIPTOR_RANGE range_for(const Slot& slot) {
  const auto type = slot.letter() == 's'   ? D3D12_DESCRIPTOR_RANGE_TYPE_SAMPLER
                    : slot.letter() == 't' ? D3D12_DESCRIPTOR_RANGE_TYPE_SRV
                                           : D3D12_DESCRIPTOR_RANGE_TYPE_UAV;
  return {type, 1, slot.index, 0, D3D12_DESCRIPTOR_RANGE_OFFSET_APPEND};
}

// What the source must be told of the formats of the storage textures that it loads.
std::string definitions_for(const ShaderStage& stage, const std::byte* block,
                            const std::string& kernel) {
  std::string definitions;
  for (const auto& [slot, binding, from] : stage.textures) {
    if (slot.kind <= Slot::Kind::storage_texture) continue;
    const auto& view = static_cast<const View&>(object_at(block + from));
    const std::string_view format = to_string(view.texture->info.format);
    if (!view.can_be_loaded) {
      fail(Errc::unsupported, "'{}' reads a storage texture of {}, which this device only writes",
           kernel, format);
    }
    if (slot.kind != Slot::Kind::loaded_float_texture || !format.ends_with("norm")) continue;
    definitions +=
        text("#define PLAIT_RANGE_{} {}\n", slot.index, format.substr(format.size() - 5));
  }
  return definitions;
}

}  // namespace

ShaderStage::ShaderStage(const hal::Artifact& artifact)
    : program(compiler::hlsl::program_in(artifact.code, artifact.signature)) {
  const hal::Signature& signature = artifact.signature;
  for (const Slot& slot : program.slots) {
    Use use = {slot, Use::kReport, signature.report};
    if (slot.kind != Slot::Kind::draw_counts && slot.parameter < signature.parameters.size()) {
      const auto before = std::span(signature.parameters).first(slot.parameter);
      use.binding = static_cast<std::uint32_t>(
          std::ranges::count_if(before, [](const auto& one) { return one.access.has_value(); }));
      use.from = signature.placements[slot.parameter].offset;
    }
    (slot.is_buffer() ? buffers : slot.letter() == 's' ? samplers : textures).push_back(use);
  }
  // A root descriptor takes two words, and a table one. Only a table's descriptor has bounds, which
  // a fragment shader needs: FXC runs both sides of a branch that has a gradient.
  if (program.stage != Stage::fragment)
    root_buffers = std::min(buffers.size(), (kRootWords - 4) / 2);
}

Pipeline::Pipeline(const Context& context, const std::shared_ptr<const hal::Artifact>& first,
                   const hal::Artifact* second)
    : hal::Kernel(first), context_(context) {
  stages_.emplace_back(*first);
  if (second != nullptr) stages_.emplace_back(*second);
  if (context.adapter().is_lavapipe()) {
    for (const ShaderStage& stage : stages_) {
      require_local_memory(artifact().name, stage.program.local_bytes, true);
      require_shallow(artifact().name, stage.program.depth);
    }
  }
  settle_bytecode();
  create_root_signature();
}

// Compiles the stages that have only their source. One pipeline cannot have both DXBC and DXIL.
void Pipeline::settle_bytecode() {
  const bool own = is_built_in(artifact());
  const bool takes_dxil = context_.adapter().traits.target.arch != compiler::hlsl::kDxbc;
  Bytecode kind = takes_dxil && !own ? Bytecode::dxil : Bytecode::dxbc;
  for (const ShaderStage& stage : stages_) {
    if (stage.program.kind != Bytecode::none) kind = stage.program.kind;
  }
  for (ShaderStage& stage : stages_) {
    Program& program = stage.program;
    if (std::exchange(program.kind, kind) == kind && !program.bytecode.empty()) continue;
    program.bytecode =
        own ? compiler::hlsl::compile_own(program) : compiler::hlsl::compile(program, kind);
  }
}

void Pipeline::create_root_signature() {
  std::vector<D3D12_ROOT_PARAMETER> parameters;
  std::deque<std::vector<D3D12_DESCRIPTOR_RANGE>> tables;
  for (ShaderStage& stage : stages_) {
    const auto visibility = computes()                             ? D3D12_SHADER_VISIBILITY_ALL
                            : stage.program.stage == Stage::vertex ? D3D12_SHADER_VISIBILITY_VERTEX
                                                                   : D3D12_SHADER_VISIBILITY_PIXEL;
    const auto add = [&](D3D12_ROOT_PARAMETER_TYPE type) -> D3D12_ROOT_PARAMETER& {
      return parameters.emplace_back(
          D3D12_ROOT_PARAMETER{.ParameterType = type, .ShaderVisibility = visibility});
    };
    const auto add_table = [&](std::span<const ShaderStage::Use> some,
                               std::span<const ShaderStage::Use> more) {
      auto& ranges = tables.emplace_back();
      for (const auto& use : some) ranges.push_back(range_for(use.slot));
      for (const auto& use : more) ranges.push_back(range_for(use.slot));
      if (ranges.empty()) return;
      add(D3D12_ROOT_PARAMETER_TYPE_DESCRIPTOR_TABLE).DescriptorTable = {
          static_cast<UINT>(ranges.size()), ranges.data()};
    };
    stage.first_parameter = static_cast<UINT>(parameters.size());
    add(D3D12_ROOT_PARAMETER_TYPE_CBV).Descriptor = {0, 0};
    for (const auto& use : std::span(stage.buffers).first(stage.root_buffers)) {
      add(use.slot.letter() == 't' ? D3D12_ROOT_PARAMETER_TYPE_SRV : D3D12_ROOT_PARAMETER_TYPE_UAV)
          .Descriptor = {use.slot.index, 0};
    }
    add_table(std::span(stage.buffers).subspan(stage.root_buffers), stage.textures);
    add_table(stage.samplers, {});
  }
  root_signature_ = context_.root_signature(
      {.NumParameters = static_cast<UINT>(parameters.size()),
       .pParameters = parameters.data(),
       .Flags = computes() ? D3D12_ROOT_SIGNATURE_FLAG_NONE
                           : D3D12_ROOT_SIGNATURE_FLAG_ALLOW_INPUT_ASSEMBLER_INPUT_LAYOUT});
}

ID3D12PipelineState* Pipeline::state(const std::byte* block, std::uint16_t index_bytes) const {
  Variant variant = {{}, index_bytes};
  for (std::size_t at = 0; at < stages_.size() && block != nullptr; ++at) {
    variant.first[at] = definitions_for(stages_[at], block, artifact().name);
  }
  Com<ID3D12PipelineState>& known = states_[variant];
  if (known) return known.get();
  std::array<std::string, 2> compiled;
  std::array<D3D12_SHADER_BYTECODE, 2> code = {};
  for (std::size_t at = 0; at < stages_.size(); ++at) {
    Program program = stages_[at].program;
    program.source.insert(0, variant.first[at]);
    compiled[at] = variant.first[at].empty() ? std::move(program.bytecode)
                                             : compiler::hlsl::compile(program, program.kind);
    code[at] = {compiled[at].data(), compiled[at].size()};
  }
  known = create_state(std::span(code).first(stages_.size()), index_bytes);
  return known.get();
}

Kernel::Kernel(const Context& context, const std::shared_ptr<const hal::Artifact>& artifact)
    : Pipeline(context, artifact, nullptr) {
  state(nullptr);
}

Com<ID3D12PipelineState> Kernel::create_state(std::span<const D3D12_SHADER_BYTECODE> code,
                                              std::uint16_t /*index_bytes*/) const {
  const D3D12_COMPUTE_PIPELINE_STATE_DESC desc = {root_signature(), code[0]};
  Com<ID3D12PipelineState> made;
  context().check(
      receive(made, &context().device(), &ID3D12Device::CreateComputePipelineState, &desc),
      text("load kernel '{}'", artifact().name), Errc::compile_failed);
  return made;
}

}  // namespace plait::d3d12

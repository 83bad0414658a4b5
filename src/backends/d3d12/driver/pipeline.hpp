// Kernels, and what they share with render pipelines: where each stage finds its arguments.
//
// A stage has, in this order of root parameters: its block, as many buffers as fit, a table of its
// other buffers and its textures, and a table of its samplers. It lacks a table that would be
// empty.
#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "backends/d3d12/driver/context.hpp"
#include "compiler/hlsl/program.hpp"

namespace plait::d3d12 {

using compiler::hlsl::Program;
using compiler::hlsl::Slot;

struct ShaderStage {
  struct Use {
    static constexpr std::uint32_t kReport = ~0U;

    Slot slot;
    std::uint32_t binding = 0;  ///< Among those of the command's parameters, or kReport.
    std::uint32_t from = 0;     ///< Its place in the command's argument block.
  };

  explicit ShaderStage(const hal::Artifact& artifact);

  bool has_view_table() const { return buffers.size() > root_buffers || !textures.empty(); }

  Program program;
  std::vector<Use> buffers, textures, samplers;
  std::size_t root_buffers = 0;  ///< The first of `buffers`.
  UINT first_parameter = 0;
};

class Pipeline : public hal::Kernel {
 public:
  std::span<const ShaderStage> stages() const { return stages_; }
  ID3D12RootSignature* root_signature() const { return root_signature_; }
  bool computes() const { return signature().stage == Stage::compute; }

  /// For the textures in this argument block, and indices of this width in a strip. It may compile.
  /// Calls must not overlap.
  ID3D12PipelineState* state(const std::byte* block, std::uint16_t index_bytes = 0) const;

 protected:
  /// `second` is a fragment shader, or null. A constructor then calls state() for a null block.
  Pipeline(const Context& context, const std::shared_ptr<const hal::Artifact>& first,
           const hal::Artifact* second);

  /// `code` has an element for each stage.
  virtual Com<ID3D12PipelineState> create_state(std::span<const D3D12_SHADER_BYTECODE> code,
                                                std::uint16_t index_bytes) const = 0;
  const Context& context() const { return context_; }

 private:
  void settle_bytecode();
  void create_root_signature();

  // The definitions that each stage is compiled with, and the width of indices.
  using Variant = std::pair<std::array<std::string, 2>, std::uint16_t>;

  const Context& context_;
  std::vector<ShaderStage> stages_;
  ID3D12RootSignature* root_signature_ = nullptr;
  mutable std::map<Variant, Com<ID3D12PipelineState>> states_;
};

class Kernel final : public Pipeline {
 public:
  Kernel(const Context& context, const std::shared_ptr<const hal::Artifact>& artifact);

 private:
  Com<ID3D12PipelineState> create_state(std::span<const D3D12_SHADER_BYTECODE> code,
                                        std::uint16_t index_bytes) const override;
};

}  // namespace plait::d3d12

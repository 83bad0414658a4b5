#pragma once

#include "backends/d3d12/driver/pipeline.hpp"

namespace plait::d3d12 {

/// All of a pipeline's description but its root signature, its code and its vertex inputs.
D3D12_GRAPHICS_PIPELINE_STATE_DESC fixed_state_of(const hal::RenderPipelineInfo& info);
void set_draw_state(ID3D12GraphicsCommandList& list, const hal::DrawState& state);

class RenderPipeline final : public Pipeline {
 public:
  RenderPipeline(const Context& context, const hal::RenderPipelineInfo& info);

  const hal::RenderPipelineInfo& info() const { return info_; }
  D3D12_PRIMITIVE_TOPOLOGY topology() const;
  bool draws_strips() const {
    return info_.topology == Topology::line_strip || info_.topology == Topology::triangle_strip;
  }

 private:
  Com<ID3D12PipelineState> create_state(std::span<const D3D12_SHADER_BYTECODE> code,
                                        std::uint16_t index_bytes) const override;

  hal::RenderPipelineInfo info_;
};

}  // namespace plait::d3d12

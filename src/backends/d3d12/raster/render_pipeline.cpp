#include "backends/d3d12/raster/render_pipeline.hpp"

#include "backends/d3d12/raster/formats.hpp"
#include "base/error.hpp"

namespace plait::d3d12 {
namespace {

// `choices` are in the order of the enumerators.
template <class Enum, class Native>
Native native_for(Enum value, std::initializer_list<Native> choices) {
  return std::data(choices)[static_cast<std::size_t>(value)];
}

// The equation of alpha may not name a colour.
D3D12_BLEND blend_factor(BlendFactor factor, bool of_alpha) {
  using enum BlendFactor;
  if (of_alpha) {
    if (factor == source || factor == one_minus_source) {
      factor = factor == source ? source_alpha : one_minus_source_alpha;
    } else if (factor == target || factor == one_minus_target) {
      factor = factor == target ? target_alpha : one_minus_target_alpha;
    }
  }
  return native_for(
      factor, {D3D12_BLEND_ZERO, D3D12_BLEND_ONE, D3D12_BLEND_SRC_COLOR, D3D12_BLEND_INV_SRC_COLOR,
               D3D12_BLEND_SRC_ALPHA, D3D12_BLEND_INV_SRC_ALPHA, D3D12_BLEND_DEST_COLOR,
               D3D12_BLEND_INV_DEST_COLOR, D3D12_BLEND_DEST_ALPHA, D3D12_BLEND_INV_DEST_ALPHA,
               D3D12_BLEND_BLEND_FACTOR, D3D12_BLEND_INV_BLEND_FACTOR});
}

D3D12_RENDER_TARGET_BLEND_DESC blend_of(const ColorTarget& target) {
  const auto operation = [](BlendOp op) {
    return native_for(op, {D3D12_BLEND_OP_ADD, D3D12_BLEND_OP_SUBTRACT, D3D12_BLEND_OP_REV_SUBTRACT,
                           D3D12_BLEND_OP_MIN, D3D12_BLEND_OP_MAX});
  };
  const auto [color, alpha] = target.blend.value_or(Blend());
  return {.BlendEnable = target.blend.has_value() ? TRUE : FALSE,
          .SrcBlend = blend_factor(color.source, false),
          .DestBlend = blend_factor(color.target, false),
          .BlendOp = operation(color.op),
          .SrcBlendAlpha = blend_factor(alpha.source, true),
          .DestBlendAlpha = blend_factor(alpha.target, true),
          .BlendOpAlpha = operation(alpha.op),
          .LogicOp = D3D12_LOGIC_OP_NOOP,
          .RenderTargetWriteMask = target.write_mask};
}

D3D12_DEPTH_STENCILOP_DESC face_of(const Stencil& stencil) {
  const auto operation = [](StencilOp op) {
    return native_for(
        op, {D3D12_STENCIL_OP_KEEP, D3D12_STENCIL_OP_ZERO, D3D12_STENCIL_OP_REPLACE,
             D3D12_STENCIL_OP_INVERT, D3D12_STENCIL_OP_INCR_SAT, D3D12_STENCIL_OP_DECR_SAT,
             D3D12_STENCIL_OP_INCR, D3D12_STENCIL_OP_DECR});
  };
  return {operation(stencil.fail), operation(stencil.depth_fail), operation(stencil.pass),
          native_comparison(stencil.compare)};
}

}  // namespace

D3D12_GRAPHICS_PIPELINE_STATE_DESC fixed_state_of(const hal::RenderPipelineInfo& info) {
  const DepthTarget depth = info.depth.value_or(DepthTarget());
  const bool has_stencil = info.depth && info_of(depth.format).stencil;
  D3D12_GRAPHICS_PIPELINE_STATE_DESC desc = {
      .BlendState = {info.alpha_to_coverage ? TRUE : FALSE, TRUE},
      .SampleMask = ~0U,
      .RasterizerState = {.FillMode = D3D12_FILL_MODE_SOLID,
                          .CullMode = native_for(
                              info.cull,
                              {D3D12_CULL_MODE_NONE, D3D12_CULL_MODE_BACK, D3D12_CULL_MODE_FRONT}),
                          .FrontCounterClockwise = info.front_clockwise ? FALSE : TRUE,
                          .DepthBias = depth.bias,
                          .SlopeScaledDepthBias = depth.slope_bias,
                          .DepthClipEnable = TRUE,
                          .MultisampleEnable = info.samples > 1 ? TRUE : FALSE},
      .DepthStencilState = {.DepthEnable = info.depth ? TRUE : FALSE,
                            .DepthWriteMask = info.depth && depth.write
                                                  ? D3D12_DEPTH_WRITE_MASK_ALL
                                                  : D3D12_DEPTH_WRITE_MASK_ZERO,
                            .DepthFunc = native_comparison(depth.compare),
                            .StencilEnable = has_stencil ? TRUE : FALSE,
                            .StencilReadMask = depth.stencil_read_mask,
                            .StencilWriteMask = depth.stencil_write_mask,
                            .FrontFace = face_of(depth.stencil),
                            .BackFace = face_of(depth.back_stencil.value_or(depth.stencil))},
      .PrimitiveTopologyType =
          info.topology == Topology::points     ? D3D12_PRIMITIVE_TOPOLOGY_TYPE_POINT
          : info.topology < Topology::triangles ? D3D12_PRIMITIVE_TOPOLOGY_TYPE_LINE
                                                : D3D12_PRIMITIVE_TOPOLOGY_TYPE_TRIANGLE,
      .NumRenderTargets = static_cast<UINT>(info.targets.size()),
      .DSVFormat = info.depth ? native_format(depth.format) : DXGI_FORMAT_UNKNOWN,
      .SampleDesc = {info.samples, 0}};
  for (std::size_t at = 0; at < hal::kMaxColorTargets; ++at) {
    const bool used = at < info.targets.size();
    desc.BlendState.RenderTarget[at] = blend_of(used ? info.targets[at] : ColorTarget());
    if (used) desc.RTVFormats[at] = native_format(info.targets[at].format);
  }
  return desc;
}

void set_draw_state(ID3D12GraphicsCommandList& list, const hal::DrawState& state) {
  const Viewport& view = state.viewport;
  const D3D12_VIEWPORT viewport = {view.x,      view.y,         view.width,
                                   view.height, view.min_depth, view.max_depth};
  const auto [x, y, width, height] = state.scissor;
  const D3D12_RECT scissor = {static_cast<LONG>(x), static_cast<LONG>(y),
                              static_cast<LONG>(x + width), static_cast<LONG>(y + height)};
  list.RSSetViewports(1, &viewport);
  list.RSSetScissorRects(1, &scissor);
  list.OMSetBlendFactor(state.blend_constant.data());
  list.OMSetStencilRef(state.stencil_reference);
}

RenderPipeline::RenderPipeline(const Context& context, const hal::RenderPipelineInfo& info)
    : Pipeline(context, info.vertex, info.fragment.get()), info_(info) {
  state(nullptr);
}

D3D12_PRIMITIVE_TOPOLOGY RenderPipeline::topology() const {
  return native_for(info_.topology,
                    {D3D_PRIMITIVE_TOPOLOGY_POINTLIST, D3D_PRIMITIVE_TOPOLOGY_LINELIST,
                     D3D_PRIMITIVE_TOPOLOGY_LINESTRIP, D3D_PRIMITIVE_TOPOLOGY_TRIANGLELIST,
                     D3D_PRIMITIVE_TOPOLOGY_TRIANGLESTRIP});
}

Com<ID3D12PipelineState> RenderPipeline::create_state(std::span<const D3D12_SHADER_BYTECODE> code,
                                                      std::uint16_t index_bytes) const {
  std::vector<D3D12_INPUT_ELEMENT_DESC> inputs;
  for (const auto& [location, buffer, offset, format] : info_.attributes) {
    const bool per_instance = info_.vertex_buffers[buffer].per_instance;
    inputs.push_back({"AT", location, native_format(format), buffer, offset,
                      per_instance ? D3D12_INPUT_CLASSIFICATION_PER_INSTANCE_DATA
                                   : D3D12_INPUT_CLASSIFICATION_PER_VERTEX_DATA,
                      per_instance ? 1U : 0U});
  }
  D3D12_GRAPHICS_PIPELINE_STATE_DESC desc = fixed_state_of(info_);
  desc.pRootSignature = root_signature();
  desc.VS = code[0];
  if (code.size() > 1) desc.PS = code[1];
  desc.InputLayout = {inputs.data(), static_cast<UINT>(inputs.size())};
  desc.IBStripCutValue = index_bytes == 0   ? D3D12_INDEX_BUFFER_STRIP_CUT_VALUE_DISABLED
                         : index_bytes == 2 ? D3D12_INDEX_BUFFER_STRIP_CUT_VALUE_0xFFFF
                                            : D3D12_INDEX_BUFFER_STRIP_CUT_VALUE_0xFFFFFFFF;
  Com<ID3D12PipelineState> made;
  context().check(
      receive(made, &context().device(), &ID3D12Device::CreateGraphicsPipelineState, &desc),
      text("make the pipeline of '{}'", artifact().name), Errc::unsupported);
  return made;
}

}  // namespace plait::d3d12

#include "backends/webgpu/raster/render_pipeline.hpp"

#include <algorithm>

#include "backends/webgpu/kernels/merging.hpp"
#include "backends/webgpu/textures/formats.hpp"
#include "backends/webgpu/textures/textures.hpp"
#include "base/error.hpp"

namespace plait::webgpu {
namespace {

WGPUBlendComponent blend_component(const BlendEquation& equation) {
  const auto factor = [](BlendFactor which) {
    return pick(which,
                {WGPUBlendFactor_Zero, WGPUBlendFactor_One, WGPUBlendFactor_Src,
                 WGPUBlendFactor_OneMinusSrc, WGPUBlendFactor_SrcAlpha,
                 WGPUBlendFactor_OneMinusSrcAlpha, WGPUBlendFactor_Dst, WGPUBlendFactor_OneMinusDst,
                 WGPUBlendFactor_DstAlpha, WGPUBlendFactor_OneMinusDstAlpha,
                 WGPUBlendFactor_Constant, WGPUBlendFactor_OneMinusConstant});
  };
  return {pick(equation.op, {WGPUBlendOperation_Add, WGPUBlendOperation_Subtract,
                             WGPUBlendOperation_ReverseSubtract, WGPUBlendOperation_Min,
                             WGPUBlendOperation_Max}),
          factor(equation.source), factor(equation.target)};
}

WGPUStencilFaceState stencil_face(Stencil stencil) {
  // wgpu 29 sets Vulkan's stencil reference only if an operation uses it, but Vulkan needs it
  // whenever the stencil test is on. So use it in the operation for a failure, which cannot happen.
  if (stencil != Stencil{} && stencil.compare == Compare::always) stencil.fail = StencilOp::replace;
  const auto operation = [](StencilOp op) {
    return pick(op, {WGPUStencilOperation_Keep, WGPUStencilOperation_Zero,
                     WGPUStencilOperation_Replace, WGPUStencilOperation_Invert,
                     WGPUStencilOperation_IncrementClamp, WGPUStencilOperation_DecrementClamp,
                     WGPUStencilOperation_IncrementWrap, WGPUStencilOperation_DecrementWrap});
  };
  return {to_wgpu(stencil.compare), operation(stencil.fail), operation(stencil.depth_fail),
          operation(stencil.pass)};
}

// The fixed state. `descriptor` points into it.
struct FixedState {
  FixedState(const hal::RenderPipelineInfo& info, std::uint16_t index_bytes)
      : attributes(info.vertex_buffers.size()) {
    for (const auto& [location, buffer, offset, format] : info.attributes) {
      attributes[buffer].push_back({nullptr, native(format).vertex, offset, location});
    }
    for (const auto& [stride, per_instance] : info.vertex_buffers) {
      const auto& own = attributes[buffers.size()];
      buffers.push_back({nullptr,
                         per_instance ? WGPUVertexStepMode_Instance : WGPUVertexStepMode_Vertex,
                         stride, own.size(), own.data()});
    }
    descriptor.vertex.bufferCount = buffers.size();
    descriptor.vertex.buffers = buffers.data();
    descriptor.primitive = {
        .topology = pick(info.topology,
                         {WGPUPrimitiveTopology_PointList, WGPUPrimitiveTopology_LineList,
                          WGPUPrimitiveTopology_LineStrip, WGPUPrimitiveTopology_TriangleList,
                          WGPUPrimitiveTopology_TriangleStrip}),
        .stripIndexFormat = index_format(index_bytes),
        .frontFace = info.front_clockwise ? WGPUFrontFace_CW : WGPUFrontFace_CCW,
        .cullMode = pick(info.cull, {WGPUCullMode_None, WGPUCullMode_Back, WGPUCullMode_Front})};
    descriptor.multisample = {nullptr, info.samples, ~0U, info.alpha_to_coverage};
    if (info.depth) set_depth(*info.depth);
    for (const ColorTarget& target : info.targets) add_target(target);
    if (info.fragment) descriptor.fragment = &fragment;
  }
  FixedState(const FixedState&) = delete;
  FixedState& operator=(const FixedState&) = delete;

  void set_depth(const DepthTarget& target) {
    depth = {.format = native(target.format).texture,
             .depthWriteEnabled = target.write ? WGPUOptionalBool_True : WGPUOptionalBool_False,
             .depthCompare = to_wgpu(target.compare),
             .stencilFront = stencil_face(target.stencil),
             .stencilBack = stencil_face(target.back_stencil.value_or(target.stencil)),
             .stencilReadMask = target.stencil_read_mask,
             .stencilWriteMask = target.stencil_write_mask,
             .depthBias = target.bias,
             .depthBiasSlopeScale = target.slope_bias};
    descriptor.depthStencil = &depth;
  }

  void add_target(const ColorTarget& target) {
    WGPUBlendState& blend = blends.at(fragment.targetCount);
    if (target.blend)
      blend = {blend_component(target.blend->color), blend_component(target.blend->alpha)};
    targets.at(fragment.targetCount++) = {nullptr, native(target.format).texture,
                                          target.blend ? &blend : nullptr, target.write_mask};
  }

  std::vector<std::vector<WGPUVertexAttribute>> attributes;
  std::vector<WGPUVertexBufferLayout> buffers;
  std::array<WGPUBlendState, hal::kMaxColorTargets> blends = {};
  std::array<WGPUColorTargetState, hal::kMaxColorTargets> targets = {};
  WGPUDepthStencilState depth = {};
  WGPUFragmentState fragment = {.targets = targets.data()};
  WGPURenderPipelineDescriptor descriptor = {};
};

std::vector<std::string> sources_of(const hal::RenderPipelineInfo& info) {
  std::vector<std::string> sources = {source_of(*info.vertex)};
  if (info.fragment) sources.push_back(source_of(*info.fragment));
  return sources;
}

}  // namespace

RenderPipeline::RenderPipeline(const Context& context, const hal::RenderPipelineInfo& info)
    : hal::Kernel(info.vertex),
      context_(context),
      info_(info),
      sources_(sources_of(info)),
      objects_(context, artifact(), sources_),
      buffers_(buffer_slots(signature())) {
  interface_ = {.uniform_bytes = signature().block_bytes, .compute = false};
  for (const BufferSlot& slot : buffers_) {
    if (!slot.written) interface_.read_only |= 1U << interface_.buffers;
    ++interface_.buffers;
  }
  require_within(artifact(), interface_.buffers, context.limits().maxStorageBuffersPerShaderStage,
                 "buffers");
  native({objects_.usual()});
}

bool RenderPipeline::strips() const {
  return info_.topology == Topology::line_strip || info_.topology == Topology::triangle_strip;
}

bool RenderPipeline::worth_merging(std::size_t draws) const {
  constexpr std::size_t kLeastRun = 8, kLeastInAll = 128;
  if (draws < kLeastRun) return false;
  mergeable_ += draws;
  if (mergeable_ < kLeastInAll) return false;
  if (!merged_sources_) {
    merged_sources_ = merge_draws(sources_, info_, context_.limits().maxInterStageShaderVariables);
  }
  return !merged_sources_->empty();
}

const RenderPipeline::Native& RenderPipeline::native(const Key& key) const {
  if (const auto found = natives_.find(key); found != natives_.end()) return found->second;
  const std::vector<std::string>& sources = key.merged ? *merged_sources_ : sources_;
  const auto load = [&](const hal::Artifact& stage, const std::string& source) {
    return compile(context_, stage.name, objects_.adapt(source, key.objects));
  };
  FixedState state(info_, key.index_bytes);
  const Handle<WGPUShaderModule> vertex = load(*info_.vertex, sources[0]);
  state.descriptor.vertex.module = vertex.get();
  state.descriptor.vertex.entryPoint = to_wgpu(info_.vertex->entry);
  Handle<WGPUShaderModule> fragment;
  if (info_.fragment) {
    fragment = load(*info_.fragment, sources[1]);
    state.fragment.module = fragment.get();
    state.fragment.entryPoint = to_wgpu(info_.fragment->entry);
  }

  Interface interface = interface_;
  if (key.merged) interface.uniform_bytes = kMergedBytes;
  Native made = {BufferLayout(context_, interface), objects_.lay_out(key.objects)};
  const auto layout = made.buffers.with(context_, made.objects.handle.get());
  state.descriptor.layout = layout.get();
  made.handle.reset(api().DeviceCreateRenderPipeline(context_.device(), &state.descriptor));
  context_.check(Errc::unsupported, text("make the pipeline of '{}'", artifact().name));
  return natives_.emplace(key, std::move(made)).first->second;
}

}  // namespace plait::webgpu

#include "backends/vulkan/raster/render_pipeline.hpp"

#include <algorithm>
#include <deque>
#include <string>

#include "backends/vulkan/raster/formats.hpp"
#include "base/hash.hpp"

namespace plait::vulkan {
namespace {

template <class ArgumentTable, class Enum>
auto look_up(const ArgumentTable& table, Enum value) {
  return table.at(static_cast<std::size_t>(value));
}

template <class Item>
std::uint32_t count_of(const std::vector<Item>& items) {
  return static_cast<std::uint32_t>(items.size());
}

VkPipelineColorBlendAttachmentState blend_of(const ColorTarget& target) {
  constexpr std::array kFactors = {
      VK_BLEND_FACTOR_ZERO,           VK_BLEND_FACTOR_ONE,
      VK_BLEND_FACTOR_SRC_COLOR,      VK_BLEND_FACTOR_ONE_MINUS_SRC_COLOR,
      VK_BLEND_FACTOR_SRC_ALPHA,      VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA,
      VK_BLEND_FACTOR_DST_COLOR,      VK_BLEND_FACTOR_ONE_MINUS_DST_COLOR,
      VK_BLEND_FACTOR_DST_ALPHA,      VK_BLEND_FACTOR_ONE_MINUS_DST_ALPHA,
      VK_BLEND_FACTOR_CONSTANT_COLOR, VK_BLEND_FACTOR_ONE_MINUS_CONSTANT_COLOR};
  constexpr std::array kOps = {VK_BLEND_OP_ADD, VK_BLEND_OP_SUBTRACT, VK_BLEND_OP_REVERSE_SUBTRACT,
                               VK_BLEND_OP_MIN, VK_BLEND_OP_MAX};
  const auto [color, alpha] = target.blend.value_or(Blend{});
  return {target.blend.has_value(),        look_up(kFactors, color.source),
          look_up(kFactors, color.target), look_up(kOps, color.op),
          look_up(kFactors, alpha.source), look_up(kFactors, alpha.target),
          look_up(kOps, alpha.op),         target.write_mask};
}

VkStencilOpState stencil_of(const DepthTarget& depth, const Stencil& face) {
  constexpr std::array kOps = {VK_STENCIL_OP_KEEP,
                               VK_STENCIL_OP_ZERO,
                               VK_STENCIL_OP_REPLACE,
                               VK_STENCIL_OP_INVERT,
                               VK_STENCIL_OP_INCREMENT_AND_CLAMP,
                               VK_STENCIL_OP_DECREMENT_AND_CLAMP,
                               VK_STENCIL_OP_INCREMENT_AND_WRAP,
                               VK_STENCIL_OP_DECREMENT_AND_WRAP};
  return {look_up(kOps, face.fail), look_up(kOps, face.pass), look_up(kOps, face.depth_fail),
          to_vulkan(face.compare),  depth.stencil_read_mask,  depth.stencil_write_mask};
}

VkPipelineDepthStencilStateCreateInfo depth_state(const std::optional<DepthTarget>& depth) {
  constexpr auto kType = VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO;
  if (!depth) return {kType};
  return {.sType = kType,
          .depthTestEnable = VK_TRUE,
          .depthWriteEnable = depth->write,
          .depthCompareOp = to_vulkan(depth->compare),
          .stencilTestEnable = info_of(depth->format).stencil,
          .front = stencil_of(*depth, depth->stencil),
          .back = stencil_of(*depth, depth->back_stencil.value_or(depth->stencil))};
}

VkPipelineInputAssemblyStateCreateInfo assembly_state(Topology topology) {
  constexpr std::array kTopologies = {
      VK_PRIMITIVE_TOPOLOGY_POINT_LIST, VK_PRIMITIVE_TOPOLOGY_LINE_LIST,
      VK_PRIMITIVE_TOPOLOGY_LINE_STRIP, VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST,
      VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP};
  return {.sType = VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
          .topology = look_up(kTopologies, topology),
          .primitiveRestartEnable =
              topology == Topology::line_strip || topology == Topology::triangle_strip};
}

VkPipelineRasterizationStateCreateInfo raster_state(const hal::RenderPipelineInfo& info) {
  constexpr std::array<VkCullModeFlags, 3> kCulls = {VK_CULL_MODE_NONE, VK_CULL_MODE_BACK_BIT,
                                                     VK_CULL_MODE_FRONT_BIT};
  const DepthTarget depth = info.depth.value_or(DepthTarget{});
  return {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO,
      .cullMode = look_up(kCulls, info.cull),
      .frontFace = info.front_clockwise ? VK_FRONT_FACE_CLOCKWISE : VK_FRONT_FACE_COUNTER_CLOCKWISE,
      .depthBiasEnable = depth.bias != 0 || depth.slope_bias != 0,
      .depthBiasConstantFactor = static_cast<float>(depth.bias),
      .depthBiasSlopeFactor = depth.slope_bias,
      .lineWidth = 1};
}

/// The parts of a pipeline's state that Vulkan takes as arrays.
struct StateArrays {
  explicit StateArrays(const hal::RenderPipelineInfo& info) {
    for (const auto& [stride, per_instance] : info.vertex_buffers) {
      buffers.push_back(
          {count_of(buffers), stride,
           per_instance ? VK_VERTEX_INPUT_RATE_INSTANCE : VK_VERTEX_INPUT_RATE_VERTEX});
    }
    for (const auto& [location, buffer, offset, format] : info.attributes) {
      attributes.push_back({location, buffer, to_vulkan(format), offset});
    }
    for (const ColorTarget& target : info.targets) {
      formats.push_back(to_vulkan(target.format));
      blends.push_back(blend_of(target));
    }
  }

  std::vector<VkVertexInputBindingDescription> buffers;
  std::vector<VkVertexInputAttributeDescription> attributes;
  std::vector<VkFormat> formats;
  std::vector<VkPipelineColorBlendAttachmentState> blends;
};

/// A varying that neither stage has, if the device has room for one more.
std::optional<std::uint32_t> free_location(const Adapter& adapter, const hal::Signature& vertex) {
  std::uint32_t location = 0;
  for (const hal::Varying& output : vertex.outputs) {
    location = std::max(location, output.location + (size_of(output.dtype) == 8 ? 2 : 1));
  }
  // Built-ins such as the position and clip distances count towards the limits too.
  constexpr std::uint32_t kBuiltInComponents = 16;
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  if (4 * (location + 1) + kBuiltInComponents >
      std::min(limits.maxVertexOutputComponents, limits.maxFragmentInputComponents)) {
    return {};
  }
  return location;
}

}  // namespace

RenderPipeline::RenderPipeline(const SharedState& shared, const hal::RenderPipelineInfo& info)
    : hal::Kernel(info.vertex), shared_(shared), info_(info) {
  const Adapter& adapter = shared.context.adapter;
  for (const auto& stage : {info.vertex, info.fragment}) {
    if (stage) uses_descriptors_ |= shaders_.emplace_back(adapter, stage).uses_descriptors();
  }
  if (std::none_of(info.vertex_buffers.begin(), info.vertex_buffers.end(),
                   [](const auto& buffer) { return buffer.per_instance; })) {
    layer_location_ = free_location(adapter, signature());
  }
  get(true, false);
}

VkPipeline RenderPipeline::get(bool aligned, bool merged) const {
  aligned = aligned || alignments().doubts.empty();
  const std::lock_guard lock(mutex_);
  std::optional<OwnedPipeline>& form = forms_[(aligned ? 0 : 1) + (merged ? 2 : 0)];
  if (!form) form.emplace(shared_.context);
  if (form->get() == VK_NULL_HANDLE) compile(aligned, merged, form->out());
  return form->get();
}

void RenderPipeline::compile(bool aligned, bool merged, VkPipeline* pipeline) const {
  const Context& context = shared_.context;
  const StateArrays arrays(info_);
  // The key need not cover all state. Pipelines that differ only in the rest share a cache file,
  // and the driver tells them apart.
  Digest key = digest_of(arrays.blends, digest_of(arrays.formats, digest_of(arrays.attributes)));
  std::deque<ShaderModule> modules;
  std::vector<VkPipelineShaderStageCreateInfo> stages;
  std::string name;
  for (const Shader& shader : shaders_) {
    const auto code = shader.lower(aligned, merged ? layer_location_ : std::nullopt);
    key = digest_of(code, key);
    name += (name.empty() ? "" : "+") + shader.artifact().name;
    stages.push_back(
        modules.emplace_back(context, code, shader.artifact().name)
            .as_stage(stages.empty() ? VK_SHADER_STAGE_VERTEX_BIT : VK_SHADER_STAGE_FRAGMENT_BIT));
  }

  const VkFormat depth_format = info_.depth ? to_vulkan(info_.depth->format) : VK_FORMAT_UNDEFINED;
  const VkPipelineDepthStencilStateCreateInfo depth = depth_state(info_.depth);
  const VkPipelineInputAssemblyStateCreateInfo assembly = assembly_state(info_.topology);
  const VkPipelineRasterizationStateCreateInfo raster = raster_state(info_);
  const VkPipelineRenderingCreateInfo targets = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
      .colorAttachmentCount = count_of(arrays.formats),
      .pColorAttachmentFormats = arrays.formats.data(),
      .depthAttachmentFormat = depth_format,
      .stencilAttachmentFormat = depth.stencilTestEnable ? depth_format : VK_FORMAT_UNDEFINED};
  const VkPipelineVertexInputStateCreateInfo input = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO,
      .vertexBindingDescriptionCount = count_of(arrays.buffers),
      .pVertexBindingDescriptions = arrays.buffers.data(),
      .vertexAttributeDescriptionCount = count_of(arrays.attributes),
      .pVertexAttributeDescriptions = arrays.attributes.data()};
  const VkPipelineViewportStateCreateInfo viewport = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO,
      .viewportCount = 1,
      .scissorCount = 1};
  const VkPipelineMultisampleStateCreateInfo samples = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
      .rasterizationSamples = static_cast<VkSampleCountFlagBits>(info_.samples),
      .alphaToCoverageEnable = info_.alpha_to_coverage};
  const VkPipelineColorBlendStateCreateInfo blend = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
      .attachmentCount = count_of(arrays.blends),
      .pAttachments = arrays.blends.data()};
  constexpr std::array kDynamic = {VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR,
                                   VK_DYNAMIC_STATE_BLEND_CONSTANTS,
                                   VK_DYNAMIC_STATE_STENCIL_REFERENCE};
  const VkPipelineDynamicStateCreateInfo dynamic = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO,
      .dynamicStateCount = kDynamic.size(),
      .pDynamicStates = kDynamic.data()};
  const VkGraphicsPipelineCreateInfo create = {
      .sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
      .pNext = &targets,
      .stageCount = count_of(stages),
      .pStages = stages.data(),
      .pVertexInputState = &input,
      .pInputAssemblyState = &assembly,
      .pViewportState = &viewport,
      .pRasterizationState = &raster,
      .pMultisampleState = &samples,
      .pDepthStencilState = &depth,
      .pColorBlendState = &blend,
      .pDynamicState = &dynamic,
      .layout = shared_.layout.get(Layout::graphics)};
  const CacheFile cache(context, key);
  check_compiled(context,
                 context.vk.vkCreateGraphicsPipelines(context.device, cache.get(), 1, &create,
                                                      nullptr, pipeline),
                 name);
  cache.save();
}

}  // namespace plait::vulkan

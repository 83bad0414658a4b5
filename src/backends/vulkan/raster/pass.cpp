// A render pass. What is recorded of a draw is its counts, its geometry and the place of its
// argument block, so a pass whose arguments alone have changed costs one copy into the table.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <vector>

#include "backends/vulkan/raster/encoders.hpp"
#include "backends/vulkan/raster/render_pipeline.hpp"
#include "backends/vulkan/raster/textures.hpp"
#include "backends/vulkan/spirv/entry.hpp"
#include "base/hash.hpp"

namespace plait::vulkan {
namespace {

using hal::DrawCall;

static_assert(std::has_unique_object_representations_v<DrawCall>);

// Merging takes another form of the pipeline, which is worth compiling only for many small draws.
constexpr std::size_t kFewestMerged = 32;
constexpr std::uint32_t kMostMergedVertices = 4096;

const RenderPipeline& pipeline_of(const DrawCall& draw) {
  return static_cast<const RenderPipeline&>(*draw.pipeline);
}

bool draws_nothing(const DrawCall& draw) {
  return draw.count == 0 || (draw.instances == 0 && draw.indirect == 0);
}

/// The draw's vertex buffers, then its indices and its indirect counts if it has them.
std::span<const hal::Binding> geometry_of(std::span<const hal::Binding> bindings,
                                          const DrawCall& draw) {
  return bindings.subspan(draw.geometry, pipeline_of(draw).vertex_buffers() +
                                             (draw.index_bytes != 0 ? 1 : 0) +
                                             (draw.indirect != 0 ? 1 : 0));
}

bool same_inputs(const DrawCall& a, const DrawCall& b) {
  return a.pipeline == b.pipeline && a.geometry == b.geometry && a.index_bytes == b.index_bytes &&
         a.indirect == b.indirect;
}

bool all_aligned(const hal::Pass& pass) {
  return std::all_of(pass.draws().begin(), pass.draws().end(), [&](const DrawCall& draw) {
    const BufferAlignments& alignments = pipeline_of(draw).alignments();
    return alignments.doubts.empty() ||
           alignments.fit(draw.pipeline->artifact(), pass.data() + draw.block);
  });
}

/// How many draws, from the first, differ only in their argument blocks.
std::size_t count_alike(std::span<const DrawCall> draws) {
  const DrawCall& first = draws[0];
  if (first.instances != 1 || first.first_instance != 0 || first.indirect != 0 ||
      first.count > kMostMergedVertices || !pipeline_of(first).merges()) {
    return 1;
  }
  auto numbers = [](const DrawCall& draw) {
    return std::tie(draw.state, draw.count, draw.instances, draw.first, draw.first_instance,
                    draw.base_vertex);
  };
  const std::size_t stride = first.pipeline->signature().block_bytes;
  std::size_t count = 1;
  while (count < draws.size() && same_inputs(draws[count], first) &&
         numbers(draws[count]) == numbers(first) &&
         draws[count].block == first.block + count * stride) {
    ++count;
  }
  return count;
}

VkClearValue clear_value(const ClearColor& color, Format format) {
  const std::array channels = {color.r, color.g, color.b, color.a};
  const DType scalar = info_of(format).scalar;
  VkClearValue value = {};
  for (std::size_t channel = 0; channel < channels.size(); ++channel) {
    const double number = channels[channel];
    if (scalar == DType::f32) {
      value.color.float32[channel] = static_cast<float>(number);
    } else {
      value.color.uint32[channel] = static_cast<std::uint32_t>(static_cast<std::int64_t>(number));
    }
  }
  return value;
}

VkImageView handle_of(const hal::ObjectArgument& view) {
  return static_cast<const TextureView*>(view.object)->get();
}

VkRenderingAttachmentInfo attachment(const hal::ObjectArgument& view, bool clear,
                                     VkClearValue value) {
  return {.sType = VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO,
          .imageView = handle_of(view),
          .imageLayout = VK_IMAGE_LAYOUT_GENERAL,
          .resolveImageLayout = VK_IMAGE_LAYOUT_GENERAL,
          .loadOp = clear ? VK_ATTACHMENT_LOAD_OP_CLEAR : VK_ATTACHMENT_LOAD_OP_LOAD,
          .storeOp = VK_ATTACHMENT_STORE_OP_STORE,
          .clearValue = value};
}

class PassWriter {
 public:
  PassWriter(const Recorder& recorder, const hal::Pass& pass,
             std::span<const hal::Binding> bindings)
      : recorder_(recorder),
        vk_(recorder.vk),
        commands_(recorder.commands),
        pass_(pass),
        bindings_(bindings),
        aligned_(all_aligned(pass)) {}

  // Like draws become the instances of one draw. Instances reach the attachments in order, as draws
  // do, and a GPU starts an instance far sooner than a draw.
  void write() {
    begin();
    for (std::span<const DrawCall> draws = pass_.draws(); !draws.empty();) {
      const std::size_t alike = count_alike(draws);
      if (alike >= kFewestMerged) {
        write_draw(draws[0], static_cast<std::uint32_t>(alike));
      } else {
        for (const DrawCall& draw : draws.first(alike)) write_draw(draw, 1);
      }
      draws = draws.subspan(alike);
    }
    vk_.vkCmdEndRendering(commands_);
  }

 private:
  void begin() const {
    std::array<VkRenderingAttachmentInfo, hal::kMaxColorTargets> colors = {};
    for (std::uint32_t index = 0; index < pass_.color_count; ++index) {
      const hal::Pass::Color& color = pass_.colors[index];
      const Format format = view_in(color.view)->texture->info.format;
      colors[index] = attachment(color.view, color.clear, clear_value(color.clear_color, format));
      if (color.resolve.object == nullptr) continue;
      colors[index].resolveImageView = handle_of(color.resolve);
      colors[index].resolveMode = info_of(format).scalar == DType::f32
                                      ? VK_RESOLVE_MODE_AVERAGE_BIT
                                      : VK_RESOLVE_MODE_SAMPLE_ZERO_BIT;
    }
    VkRenderingInfo info = {.sType = VK_STRUCTURE_TYPE_RENDERING_INFO,
                            .renderArea = {{}, {pass_.width, pass_.height}},
                            .layerCount = 1,
                            .colorAttachmentCount = pass_.color_count,
                            .pColorAttachments = colors.data()};
    VkRenderingAttachmentInfo depth = {};
    VkRenderingAttachmentInfo stencil = {};
    if (const hal::TextureView* view = view_in(pass_.depth)) {
      const VkClearValue value = {.depthStencil = {pass_.depth_value, pass_.stencil_value}};
      depth = attachment(pass_.depth, pass_.clear_depth, value);
      stencil = attachment(pass_.depth, pass_.clear_stencil, value);
      info.pDepthAttachment = &depth;
      if (info_of(view->texture->info.format).stencil) info.pStencilAttachment = &stencil;
    }
    vk_.vkCmdBeginRendering(commands_, &info);
  }

  void write_draw(const DrawCall& draw, std::uint32_t layers) {
    if (draws_nothing(draw)) return;
    const bool merged = layers > 1;
    if (last_ == nullptr || draw.pipeline != last_->pipeline || merged != merged_) {
      bind_pipeline(pipeline_of(draw), merged);
    }
    if (last_ == nullptr || !same_inputs(draw, *last_)) bind_geometry(draw);
    if (last_ == nullptr || draw.state != last_->state) set_state(pass_.states()[draw.state]);
    last_ = &draw;

    const spirv::LaunchConstants constants = {
        .block = recorder_.table + (draw.block - sizeof(hal::Pass)),
        .stride = draw.pipeline->signature().block_bytes};
    vk_.vkCmdPushConstants(commands_, recorder_.shared.layout.get(Layout::graphics),
                           Layout::stages(Layout::graphics), 0,
                           offsetof(spirv::LaunchConstants, unused), &constants);
    if (draw.indirect != 0) return write_indirect(draw);
    const std::uint32_t instances = draw.instances * layers;
    if (draw.index_bytes != 0) {
      vk_.vkCmdDrawIndexed(commands_, draw.count, instances, draw.first, draw.base_vertex,
                           draw.first_instance);
    } else {
      vk_.vkCmdDraw(commands_, draw.count, instances, draw.first, draw.first_instance);
    }
  }

  void write_indirect(const DrawCall& draw) const {
    const hal::Binding& counts = geometry_of(bindings_, draw).back();
    const bool indexed = draw.index_bytes != 0;
    const std::uint32_t stride = indexed ? sizeof(IndexedDrawCounts) : sizeof(DrawCounts);
    // The limit is 1 on a device without multiDrawIndirect.
    const std::uint64_t most =
        recorder_.shared.context.adapter.properties.limits.maxDrawIndirectCount;
    for (std::uint64_t done = 0; done < draw.count; done += most) {
      (indexed ? vk_.vkCmdDrawIndexedIndirect : vk_.vkCmdDrawIndirect)(
          commands_, buffer_of(counts), counts.offset + done * stride,
          static_cast<std::uint32_t>(std::min(draw.count - done, most)), stride);
    }
  }

  void bind_pipeline(const RenderPipeline& pipeline, bool merged) {
    vk_.vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_GRAPHICS,
                          pipeline.get(aligned_, merged));
    merged_ = merged;
    if (has_descriptors_ || !pipeline.uses_descriptors()) return;
    recorder_.shared.descriptors.bind(commands_, Layout::graphics);
    has_descriptors_ = true;
  }

  static VkBuffer buffer_of(const hal::Binding& binding) {
    return static_cast<const Memory&>(*binding.memory).buffer;
  }
  /// An empty binding may lie at the very end of its memory, where Vulkan refuses to bind.
  static VkDeviceSize offset_of(const hal::Binding& binding) {
    return binding.bytes == 0 ? 0 : binding.offset;
  }

  void bind_geometry(const DrawCall& draw) const {
    const auto geometry = geometry_of(bindings_, draw);
    const std::uint32_t count = pipeline_of(draw).vertex_buffers();
    for (std::uint32_t slot = 0; slot < count; ++slot) {
      VkBuffer buffer = buffer_of(geometry[slot]);
      const VkDeviceSize offset = offset_of(geometry[slot]);
      const VkDeviceSize bytes = geometry[slot].bytes;
      vk_.vkCmdBindVertexBuffers2(commands_, slot, 1, &buffer, &offset, &bytes, nullptr);
    }
    if (draw.index_bytes == 0) return;
    vk_.vkCmdBindIndexBuffer(commands_, buffer_of(geometry[count]), offset_of(geometry[count]),
                             draw.index_bytes == 2 ? VK_INDEX_TYPE_UINT16 : VK_INDEX_TYPE_UINT32);
  }

  void set_state(const hal::DrawState& state) const {
    // Upside down, because y points down in Vulkan's clip space.
    const Viewport& box = state.viewport;
    const VkViewport viewport = {box.x,       box.y + box.height, box.width,
                                 -box.height, box.min_depth,      box.max_depth};
    const auto [x, y, width, height] = state.scissor;
    const VkRect2D scissor = {{static_cast<std::int32_t>(x), static_cast<std::int32_t>(y)},
                              {width, height}};
    vk_.vkCmdSetViewport(commands_, 0, 1, &viewport);
    vk_.vkCmdSetScissor(commands_, 0, 1, &scissor);
    vk_.vkCmdSetBlendConstants(commands_, state.blend_constant.data());
    vk_.vkCmdSetStencilReference(commands_, VK_STENCIL_FACE_FRONT_AND_BACK,
                                 state.stencil_reference);
  }

  const Recorder& recorder_;
  const VolkDeviceTable& vk_;
  VkCommandBuffer commands_;
  const hal::Pass& pass_;
  const std::span<const hal::Binding> bindings_;
  const bool aligned_;
  const DrawCall* last_ = nullptr;
  bool merged_ = false, has_descriptors_ = false;
};

/// The rest of what the command buffer depends on: the attachments, and the ids of the objects.
std::vector<std::uint64_t> identify(const hal::Pass& pass, std::span<const hal::Binding> bindings) {
  auto id = [](const hal::ObjectArgument& view) { return view.object ? view.object->id : 0; };
  auto bits = [](double number) { return std::bit_cast<std::uint64_t>(number); };
  std::vector<std::uint64_t> words = {
      pass.color_count,   id(pass.depth),     pass.clear_depth, bits(pass.depth_value),
      pass.clear_stencil, pass.stencil_value, all_aligned(pass)};
  for (const hal::Pass::Color& color : std::span(pass.colors).first(pass.color_count)) {
    const auto [r, g, b, a] = color.clear_color;
    words.insert(words.end(), {id(color.view), id(color.resolve), color.clear, bits(r), bits(g),
                               bits(b), bits(a)});
  }
  const DrawCall* last = nullptr;
  for (const DrawCall& draw : pass.draws()) {
    if (draws_nothing(draw) || (last != nullptr && same_inputs(draw, *last))) continue;
    last = &draw;
    words.push_back(draw.pipeline->id());
    for (const hal::Binding& binding : geometry_of(bindings, draw)) {
      words.push_back(static_cast<const Memory&>(*binding.memory).id);
      words.push_back(binding.bytes == 0 ? UINT64_MAX : binding.offset);
      words.push_back(binding.bytes);
    }
  }
  return words;
}

class PassEncoder final : public Encoder {
 public:
  CommandNeeds outline(const hal::Batch& batch, const hal::Command& command,
                       Digest& key) const override {
    const hal::Pass& pass = pass_of(batch, command);
    key = digest_of(identify(pass, batch.bindings(command)), key);
    key = digest_of(pass.draws(), digest_of(pass.states(), key));
    return {.stages = VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT | VK_PIPELINE_STAGE_VERTEX_INPUT_BIT |
                      VK_PIPELINE_STAGE_VERTEX_SHADER_BIT | VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT |
                      VK_PIPELINE_STAGE_EARLY_FRAGMENT_TESTS_BIT |
                      VK_PIPELINE_STAGE_LATE_FRAGMENT_TESTS_BIT |
                      VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT,
            .reads = VK_ACCESS_INDIRECT_COMMAND_READ_BIT | VK_ACCESS_INDEX_READ_BIT |
                     VK_ACCESS_VERTEX_ATTRIBUTE_READ_BIT | VK_ACCESS_SHADER_READ_BIT |
                     VK_ACCESS_COLOR_ATTACHMENT_READ_BIT |
                     VK_ACCESS_DEPTH_STENCIL_ATTACHMENT_READ_BIT,
            .writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT |
                      VK_ACCESS_DEPTH_STENCIL_ATTACHMENT_WRITE_BIT,
            .table_bytes = pass.blocks().size(),
            // The 8 keeps a pass out of the cache's bucket for short lists, where one-off copies
            // would evict it.
            .size = 8 + std::size_t{pass.draw_count}};
  }

  void record(const Recorder& recorder, const hal::Batch& batch,
              const hal::Command& command) const override {
    PassWriter(recorder, pass_of(batch, command), batch.bindings(command)).write();
  }

  void write(const hal::Batch& batch, const hal::Command& command, std::byte* host,
             std::uint64_t /*address*/) const override {
    const auto blocks = pass_of(batch, command).blocks();
    std::memcpy(host, blocks.data(), blocks.size());
  }

  bool needs_graphics_queue() const override { return true; }
};

}  // namespace

const Encoder& pass_encoder() {
  static constexpr PassEncoder kEncoder;
  return kEncoder;
}

}  // namespace plait::vulkan

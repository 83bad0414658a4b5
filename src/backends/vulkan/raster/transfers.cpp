// Zeroing, copying, downsampling and presenting textures, with Vulkan's own transfer commands.
#include <array>

#include "backends/vulkan/raster/encoders.hpp"
#include "backends/vulkan/raster/formats.hpp"
#include "backends/vulkan/raster/surface.hpp"
#include "backends/vulkan/raster/textures.hpp"
#include "base/hash.hpp"

namespace plait::vulkan {
namespace {

constexpr VkImageLayout kGeneral = VK_IMAGE_LAYOUT_GENERAL;

VkImage image_of(const hal::TextureView& view) { return texture_of(view).image.handle; }

VkImageSubresourceLayers level_of(const hal::TextureView& view, VkImageAspectFlags aspects) {
  return {aspects, view.info.first_mip, view.info.first_layer, view.info.layers};
}

VkOffset3D offset_of(const hal::Extent& at) {
  return {static_cast<std::int32_t>(at[0]), static_cast<std::int32_t>(at[1]),
          static_cast<std::int32_t>(at[2])};
}

VkOffset3D far_corner(const hal::TextureView& view) {
  return offset_of(view.texture->info.extent_of(view.info.first_mip));
}

/// Changes the layout of a whole image, before or after a transfer that writes it.
void change_layout(const Recorder& recorder, VkImage image, VkImageAspectFlags aspects,
                   VkImageLayout from, VkImageLayout to) {
  const bool before = from == VK_IMAGE_LAYOUT_UNDEFINED;
  constexpr VkAccessFlags kWrite = VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkImageMemoryBarrier barrier = {
      .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
      .srcAccessMask = before ? 0 : kWrite,
      .dstAccessMask = before ? kWrite : 0,
      .oldLayout = from,
      .newLayout = to,
      .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
      .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
      .image = image,
      .subresourceRange = {aspects, 0, VK_REMAINING_MIP_LEVELS, 0, VK_REMAINING_ARRAY_LAYERS}};
  recorder.vk.vkCmdPipelineBarrier(
      recorder.commands,
      before ? VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT : VK_PIPELINE_STAGE_TRANSFER_BIT,
      before ? VK_PIPELINE_STAGE_TRANSFER_BIT : VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, 0, 0, nullptr,
      0, nullptr, 1, &barrier);
}

void clear(const Recorder& recorder, const hal::TextureView& view) {
  const Format format = view.texture->info.format;
  VkImage image = image_of(view);
  const VkImageSubresourceRange all = {aspects_of(format), 0, VK_REMAINING_MIP_LEVELS, 0,
                                       VK_REMAINING_ARRAY_LAYERS};
  change_layout(recorder, image, all.aspectMask, VK_IMAGE_LAYOUT_UNDEFINED, kGeneral);
  const VkClearValue zero = {};
  if (info_of(format).depth) {
    recorder.vk.vkCmdClearDepthStencilImage(recorder.commands, image, kGeneral, &zero.depthStencil,
                                            1, &all);
  } else {
    recorder.vk.vkCmdClearColorImage(recorder.commands, image, kGeneral, &zero.color, 1, &all);
  }
}

void copy(const Recorder& recorder, const hal::TextureTransfer& transfer,
          std::span<const hal::Binding> bindings) {
  const hal::TextureView* from = view_in(transfer.from);
  const hal::TextureView* to = view_in(transfer.to);
  const hal::TextureView& view = from != nullptr ? *from : *to;
  const Format format = view.texture->info.format;
  const VkExtent3D extent = {transfer.extent[0], transfer.extent[1], transfer.extent[2]};
  if (from != nullptr && to != nullptr) {
    const VkImageCopy region = {level_of(*from, aspects_of(format)),
                                offset_of(transfer.from_origin), level_of(*to, aspects_of(format)),
                                offset_of(transfer.to_origin), extent};
    recorder.vk.vkCmdCopyImage(recorder.commands, image_of(*from), kGeneral, image_of(*to),
                               kGeneral, 1, &region);
    return;
  }
  const hal::Binding& bytes = bindings[from != nullptr ? 1 : 0];
  VkBuffer buffer = static_cast<const Memory&>(*bytes.memory).buffer;
  const VkBufferImageCopy region = {
      .bufferOffset = bytes.offset,
      .imageSubresource = level_of(view, first_aspect_of(format)),
      .imageOffset = offset_of(from != nullptr ? transfer.from_origin : transfer.to_origin),
      .imageExtent = extent};
  if (from != nullptr) {
    recorder.vk.vkCmdCopyImageToBuffer(recorder.commands, image_of(view), kGeneral, buffer, 1,
                                       &region);
  } else {
    recorder.vk.vkCmdCopyBufferToImage(recorder.commands, buffer, image_of(view), kGeneral, 1,
                                       &region);
  }
}

/// Scales all of `from` onto the box from the origin to `corner`.
void blit(const Recorder& recorder, const hal::TextureView& from, VkImage to,
          VkImageSubresourceLayers level, VkOffset3D corner) {
  const VkImageBlit region = {
      level_of(from, VK_IMAGE_ASPECT_COLOR_BIT), {{}, far_corner(from)}, level, {{}, corner}};
  recorder.vk.vkCmdBlitImage(recorder.commands, image_of(from), kGeneral, to, kGeneral, 1, &region,
                             texture_of(from).filtered ? VK_FILTER_LINEAR : VK_FILTER_NEAREST);
}

void present(const Recorder& recorder, const hal::TextureView& from,
             const Surface::Target& target) {
  constexpr VkImageAspectFlags kColor = VK_IMAGE_ASPECT_COLOR_BIT;
  change_layout(recorder, target.image, kColor, VK_IMAGE_LAYOUT_UNDEFINED, kGeneral);
  blit(recorder, from, target.image, {kColor, 0, 0, 1},
       offset_of({target.size[0], target.size[1], 1}));
  change_layout(recorder, target.image, kColor, kGeneral, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
}

class TransferEncoder final : public Encoder {
 public:
  CommandNeeds outline(const hal::Batch& batch, const hal::Command& command,
                       Digest& key) const override {
    const hal::TextureTransfer& transfer = texture_transfer_of(batch, command);
    const auto bindings = batch.bindings(command);
    auto identity = [](const hal::ObjectArgument& side, const hal::Binding& bytes) {
      if (side.object != nullptr) return std::array<std::uint64_t, 2>{side.object->id, UINT64_MAX};
      return std::array{static_cast<const Memory&>(*bytes.memory).id, bytes.offset};
    };
    const bool clears = command.op == hal::Op::clear_texture;
    std::array sides = {identity(clears ? transfer.to : transfer.from, bindings[0]),
                        identity(transfer.to, bindings[clears ? 0 : 1])};
    if (command.op == hal::Op::present) sides[1][1] = surface_of(batch, command).target().id;
    const std::array boxes = {transfer.from_origin, transfer.to_origin, transfer.extent};
    key = digest_of(boxes, digest_of(sides, key));
    return {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT,
            VK_ACCESS_TRANSFER_WRITE_BIT};
  }

  void record(const Recorder& recorder, const hal::Batch& batch,
              const hal::Command& command) const override {
    const hal::TextureTransfer& transfer = texture_transfer_of(batch, command);
    if (command.op == hal::Op::copy_texture)
      return copy(recorder, transfer, batch.bindings(command));
    if (command.op == hal::Op::present) {
      return present(recorder, *view_in(transfer.from), surface_of(batch, command).target());
    }
    const hal::TextureView& to = *view_in(transfer.to);
    if (command.op == hal::Op::clear_texture) return clear(recorder, to);
    blit(recorder, *view_in(transfer.from), image_of(to), level_of(to, VK_IMAGE_ASPECT_COLOR_BIT),
         far_corner(to));
  }

  // Blits and depth transfers need the graphics queue, and copy engines move only coarse blocks.
  bool needs_graphics_queue() const override { return true; }
};

}  // namespace

const Encoder& texture_transfer_encoder() {
  static constexpr TransferEncoder kEncoder;
  return kEncoder;
}

}  // namespace plait::vulkan

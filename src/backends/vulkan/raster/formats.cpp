#include "backends/vulkan/raster/formats.hpp"

#include <array>

namespace plait::vulkan {

VkFormat to_vulkan(Format format) {
  static constexpr std::array kFormats = {VK_FORMAT_R8_UNORM,
                                          VK_FORMAT_R8G8_UNORM,
                                          VK_FORMAT_R8G8B8A8_UNORM,
                                          VK_FORMAT_R8G8B8A8_SNORM,
                                          VK_FORMAT_R8G8B8A8_SRGB,
                                          VK_FORMAT_B8G8R8A8_UNORM,
                                          VK_FORMAT_B8G8R8A8_SRGB,
                                          VK_FORMAT_R16G16_UNORM,
                                          VK_FORMAT_R16G16B16A16_UNORM,
                                          VK_FORMAT_A2B10G10R10_UNORM_PACK32,
                                          VK_FORMAT_B10G11R11_UFLOAT_PACK32,
                                          VK_FORMAT_R16_SFLOAT,
                                          VK_FORMAT_R16G16_SFLOAT,
                                          VK_FORMAT_R16G16B16A16_SFLOAT,
                                          VK_FORMAT_R32_SFLOAT,
                                          VK_FORMAT_R32G32_SFLOAT,
                                          VK_FORMAT_R32G32B32_SFLOAT,
                                          VK_FORMAT_R32G32B32A32_SFLOAT,
                                          VK_FORMAT_R8_UINT,
                                          VK_FORMAT_R8G8B8A8_UINT,
                                          VK_FORMAT_R16_UINT,
                                          VK_FORMAT_R16G16B16A16_UINT,
                                          VK_FORMAT_R32_UINT,
                                          VK_FORMAT_R32G32_UINT,
                                          VK_FORMAT_R32G32B32_UINT,
                                          VK_FORMAT_R32G32B32A32_UINT,
                                          VK_FORMAT_R32_SINT,
                                          VK_FORMAT_R32G32_SINT,
                                          VK_FORMAT_R32G32B32_SINT,
                                          VK_FORMAT_R32G32B32A32_SINT,
                                          VK_FORMAT_D16_UNORM,
                                          VK_FORMAT_D32_SFLOAT,
                                          VK_FORMAT_D32_SFLOAT_S8_UINT};
  static_assert(kFormats.size() == kFormatCount);
  return kFormats.at(static_cast<std::size_t>(format));
}

VkCompareOp to_vulkan(Compare compare) {
  static_assert(static_cast<int>(Compare::less_equal) == VK_COMPARE_OP_LESS_OR_EQUAL &&
                static_cast<int>(Compare::always) == VK_COMPARE_OP_ALWAYS);
  return static_cast<VkCompareOp>(compare);
}

VkImageAspectFlags aspects_of(Format format) {
  return first_aspect_of(format) | (info_of(format).stencil ? VK_IMAGE_ASPECT_STENCIL_BIT : 0);
}

VkImageAspectFlags first_aspect_of(Format format) {
  return info_of(format).depth ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
}

FormatSupport find_support(const Adapter& adapter, Format format) {
  const FormatInfo& info = info_of(format);
  VkFormatProperties3 flags = {VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_3};
  VkFormatProperties2 all = {VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_2, &flags};
  vkGetPhysicalDeviceFormatProperties2(adapter.handle, to_vulkan(format), &all);
  auto has = [&](VkFormatFeatureFlags2 bits) {
    return (flags.optimalTilingFeatures & bits) == bits;
  };

  FormatSupport support;
  support.vertex = (flags.bufferFeatures & VK_FORMAT_FEATURE_2_VERTEX_BUFFER_BIT) != 0 &&
                   !info.srgb && !info.depth;
  const bool vertices_only = info.channels == 3 && info.bytes == 12;
  support.sampled = !vertices_only && has(VK_FORMAT_FEATURE_2_SAMPLED_IMAGE_BIT |
                                          VK_FORMAT_FEATURE_2_TRANSFER_SRC_BIT |
                                          VK_FORMAT_FEATURE_2_TRANSFER_DST_BIT);
  if (!support.sampled) return support;
  support.filtered = has(VK_FORMAT_FEATURE_2_SAMPLED_IMAGE_FILTER_LINEAR_BIT);
  // Generated code names a storage texture's format only where it is r32_uint.
  support.storage =
      !info.srgb && !info.depth && has(VK_FORMAT_FEATURE_2_STORAGE_IMAGE_BIT) &&
      (format == Format::r32_uint || has(VK_FORMAT_FEATURE_2_STORAGE_READ_WITHOUT_FORMAT_BIT |
                                         VK_FORMAT_FEATURE_2_STORAGE_WRITE_WITHOUT_FORMAT_BIT));
  support.rendered =
      has(info.depth ? VK_FORMAT_FEATURE_2_DEPTH_STENCIL_ATTACHMENT_BIT
                     : VK_FORMAT_FEATURE_2_COLOR_ATTACHMENT_BIT | VK_FORMAT_FEATURE_2_BLIT_SRC_BIT |
                           VK_FORMAT_FEATURE_2_BLIT_DST_BIT);
  support.blended = support.rendered && has(VK_FORMAT_FEATURE_2_COLOR_ATTACHMENT_BLEND_BIT);

  VkImageFormatProperties image = {};
  const bool multisampled =
      support.rendered &&
      vkGetPhysicalDeviceImageFormatProperties(
          adapter.handle, to_vulkan(format), VK_IMAGE_TYPE_2D, VK_IMAGE_TILING_OPTIMAL,
          usage_of(format, support, Dimension::d2, 4), 0, &image) == VK_SUCCESS;
  support.sample_counts = multisampled ? image.sampleCounts : 1;
  return support;
}

VkImageUsageFlags usage_of(Format format, const FormatSupport& support, Dimension dimension,
                           std::uint32_t samples) {
  VkImageUsageFlags usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                            VK_IMAGE_USAGE_SAMPLED_BIT;
  if (support.storage && samples == 1) usage |= VK_IMAGE_USAGE_STORAGE_BIT;
  if (support.rendered && dimension != Dimension::d3) {
    usage |= info_of(format).depth ? VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT
                                   : VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
  }
  return usage;
}

}  // namespace plait::vulkan

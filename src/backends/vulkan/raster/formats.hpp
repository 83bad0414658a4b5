// Plait's formats and comparisons in Vulkan's terms.
#pragma once

#include <plait/format.hpp>
#include <plait/texture.hpp>

#include "backends/vulkan/adapter.hpp"

namespace plait::vulkan {

VkFormat to_vulkan(Format format);
VkCompareOp to_vulkan(Compare compare);
/// All the aspects that the format has.
VkImageAspectFlags aspects_of(Format format);
/// The aspect that shaders read and copies move: colour or depth, never stencil.
VkImageAspectFlags first_aspect_of(Format format);

FormatSupport find_support(const Adapter& adapter, Format format);
/// Users declare no usage for a texture, so it gets every usage that its format supports.
VkImageUsageFlags usage_of(Format format, const FormatSupport& support, Dimension dimension,
                           std::uint32_t samples);

}  // namespace plait::vulkan

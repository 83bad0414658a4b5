// Plait's formats and comparisons in Vulkan's terms.
#pragma once

#include <plait/format.hpp>
#include <plait/texture.hpp>

#include "backends/vulkan/adapter.hpp"

namespace plait::vulkan {

VkFormat to_vulkan(Format format);
VkCompareOp to_vulkan(Compare compare);
/// All that the format has.
VkImageAspectFlags aspects_of(Format format);
/// What a shader or a buffer gets of it: never the stencil.
VkImageAspectFlags first_aspect_of(Format format);

FormatSupport find_support(const Adapter& adapter, Format format);
/// A texture declares no usage, so it gets all that it could be put to.
VkImageUsageFlags usage_of(Format format, const FormatSupport& support, Dimension dimension,
                           std::uint32_t samples);

}  // namespace plait::vulkan

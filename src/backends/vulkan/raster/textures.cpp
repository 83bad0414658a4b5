#include "backends/vulkan/raster/textures.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "backends/vulkan/raster/formats.hpp"
#include "base/error.hpp"

namespace plait::vulkan {
namespace {

std::vector<std::uint32_t> shader_families(const Context& context) {
  std::vector<std::uint32_t> families;
  for (const QueuePlace& place : context.queues) {
    const bool shades = place.role == QueueRole::compute || place.role == QueueRole::graphics;
    if (shades && place.index == 0) families.push_back(place.family);
  }
  return families;
}

// The limits of a format may be narrower than the device's.
void require_support(const Adapter& adapter, const hal::TextureInfo& info,
                     const VkImageCreateInfo& image) {
  VkImageFormatProperties most = {};
  const VkResult result = vkGetPhysicalDeviceImageFormatProperties(
      adapter.handle, image.format, image.imageType, image.tiling, image.usage, image.flags, &most);
  const auto [width, height, depth] = info.extent;
  if (result == VK_SUCCESS && width <= most.maxExtent.width && height <= most.maxExtent.height &&
      depth <= most.maxExtent.depth && info.mips <= most.maxMipLevels &&
      info.layers <= most.maxArrayLayers && (info.samples & most.sampleCounts) != 0) {
    return;
  }
  fail(Errc::unsupported,
       "{} has no {} texture of {} with {} x {} x {} texels, {} layers, {} levels and {} samples",
       adapter.traits.info.adapter, to_string(info.dimension), to_string(info.format), width,
       height, depth, info.layers, info.mips, info.samples);
}

VkImageViewType view_type(const Adapter& adapter, Dimension dimension) {
  if (dimension == Dimension::cube_array && !adapter.features.v10.features.imageCubeArray) {
    fail(Errc::unsupported, "{} has no arrays of cubes", adapter.traits.info.adapter);
  }
  constexpr std::array kTypes = {VK_IMAGE_VIEW_TYPE_2D, VK_IMAGE_VIEW_TYPE_2D_ARRAY,
                                 VK_IMAGE_VIEW_TYPE_CUBE, VK_IMAGE_VIEW_TYPE_CUBE_ARRAY,
                                 VK_IMAGE_VIEW_TYPE_3D};
  return kTypes.at(static_cast<std::size_t>(dimension));
}

VkFilter filter_of(Filter filter) {
  return filter == Filter::linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST;
}

VkSamplerAddressMode address_mode(Wrap wrap) {
  if (wrap == Wrap::clamp) return VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;
  return wrap == Wrap::mirror ? VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT
                              : VK_SAMPLER_ADDRESS_MODE_REPEAT;
}

}  // namespace

std::unique_ptr<Texture> Texture::create(SharedState& shared, const hal::TextureInfo& info,
                                         const FormatSupport& support) {
  const std::vector<std::uint32_t> families = shader_families(shared.context);
  VkImageCreateInfo image = {
      .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
      .imageType = info.dimension == Dimension::d3 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
      .format = to_vulkan(info.format),
      .extent = {info.extent[0], info.extent[1], info.extent[2]},
      .mipLevels = info.mips,
      .arrayLayers = info.layers,
      .samples = static_cast<VkSampleCountFlagBits>(info.samples),
      .tiling = VK_IMAGE_TILING_OPTIMAL,
      .usage = usage_of(info.format, support, info.dimension, info.samples),
      .sharingMode = families.size() > 1 ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
      .queueFamilyIndexCount = static_cast<std::uint32_t>(families.size()),
      .pQueueFamilyIndices = families.data()};
  if (info.dimension == Dimension::cube || info.dimension == Dimension::cube_array) {
    image.flags = VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT;
  }
  require_support(shared.context.adapter, info, image);

  auto texture = std::make_unique<Texture>();
  if (!shared.allocator.allocate(image, texture->image)) return nullptr;
  texture->filtered = support.filtered;
  return texture;
}

TextureView::TextureView(SharedState& shared, const Texture& whole, const hal::ViewInfo& part)
    : descriptors_(shared.descriptors), view_(shared.context) {
  const Context& context = shared.context;
  const Format format = whole.info.format;
  const bool attachment = part.use == hal::ViewUse::attachment;
  const VkImageViewCreateInfo create = {
      .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
      .image = whole.image.handle,
      .viewType = view_type(context.adapter, part.dimension),
      .format = to_vulkan(format),
      .subresourceRange = {attachment ? aspects_of(format) : first_aspect_of(format),
                           part.first_mip, part.mips, part.first_layer, part.layers}};
  check(context.vk.vkCreateImageView(context.device, &create, nullptr, view_.out()),
        "vkCreateImageView");
  if (attachment) return;
  handle =
      descriptors_.add_view(get(), part.use == hal::ViewUse::storage ? VK_IMAGE_USAGE_STORAGE_BIT
                                                                     : VK_IMAGE_USAGE_SAMPLED_BIT);
}

TextureView::~TextureView() {
  if (handle != 0) descriptors_.remove_view(static_cast<std::uint32_t>(handle));
}

Sampler::Sampler(SharedState& shared, const SamplerDesc& desc)
    : descriptors_(shared.descriptors), sampler_(shared.context) {
  const Context& context = shared.context;
  const bool anisotropic =
      desc.anisotropy > 1 && context.adapter.features.v10.features.samplerAnisotropy;
  const VkSamplerCreateInfo create = {
      .sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
      .magFilter = filter_of(desc.filter),
      .minFilter = filter_of(desc.min_filter.value_or(desc.filter)),
      .mipmapMode = desc.mip_filter.value_or(desc.filter) == Filter::linear
                        ? VK_SAMPLER_MIPMAP_MODE_LINEAR
                        : VK_SAMPLER_MIPMAP_MODE_NEAREST,
      .addressModeU = address_mode(desc.wrap),
      .addressModeV = address_mode(desc.wrap_v.value_or(desc.wrap)),
      .addressModeW = address_mode(desc.wrap_w.value_or(desc.wrap)),
      .anisotropyEnable = anisotropic,
      .maxAnisotropy = std::min(static_cast<float>(desc.anisotropy),
                                context.adapter.properties.limits.maxSamplerAnisotropy),
      .compareEnable = desc.compare.has_value(),
      .compareOp = to_vulkan(desc.compare.value_or(Compare::never)),
      .minLod = desc.min_lod,
      .maxLod = desc.max_lod};
  check(context.vk.vkCreateSampler(context.device, &create, nullptr, sampler_.out()),
        "vkCreateSampler");
  handle = descriptors_.add_sampler(sampler_.get(), create);
}

Sampler::~Sampler() { descriptors_.remove_sampler(static_cast<std::uint32_t>(handle)); }

}  // namespace plait::vulkan

#include "backends/vulkan/raster/family.hpp"

#include <algorithm>

#include "backends/vulkan/raster/formats.hpp"
#include "backends/vulkan/raster/render_pipeline.hpp"
#include "backends/vulkan/raster/surface.hpp"
#include "backends/vulkan/raster/textures.hpp"
#include "base/error.hpp"

namespace plait::vulkan {

hal::RasterLimits Raster::limits() const {
  const VkPhysicalDeviceLimits& device = shared_.context.adapter.properties.limits;
  return {
      .extent_2d = std::min(
          {device.maxImageDimension2D, device.maxFramebufferWidth, device.maxFramebufferHeight}),
      .extent_3d = device.maxImageDimension3D,
      .extent_cube = device.maxImageDimensionCube,
      .layers = device.maxImageArrayLayers,
      .color_targets = std::min<std::uint32_t>(device.maxColorAttachments, hal::kMaxColorTargets),
      .vertex_buffers = device.maxVertexInputBindings,
      .vertex_attributes = device.maxVertexInputAttributes,
      // RADV allows the largest offset that 32 bits hold.
      .vertex_stride =
          std::min(device.maxVertexInputBindingStride - 1, device.maxVertexInputAttributeOffset) +
          1};
}

FormatSupport Raster::support(Format format) const {
  std::call_once(asked_, [&] {
    for (std::size_t index = 0; index < support_.size(); ++index) {
      support_[index] = find_support(shared_.context.adapter, static_cast<Format>(index));
    }
  });
  return support_.at(static_cast<std::size_t>(format));
}

std::unique_ptr<hal::Texture> Raster::create_texture(const hal::TextureInfo& info) {
  return Texture::create(shared_, info, support(info.format));
}

std::unique_ptr<hal::TextureView> Raster::create_view(hal::Texture& texture,
                                                      const hal::ViewInfo& info) {
  return std::make_unique<TextureView>(shared_, static_cast<const Texture&>(texture), info);
}

std::unique_ptr<hal::Object> Raster::create_sampler(const SamplerDesc& desc) {
  return std::make_unique<Sampler>(shared_, desc);
}

std::unique_ptr<hal::Kernel> Raster::create_pipeline(const hal::RenderPipelineInfo& info) {
  return std::make_unique<RenderPipeline>(shared_, info);
}

std::unique_ptr<hal::Surface> Raster::create_surface(const SurfaceDesc& desc) {
  const Adapter& adapter = shared_.context.adapter;
  if (!adapter.enables(VK_KHR_SWAPCHAIN_EXTENSION_NAME)) {
    fail(Errc::unsupported, "surface: {} lacks {}", adapter.traits.info.adapter,
         VK_KHR_SWAPCHAIN_EXTENSION_NAME);
  }
  return std::make_unique<Surface>(shared_.context, queues_.graphics(), desc);
}

}  // namespace plait::vulkan

#include "backends/webgpu/raster/raster.hpp"

#include <algorithm>

#include "backends/webgpu/raster/render_pipeline.hpp"
#include "backends/webgpu/textures/textures.hpp"

namespace plait::webgpu {

hal::RasterLimits Raster::limits() const {
  const WGPULimits& most = context_.limits();
  return {.extent_2d = most.maxTextureDimension2D,
          .extent_3d = most.maxTextureDimension3D,
          .extent_cube = most.maxTextureDimension2D,
          .layers = most.maxTextureArrayLayers,
          .color_targets = std::min<std::uint32_t>(most.maxColorAttachments, hal::kMaxColorTargets),
          .vertex_buffers = most.maxVertexBuffers,
          .vertex_attributes = most.maxVertexAttributes,
          .vertex_stride = most.maxVertexBufferArrayStride};
}

std::unique_ptr<hal::Texture> Raster::create_texture(const hal::TextureInfo& info) {
  try {
    return std::make_unique<Texture>(context_, mutex_, info, support(info.format));
  } catch (const Error& error) {
    if (error.code() == Errc::out_of_memory) return nullptr;
    throw;
  }
}

std::unique_ptr<hal::TextureView> Raster::create_view(hal::Texture& texture,
                                                      const hal::ViewInfo& info) {
  auto view = std::make_unique<View>();
  view->native = make_view(static_cast<const Texture&>(texture), info);
  context_.check(Errc::unsupported, "make a view of the texture");
  return view;
}

std::unique_ptr<hal::Object> Raster::create_sampler(const SamplerDesc& desc) {
  return std::make_unique<Sampler>(context_, desc);
}

std::unique_ptr<hal::Kernel> Raster::create_pipeline(const hal::RenderPipelineInfo& info) {
  return std::make_unique<RenderPipeline>(context_, info);
}

std::unique_ptr<hal::Surface> Raster::create_surface(const SurfaceDesc& desc) {
  return std::make_unique<AnySurface>(context_, mutex_, desc);
}

}  // namespace plait::webgpu

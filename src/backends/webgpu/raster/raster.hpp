// The family behind Feature::raster.
#pragma once

#include <mutex>
#include <type_traits>

#include <plait/hal/raster.hpp>

#include "backends/webgpu/raster/canvas.hpp"
#include "backends/webgpu/raster/surface.hpp"
#include "backends/webgpu/textures/formats.hpp"

namespace plait::webgpu {

using AnySurface = std::conditional_t<kInBrowser, CanvasSurface, Surface>;

class Raster final : public hal::Raster {
 public:
  Raster(const Context& context, std::mutex& device_mutex)
      : context_(context), mutex_(device_mutex), formats_(context) {}

  hal::RasterLimits limits() const override;
  FormatSupport support(Format format) const override { return formats_.support(format); }
  std::unique_ptr<hal::Texture> create_texture(const hal::TextureInfo& info) override;
  std::unique_ptr<hal::TextureView> create_view(hal::Texture& texture,
                                                const hal::ViewInfo& info) override;
  std::unique_ptr<hal::Object> create_sampler(const SamplerDesc& desc) override;
  std::unique_ptr<hal::Kernel> create_pipeline(const hal::RenderPipelineInfo& info) override;
  std::unique_ptr<hal::Surface> create_surface(const SurfaceDesc& desc) override;

 private:
  const Context& context_;
  std::mutex& mutex_;
  Formats formats_;
};

}  // namespace plait::webgpu

#pragma once

#include <array>
#include <memory>
#include <mutex>

#include <plait/hal/raster.hpp>

#include "backends/vulkan/queues.hpp"
#include "backends/vulkan/shared_state.hpp"

namespace plait::vulkan {

/// Only for an adapter that draws. It costs nothing until it is used.
class Raster final : public hal::Raster {
 public:
  Raster(SharedState& shared, Queues& queues) : shared_(shared), queues_(queues) {}

  hal::RasterLimits limits() const override;
  FormatSupport support(Format format) const override;
  std::unique_ptr<hal::Texture> create_texture(const hal::TextureInfo& info) override;
  std::unique_ptr<hal::TextureView> create_view(hal::Texture& texture,
                                                const hal::ViewInfo& info) override;
  std::unique_ptr<hal::Object> create_sampler(const SamplerDesc& desc) override;
  std::unique_ptr<hal::Kernel> create_pipeline(const hal::RenderPipelineInfo& info) override;
  std::unique_ptr<hal::Surface> create_surface(const SurfaceDesc& desc) override;

 private:
  SharedState& shared_;
  Queues& queues_;
  mutable std::once_flag asked_;
  mutable std::array<FormatSupport, kFormatCount> support_;
};

}  // namespace plait::vulkan

// The family of textures, render pipelines and surfaces.
#pragma once

#include <optional>

#include "backends/d3d12/raster/blits.hpp"

namespace plait::d3d12 {

class Raster final : public hal::Raster {
 public:
  explicit Raster(const Context& context) : context_(context) {}

  hal::RasterLimits limits() const override;
  FormatSupport support(Format format) const override;
  std::unique_ptr<hal::Texture> create_texture(const hal::TextureInfo& info) override;
  std::unique_ptr<hal::TextureView> create_view(hal::Texture& texture,
                                                const hal::ViewInfo& info) override;
  std::unique_ptr<hal::Object> create_sampler(const SamplerDesc& desc) override;
  std::unique_ptr<hal::Kernel> create_pipeline(const hal::RenderPipelineInfo& info) override;
  std::unique_ptr<hal::Surface> create_surface(const SurfaceDesc& desc) override;

  /// Records one of this family's commands. Calls must not overlap.
  void encode(Encoder& encoder, std::uint32_t index);

 private:
  const Context& context_;
  std::optional<Blits> blits_;
};

}  // namespace plait::d3d12

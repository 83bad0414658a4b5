// A page's canvas. Its size is that of its `width` and `height`, which are the page's to set.
#pragma once

#include <mutex>
#include <optional>

#include <plait/hal/raster.hpp>

#include "backends/webgpu/textures/blits.hpp"

namespace plait::webgpu {

class CanvasSurface final : public hal::Surface {
 public:
  /// Throws as hal::Raster::create_surface does.
  CanvasSurface(const Context& context, std::mutex& device_mutex, const SurfaceDesc& desc);

  std::optional<Size> size() override;
  bool acquire(const Frame& frame) override;
  /// Submits all that is encoded.
  void present(Encoder& encoder, Blits& blits, const hal::TextureView& frame);

 private:
  Handle<WGPUSurface> native_;
  WGPUTextureFormat format_ = WGPUTextureFormat_Undefined;
  bool encodes_ = false;
};

}  // namespace plait::webgpu

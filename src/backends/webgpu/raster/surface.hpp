// wgpu-native ends the process when it cannot configure a surface, and does not tell a window's
// size. So an X11 or Win32 window is asked directly, and nothing is tried on one that is gone.
#pragma once

#include <mutex>
#include <optional>

#include <plait/hal/raster.hpp>

#include "backends/webgpu/textures/blits.hpp"

namespace plait::webgpu {

class Surface final : public hal::Surface {
 public:
  /// Throws as hal::Raster::create_surface does.
  Surface(const Context& context, std::mutex& device_mutex, const SurfaceDesc& desc);
  ~Surface() override;

  std::optional<Size> size() override;
  bool acquire(const Frame& frame) override;
  /// Submits all that is encoded. The device's mutex is held.
  void present(Encoder& encoder, Blits& blits, const hal::TextureView& frame);

 private:
  // Notes the format, and returns the mode. Throws surface_lost or unsupported.
  WGPUPresentMode negotiate(bool vsync);
  void configure(const Frame& frame);

  const Context& context_;
  std::mutex& mutex_;
  // At most one of these is not null.
  XcbWindow x11_;
  Win32Window win32_;
  Handle<WGPUSurface> native_;
  WGPUTextureFormat format_ = WGPUTextureFormat_Undefined;
  Frame frame_ = {};
  bool stale_ = true;
  Handle<WGPUTexture> image_;
};

}  // namespace plait::webgpu

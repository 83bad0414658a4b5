#include "backends/webgpu/raster/canvas.hpp"

#include <variant>

#include "backends/webgpu/driver/browser/imports.hpp"
#include "base/error.hpp"

namespace plait::webgpu {

CanvasSurface::CanvasSurface(const Context& context, std::mutex& /*device_mutex*/,
                             const SurfaceDesc& desc) {
  const auto* canvas = std::get_if<Canvas>(&desc.window);
  if (canvas == nullptr) fail(Errc::unsupported, "surface: in a browser it takes a Canvas");
  const char* selector = canvas->selector.c_str();
  if (!plait_canvas_exists(selector)) {
    fail(Errc::surface_lost, "surface: the page has no element that matches {:?}", selector);
  }
  native_.reset(plait_canvas_open(context.device(), selector));
  if (!native_) {
    fail(Errc::unsupported, "surface: {:?} is no canvas, or has another context than WebGPU's",
         selector);
  }
  format_ = plait_canvas_is_bgra() ? WGPUTextureFormat_BGRA8Unorm : WGPUTextureFormat_RGBA8Unorm;
  context.check(Errc::surface_lost, "prepare the canvas");
}

std::optional<CanvasSurface::Size> CanvasSurface::size() {
  return Size{plait_canvas_width(native_.get()), plait_canvas_height(native_.get())};
}

// A caller may try again at once for a canvas without pixels, so that waits for the page too.
bool CanvasSurface::acquire(const Frame& frame) {
  WGPUSurface canvas = native_.get();
  const auto is_empty = [&] {
    return plait_canvas_width(canvas) == 0 || plait_canvas_height(canvas) == 0;
  };
  if (is_empty()) plait_canvas_begin_frame(canvas);
  if ((frame.vsync || is_empty()) && can_block()) {
    while (plait_canvas_has_frame(canvas)) page::suspend(canvas);
  }
  encodes_ = frame.srgb;
  return !is_empty();
}

// The canvas takes its image back once the page has run, so it is asked for only now.
void CanvasSurface::present(Encoder& encoder, Blits& blits, const hal::TextureView& frame) {
  const Handle<WGPUTexture> image(plait_canvas_image(native_.get()));
  if (!image) return;
  blits.show(frame, image.get(), format_, encodes_);
  encoder.flush();
  plait_canvas_begin_frame(native_.get());
}

}  // namespace plait::webgpu

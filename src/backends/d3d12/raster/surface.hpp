// A window's swapchain. Only Windows has DXGI, so elsewhere no surface can be made.
#pragma once

#include <memory>

#include "backends/d3d12/raster/blits.hpp"

namespace plait::d3d12 {

class Surface : public hal::Surface {
 public:
  /// Draws the frame onto the image that has been acquired.
  virtual void draw(Encoder& encoder, Blits& blits, const hal::TextureView& frame) = 0;
  /// Shows that image, behind the work that the queue has.
  virtual void show() = 0;
};

std::unique_ptr<Surface> make_surface(const Context& context, const SurfaceDesc& desc);

inline Surface& surface_of(const hal::Batch& batch, const hal::Command& present) {
  return static_cast<Surface&>(*batch.bindings(present)[1].memory);
}

/// Does nothing unless the batch, which has been given to the queue, is an Op::present.
inline void show_presented(const hal::Batch& batch) {
  const std::uint32_t last = batch.graph->nodes.back().command;
  if (last != hal::Graph::kJoin && batch.commands[last].op == hal::Op::present) {
    surface_of(batch, batch.commands[last]).show();
  }
}

}  // namespace plait::d3d12

#pragma once

#include <cstdint>

#include <plait/plait.hpp>

#include "picture.hpp"
#include "scene.hpp"

namespace pathtrace {

/// A scene on a device, and a picture of it that sharpens with each frame.
class Tracer {
 public:
  /// Records the builds of the scene's structures. `list` must be submitted before any frame.
  Tracer(plait::Commands& list, const Scene& scene, std::uint32_t width, std::uint32_t height);

  /// Records one more sample for each pixel, and the picture as it then stands.
  void record_frame(plait::Commands& list);
  Picture picture() const;  ///< Waits for the frames that were submitted.

 private:
  std::uint32_t width_, height_, samples_ = 0;
  Camera camera_;
  plait::Kernel trace_, develop_;
  plait::TopLevel world_;
  plait::Buffer<Material> materials_;
  plait::Buffer<Vertex> vertices_;
  plait::Buffer<Face> faces_;
  plait::Buffer<std::uint32_t> indices_, pixels_;
  plait::Buffer<Float3> light_;
};

}  // namespace pathtrace

// A VkSurfaceKHR for each kind of window, without building against any window system.
#pragma once

#include <plait/surface.hpp>

#include "backends/vulkan/api.hpp"

namespace plait::vulkan {

class Window {
 public:
  /// Throws unsupported if no driver knows that window system, and surface_lost without a window.
  explicit Window(const SurfaceDesc& desc);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  VkSurfaceKHR get() const { return surface_; }

 private:
  VkSurfaceKHR surface_;
};

}  // namespace plait::vulkan

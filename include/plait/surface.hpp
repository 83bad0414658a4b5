// Showing textures in a window, which needs Feature::raster. The window is the program's own: Plait
// depends on no toolkit. A frame is drawn into an ordinary texture.
//
// Drop a Surface before its wl_surface, and before closing its display connection. On WebGPU, an
// X11 window needs libxcb.so.1, and one of Xlib also libX11-xcb.so.1.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>

#include <plait/api.hpp>
#include <plait/texture.hpp>

namespace plait {
namespace detail {
class SurfaceState;
}

struct XlibWindow {
  void* display = nullptr;  ///< Display*
  std::uint64_t window = 0;
};
struct XcbWindow {
  void* connection = nullptr;  ///< xcb_connection_t*
  std::uint32_t window = 0;
};
struct WaylandWindow {
  void* display = nullptr;  ///< wl_display*
  void* surface = nullptr;  ///< wl_surface*
};
struct Win32Window {
  void* window = nullptr;  ///< HWND
};
/// For any toolkit that can make a Vulkan surface, on a Vulkan device.
struct VulkanWindow {
  /// Takes a VkInstance, and returns a VkSurfaceKHR that Plait then owns, or 0.
  std::function<std::uint64_t(void* instance)> create_surface;
};
/// An element of the page, for a program that runs in a browser.
struct Canvas {
  std::string selector;  ///< As in CSS: "#view".
};

struct SurfaceDesc {
  std::variant<XlibWindow, XcbWindow, WaylandWindow, VulkanWindow, Win32Window, Canvas> window;
  bool vsync = true;
};

/// A counted handle, safe to use from any thread. Dropping the last one waits for its last frame,
/// unless that is being held, so the window can be destroyed next.
class PLAIT_API Surface {
 public:
  /// Shows one level and layer of a colour texture, stretched to the window, after the work that
  /// has been submitted to write it. Float and sRGB textures hold linear light; others are shown as
  /// they are. Waits for the frame before, and with vsync for the display, but not for this frame.
  /// Returns false, and skips the frame, while the window is minimised. Throws surface_lost once
  /// the window has been closed.
  ///
  /// The swapchain is made anew when the window's size, the vsync setting or the frame's encoding
  /// changes. On Vulkan, vsync is FIFO mode, and otherwise the first that the window has of
  /// immediate, mailbox and FIFO. A frame is skipped there if no image comes within 250 ms.
  bool present(const Texture& frame) const;

  /// The window's width and height in pixels: zeroes while it is minimised or they are unknown.
  std::array<std::uint32_t, 2> size() const;
  /// Passes on the size that the toolkit reports; a zero means minimised. Wayland windows have no
  /// size of their own, and until this is called take that of each frame.
  void resize(std::size_t width, std::size_t height) const;
  void set_vsync(bool vsync) const;
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend struct detail::Internal;
  std::shared_ptr<detail::SurfaceState> state_;
};

}  // namespace plait

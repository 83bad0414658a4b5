// A window on the display that scripts/with-display started, and what that display shows of it.
#pragma once

#include <string_view>

#include <plait/surface.hpp>

#include "picture.hpp"

struct GLFWwindow;
struct xcb_connection_t;

namespace plait::test {

/// "win32", "x11", "wayland", or nothing outside scripts/with-display.
std::string_view test_display();

class Window {
 public:
  Window(int width, int height);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  SurfaceDesc native() const;  ///< Win32, Xlib or Wayland.
  SurfaceDesc xcb() const;
  SurfaceDesc through_toolkit() const;

  /// Returns once the display knows. On Wayland only the frames have a size.
  void resize(int width, int height) const;
  void set_visible(bool visible) const;
  void close();
  /// Its pixels, as the display server has them.
  Picture grab() const;

 private:
#if defined(_WIN32)
  void* window_;
#else
  GLFWwindow* window_;
  xcb_connection_t* connection_ = nullptr;
#endif
};

}  // namespace plait::test

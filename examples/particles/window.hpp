#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <plait/surface.hpp>

struct GLFWwindow;

/// A GLFW window, and the handles that Plait needs of it.
class Toplevel {
 public:
  /// Null if there is no display.
  static std::unique_ptr<Toplevel> open(const char* title, int width, int height);
  explicit Toplevel(GLFWwindow* window) : window_(window) {}
  Toplevel(const Toplevel&) = delete;
  Toplevel& operator=(const Toplevel&) = delete;
  ~Toplevel();

  plait::SurfaceDesc surface_desc() const;
  /// Handles events, and waits while it is minimised. Returns false once it is to close.
  bool poll() const;
  std::array<std::uint32_t, 2> size() const;  ///< In pixels.

 private:
  GLFWwindow* window_;
};

#include "window.hpp"

#include <GLFW/glfw3.h>

// These are all that glfw3native.h needs of X11's and Wayland's headers.
using Display = void;
using Window = unsigned long;
using RRCrtc = unsigned long;
using RROutput = unsigned long;
#define GLFW_NATIVE_INCLUDE_NONE
#define GLFW_EXPOSE_NATIVE_X11
#define GLFW_EXPOSE_NATIVE_WAYLAND
#include <GLFW/glfw3native.h>

std::unique_ptr<Toplevel> Toplevel::open(const char* title, int width, int height) {
  if (glfwInit() == GLFW_FALSE) return nullptr;
  glfwWindowHint(GLFW_CLIENT_API, GLFW_NO_API);
  if (GLFWwindow* window = glfwCreateWindow(width, height, title, nullptr, nullptr)) {
    return std::make_unique<Toplevel>(window);
  }
  glfwTerminate();
  return nullptr;
}

Toplevel::~Toplevel() { glfwTerminate(); }

plait::SurfaceDesc Toplevel::surface_desc() const {
  if (glfwGetPlatform() == GLFW_PLATFORM_WAYLAND) {
    return {plait::WaylandWindow{glfwGetWaylandDisplay(), glfwGetWaylandWindow(window_)}};
  }
  return {plait::XlibWindow{glfwGetX11Display(), glfwGetX11Window(window_)}};
}

bool Toplevel::poll() const {
  const auto closing = [&] {
    return glfwWindowShouldClose(window_) != 0 ||
           glfwGetKey(window_, GLFW_KEY_ESCAPE) == GLFW_PRESS;
  };
  const auto minimised = [&] {
    return glfwGetWindowAttrib(window_, GLFW_ICONIFIED) != 0 || size()[0] == 0 || size()[1] == 0;
  };
  glfwPollEvents();
  while (minimised() && !closing()) glfwWaitEvents();
  return !closing();
}

std::array<std::uint32_t, 2> Toplevel::size() const {
  int width = 0;
  int height = 0;
  glfwGetFramebufferSize(window_, &width, &height);
  return {static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(height)};
}

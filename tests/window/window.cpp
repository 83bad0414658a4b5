#include "window/window.hpp"

#include <GLFW/glfw3.h>
#include <xcb/xcb.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>

// GLFW declares these only behind Xlib's, Wayland's and Vulkan's headers.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void* glfwGetX11Display();
unsigned long glfwGetX11Window(GLFWwindow*);
void* glfwGetWaylandDisplay();
void* glfwGetWaylandWindow(GLFWwindow*);
int glfwCreateWindowSurface(void* instance, GLFWwindow*, const void*, std::uint64_t* surface);
}
// NOLINTEND(readability-identifier-naming)

namespace plait::test {
namespace {

namespace fs = std::filesystem;

void require(bool holds, const std::string& what) {
  const char* reason = nullptr;
  glfwGetError(&reason);
  if (!holds) throw std::runtime_error(what + " failed. " + (reason != nullptr ? reason : ""));
}

template <class Reply>
std::unique_ptr<Reply, void (*)(void*)> own(Reply* reply) {
  require(reply != nullptr, "A request to the X server");
  return {reply, &std::free};
}

Picture grab_x11(xcb_connection_t* connection, xcb_window_t window) {
  const auto box =
      own(xcb_get_geometry_reply(connection, xcb_get_geometry(connection, window), nullptr));
  const auto image =
      own(xcb_get_image_reply(connection,
                              xcb_get_image(connection, XCB_IMAGE_FORMAT_Z_PIXMAP, window, 0, 0,
                                            box->width, box->height, UINT32_MAX),
                              nullptr));
  Picture picture = {box->width, box->height};
  picture.pixels.resize(std::size_t{box->width} * box->height);
  std::memcpy(picture.pixels.data(), xcb_get_image_data(image.get()), 4 * picture.pixels.size());
  for (std::uint32_t& pixel : picture.pixels) pixel = __builtin_bswap32(pixel) >> 8 | 0xff000000;
  return picture;
}

/// Weston's screen, cut down to what differs from the background in its corner.
Picture grab_wayland() {
  const fs::path folder = fs::path(std::getenv("XDG_RUNTIME_DIR")) / "screenshot";
  fs::remove_all(folder);
  fs::create_directory(folder);
  // NOLINTNEXTLINE(bugprone-command-processor)
  require(std::system(R"(cd "$XDG_RUNTIME_DIR/screenshot" && eval "$PLAIT_TEST_SCREENSHOT")") == 0,
          "The screenshot");
  const Picture screen = read_picture(fs::directory_iterator(folder)->path());
  Picture picture;
  auto in_window = [&](std::uint32_t pixel) { return pixel != screen.pixels.back(); };
  for (auto row = screen.pixels.begin(); row != screen.pixels.end(); row += screen.width) {
    const auto first = std::find_if(row, row + screen.width, in_window);
    const auto last = std::find_if_not(first, row + screen.width, in_window);
    if (first == last) continue;
    picture.pixels.insert(picture.pixels.end(), first, last);
    picture.width = static_cast<std::int32_t>(last - first);
    ++picture.height;
  }
  return picture;
}

}  // namespace

std::string_view test_display() {
  const char* display = std::getenv("PLAIT_TEST_DISPLAY");
  return display != nullptr ? display : "";
}

Window::Window(int width, int height) {
  const bool x11 = test_display() == "x11";
  glfwInitHint(GLFW_PLATFORM, x11 ? GLFW_PLATFORM_X11 : GLFW_PLATFORM_WAYLAND);
  glfwInitHint(GLFW_WAYLAND_LIBDECOR, GLFW_WAYLAND_DISABLE_LIBDECOR);
  require(glfwInit() == GLFW_TRUE, "Starting GLFW");
  glfwWindowHint(GLFW_CLIENT_API, GLFW_NO_API);
  glfwWindowHint(GLFW_DECORATED, GLFW_FALSE);
  window_ = glfwCreateWindow(width, height, "Plait", nullptr, nullptr);
  require(window_ != nullptr, "Opening a window");
  if (x11) connection_ = xcb_connect(nullptr, nullptr);
  resize(width, height);
}

Window::~Window() {
  close();
  if (connection_ != nullptr) xcb_disconnect(connection_);
}

SurfaceDesc Window::native() const {
  if (connection_ != nullptr) return {XlibWindow{glfwGetX11Display(), glfwGetX11Window(window_)}};
  return {WaylandWindow{glfwGetWaylandDisplay(), glfwGetWaylandWindow(window_)}};
}

SurfaceDesc Window::xcb() const {
  return {XcbWindow{connection_, static_cast<std::uint32_t>(glfwGetX11Window(window_))}};
}

SurfaceDesc Window::through_toolkit() const {
  return {VulkanWindow{[window = window_](void* instance) {
    std::uint64_t surface = 0;
    glfwCreateWindowSurface(instance, window, nullptr, &surface);
    return surface;
  }}};
}

void Window::resize(int width, int height) const {
  if (connection_ == nullptr) return;
  glfwSetWindowSize(window_, width, height);
  glfwGetWindowSize(window_, &width, &height);  // A round trip.
}

void Window::set_visible(bool visible) const {
  visible ? glfwShowWindow(window_) : glfwHideWindow(window_);
}

void Window::close() {
  if (window_ == nullptr) return;
  glfwDestroyWindow(window_);
  window_ = nullptr;
  if (connection_ == nullptr) return;
  int x = 0;
  glfwGetMonitorPos(glfwGetPrimaryMonitor(), &x, &x);  // A round trip.
}

Picture Window::grab() const {
  glfwPollEvents();
  return connection_ != nullptr ? grab_x11(connection_, glfwGetX11Window(window_)) : grab_wayland();
}

}  // namespace plait::test

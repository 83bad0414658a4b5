#include "os/x11.hpp"

#include <cstdlib>
#include <memory>

#include "base/error.hpp"
#include "os/library.hpp"

namespace plait {
namespace {

struct Xcb {
  struct Cookie {
    unsigned sequence;
  };
  struct Geometry {
    std::array<std::uint8_t, 16> before;
    std::uint16_t width, height;
  };

  Xcb() {
    const SharedLibrary library("XCB", {"libxcb.so.1"});
    library.bind(ask, "xcb_get_geometry");
    library.bind(answer, "xcb_get_geometry_reply");
  }

  Cookie (*ask)(void* connection, std::uint32_t window) = nullptr;
  Geometry* (*answer)(void* connection, Cookie cookie, void** error) = nullptr;
};

}  // namespace

XcbWindow to_xcb(const XlibWindow& window) {
  void* (*connection_of)(void* display) = nullptr;
  SharedLibrary("Xlib's bridge to XCB", {"libX11-xcb.so.1"})
      .bind(connection_of, "XGetXCBConnection");
  return {connection_of(window.display), static_cast<std::uint32_t>(window.window)};
}

std::array<std::uint32_t, 2> window_size(const XcbWindow& window) {
  static const Xcb xcb;
  void* error = nullptr;
  const std::unique_ptr<Xcb::Geometry, decltype(&std::free)> reply(
      xcb.answer(window.connection, xcb.ask(window.connection, window.window), &error), std::free);
  std::free(error);
  if (!reply) fail(Errc::surface_lost, "surface: the X server has no window {:#x}", window.window);
  return {reply->width, reply->height};
}

}  // namespace plait

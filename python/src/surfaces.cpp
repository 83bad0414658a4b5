// Showing textures in a window that a toolkit has made.
#include <bit>

#include "graphics.hpp"

namespace plait::python {
namespace {

// The toolkit's connection to the display, and its window.
using NativeWindow = std::optional<std::pair<std::uintptr_t, std::uintptr_t>>;

Surface make_surface(const Device& device, NativeWindow xlib, NativeWindow xcb,
                     NativeWindow wayland, std::optional<std::uintptr_t> win32, bool vsync) {
  if ((xlib ? 1 : 0) + (xcb ? 1 : 0) + (wayland ? 1 : 0) + (win32 ? 1 : 0) != 1) {
    refuse_type("surface takes one of xlib, xcb, wayland and win32");
  }
  const auto [address, window] = xlib ? *xlib : xcb ? *xcb : wayland.value_or(std::pair(0, 0));
  void* const display = std::bit_cast<void*>(address);
  SurfaceDesc desc = {XlibWindow{display, window}, vsync};
  if (wayland) desc.window = WaylandWindow{display, std::bit_cast<void*>(window)};
  if (win32) desc.window = Win32Window{std::bit_cast<void*>(*win32)};
  if (xcb) {
    if (!std::in_range<std::uint32_t>(window)) refuse("surface: an XCB window has 32 bits");
    desc.window = XcbWindow{display, static_cast<std::uint32_t>(window)};
  }
  const Unlocked unlocked;
  return device.surface(desc);
}

}  // namespace

void bind_surfaces(nb::module_& module, DeviceClass& device) {
  const nb::call_guard<Unlocked> unlocked;
  handle_class<Surface>(module, "Surface",
                        "A window that shows textures. Drop it before the window is destroyed.")
      .def(
          "present",
          [](const Surface& self, const Texture& frame) {
            return result_of([=] { return self.present(frame); },
                             [](auto call) { blocking(std::move(call)); });
          },
          "frame"_a,
          "Shows the frame, stretched, after the work that has been submitted to write it.\n\n"
          "It waits for the frame before. False, and nothing is shown, while the window is "
          "minimised.")
      .def(
          "size",
          [](const Surface& self) {
            const auto [width, height] = self.size();
            return std::pair(width, height);
          },
          unlocked, "The window's width and height: zeroes while it is minimised.")
      .def("resize", &Surface::resize, "width"_a, "height"_a, unlocked,
           "Passes on the size that the toolkit reports. A zero means minimised.")
      .def("set_vsync", &Surface::set_vsync, "vsync"_a, unlocked,
           "Whether `present` waits for the display.");
  device.def("surface", make_surface, nb::kw_only(), "xlib"_a = nb::none(), "xcb"_a = nb::none(),
             "wayland"_a = nb::none(), "win32"_a = nb::none(), "vsync"_a = true,
             "A surface on the program's own window. Needs Feature.raster.\n\n"
             "`xlib` and `xcb` are the connection's address and the window's id, and `wayland` "
             "the\n"
             "addresses of the wl_display and the wl_surface. `win32` is an HWND.");
}

}  // namespace plait::python

// Asks an X server about a window, without building against X11. It goes through XCB, which unlike
// Xlib returns errors and does not end the process.
#pragma once

#include <array>
#include <cstdint>

#include <plait/surface.hpp>

namespace plait {

// Both throw backend_unavailable if their library is missing.

XcbWindow to_xcb(const XlibWindow& window);
/// Its width and height. Throws surface_lost if the server has no such window.
std::array<std::uint32_t, 2> window_size(const XcbWindow& window);

}  // namespace plait

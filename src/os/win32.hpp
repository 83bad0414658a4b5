// Asks Windows about a window. On other systems both calls throw unsupported.
#pragma once

#include <array>
#include <cstdint>

#include <plait/surface.hpp>

namespace plait {

/// The width and height of its client area: zeroes while it is minimised. Throws surface_lost if
/// there is no such window.
std::array<std::uint32_t, 2> window_size(const Win32Window& window);
/// The HINSTANCE that it belongs to. Throws likewise.
void* instance_of(const Win32Window& window);

}  // namespace plait

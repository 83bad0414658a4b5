#include "os/win32.hpp"

#include <bit>

#include "base/error.hpp"
#include "os/windows/api.hpp"

namespace plait {
namespace {

HWND existing(const Win32Window& window) {
  auto* const handle = static_cast<HWND>(window.window);
  if (IsWindow(handle) == 0)
    fail(Errc::surface_lost, "surface: there is no window {}", window.window);
  return handle;
}

}  // namespace

// None of these calls sends a message, so the window's thread may be waiting for this one.
std::array<std::uint32_t, 2> window_size(const Win32Window& window) {
  auto* const handle = existing(window);
  RECT area = {};
  if (IsIconic(GetAncestor(handle, GA_ROOT)) != 0 || GetClientRect(handle, &area) == 0) return {};
  return {static_cast<std::uint32_t>(area.right), static_cast<std::uint32_t>(area.bottom)};
}

void* instance_of(const Win32Window& window) {
  const LONG_PTR instance = GetWindowLongPtrW(existing(window), GWLP_HINSTANCE);
  return instance != 0 ? std::bit_cast<void*>(instance) : GetModuleHandleW(nullptr);
}

}  // namespace plait

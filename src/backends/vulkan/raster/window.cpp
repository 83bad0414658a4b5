#include "backends/vulkan/raster/window.hpp"

#include <type_traits>
#include <variant>

#include "base/error.hpp"
#include "base/math.hpp"
#include "os/win32.hpp"
#include "os/x11.hpp"

namespace plait::vulkan {
namespace {

// The window systems' structures differ only in how they name a window.
template <class Handle>
struct CreateInfo {
  VkStructureType type;
  const void* next;
  VkFlags flags;
  void* connection;
  Handle window;
};

template <class Handle>
VkSurfaceKHR create(const char* extension, const char* function, const CreateInfo<Handle>& info) {
  if (!instance_enables(extension)) {
    fail(Errc::unsupported, "surface: no Vulkan driver here has {}", extension);
  }
  using Create = VkResult(VKAPI_PTR*)(VkInstance, const CreateInfo<Handle>*,
                                      const VkAllocationCallbacks*, VkSurfaceKHR*);
  const auto call = reinterpret_cast<Create>(vkGetInstanceProcAddr(instance(), function));
  VkSurfaceKHR surface = VK_NULL_HANDLE;
  check(call(instance(), &info, nullptr, &surface), function);
  return surface;
}

// Drivers give the same error for a window that is gone and for one that they cannot reach. So this
// asks the X server, if its client libraries are installed.
template <class X11Window>
void require_x11_window(const X11Window& window) try {
  if constexpr (std::is_same_v<X11Window, XlibWindow>) {
    window_size(to_xcb(window));
  } else {
    window_size(window);
  }
} catch (const Error& error) {
  if (error.code() != Errc::backend_unavailable) throw;
}

VkSurfaceKHR surface_for(const XlibWindow& window) {
  require_x11_window(window);
  return create<std::uint64_t>(
      "VK_KHR_xlib_surface", "vkCreateXlibSurfaceKHR",
      {VK_STRUCTURE_TYPE_XLIB_SURFACE_CREATE_INFO_KHR, nullptr, 0, window.display, window.window});
}

VkSurfaceKHR surface_for(const XcbWindow& window) {
  require_x11_window(window);
  return create<std::uint32_t>("VK_KHR_xcb_surface", "vkCreateXcbSurfaceKHR",
                               {VK_STRUCTURE_TYPE_XCB_SURFACE_CREATE_INFO_KHR, nullptr, 0,
                                window.connection, window.window});
}

VkSurfaceKHR surface_for(const WaylandWindow& window) {
  return create<void*>("VK_KHR_wayland_surface", "vkCreateWaylandSurfaceKHR",
                       {VK_STRUCTURE_TYPE_WAYLAND_SURFACE_CREATE_INFO_KHR, nullptr, 0,
                        window.display, window.surface});
}

VkSurfaceKHR surface_for(const Win32Window& window) {
  return create<void*>("VK_KHR_win32_surface", "vkCreateWin32SurfaceKHR",
                       {VK_STRUCTURE_TYPE_WIN32_SURFACE_CREATE_INFO_KHR, nullptr, 0,
                        instance_of(window), window.window});
}

VkSurfaceKHR surface_for(const Canvas& /*canvas*/) {
  fail(Errc::unsupported, "surface: only a program that runs in a browser has a Canvas");
}

VkSurfaceKHR surface_for(const VulkanWindow& window) {
  const std::uint64_t made = window.create_surface(instance());
  if (made == 0) fail(Errc::surface_lost, "surface: create_surface returned no VkSurfaceKHR");
  return pointer_at<VkSurfaceKHR_T>(made);
}

}  // namespace

Window::Window(const SurfaceDesc& desc)
    : surface_(std::visit([](const auto& window) { return surface_for(window); }, desc.window)) {}

Window::~Window() { vkDestroySurfaceKHR(instance(), surface_, nullptr); }

}  // namespace plait::vulkan

#include "backends/vulkan/raster/window.hpp"

#include <cstdlib>
#include <memory>
#include <variant>

#include "base/error.hpp"
#include "base/library.hpp"
#include "base/math.hpp"

namespace plait::vulkan {
namespace {

// The three window systems' structures differ only in how they name a window.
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

/// Null if there is no such library or function.
template <class Function>
Function* find_in(const char* library, const char* name) try {
  return reinterpret_cast<Function*>(SharedLibrary(library, {library}).find(name));
} catch (const Error&) {
  return nullptr;
}

// Drivers answer alike for a window that is gone and for one that they cannot reach, so the server
// is asked. A program with an X11 window has these libraries loaded, or its driver has.
void require_x11_window(void* connection, std::uint32_t window) {
  struct Cookie {
    unsigned sequence;
  };
  const auto ask = find_in<Cookie(void*, std::uint32_t)>("libxcb.so.1", "xcb_get_geometry");
  const auto hear = find_in<void*(void*, Cookie, void**)>("libxcb.so.1", "xcb_get_geometry_reply");
  if (ask == nullptr || hear == nullptr) return;
  const std::unique_ptr<void, void (*)(void*)> reply(
      hear(connection, ask(connection, window), nullptr), &std::free);
  if (!reply) fail(Errc::surface_lost, "surface: the X server has no window {:#x}", window);
}

VkSurfaceKHR surface_for(const XlibWindow& window) {
  if (const auto connection_of = find_in<void*(void*)>("libX11-xcb.so.1", "XGetXCBConnection")) {
    require_x11_window(connection_of(window.display), static_cast<std::uint32_t>(window.window));
  }
  return create<unsigned long>(
      "VK_KHR_xlib_surface", "vkCreateXlibSurfaceKHR",
      {VK_STRUCTURE_TYPE_XLIB_SURFACE_CREATE_INFO_KHR, nullptr, 0, window.display, window.window});
}

VkSurfaceKHR surface_for(const XcbWindow& window) {
  require_x11_window(window.connection, window.window);
  return create<std::uint32_t>("VK_KHR_xcb_surface", "vkCreateXcbSurfaceKHR",
                               {VK_STRUCTURE_TYPE_XCB_SURFACE_CREATE_INFO_KHR, nullptr, 0,
                                window.connection, window.window});
}

VkSurfaceKHR surface_for(const WaylandWindow& window) {
  return create<void*>("VK_KHR_wayland_surface", "vkCreateWaylandSurfaceKHR",
                       {VK_STRUCTURE_TYPE_WAYLAND_SURFACE_CREATE_INFO_KHR, nullptr, 0,
                        window.display, window.surface});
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

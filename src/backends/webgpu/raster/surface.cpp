#include "backends/webgpu/raster/surface.hpp"

#include <algorithm>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "os/library.hpp"
#include "os/win32.hpp"
#include "os/x11.hpp"

namespace plait::webgpu {
namespace {

XcbWindow x11_window(const SurfaceDesc& desc) {
  if (const auto* window = std::get_if<XcbWindow>(&desc.window)) return *window;
  const auto* window = std::get_if<XlibWindow>(&desc.window);
  return window != nullptr ? to_xcb(*window) : XcbWindow{};
}

// wgpu-native ends the process for a window system that no Vulkan driver knows.
void require_extension(std::string_view name) {
  struct Extension {
    std::array<char, 256> name;
    std::uint32_t version;
  };
  int (*list)(const char* layer, std::uint32_t* count, Extension* extensions) = nullptr;
  SharedLibrary("the Vulkan loader", {"libvulkan.so.1"})
      .bind(list, "vkEnumerateInstanceExtensionProperties");
  std::uint32_t count = 0;
  list(nullptr, &count, nullptr);
  std::vector<Extension> offered(count);
  list(nullptr, &count, offered.data());
  if (std::ranges::none_of(offered,
                           [&](const Extension& one) { return one.name.data() == name; })) {
    fail(Errc::unsupported, "surface: no Vulkan driver here has {}", name);
  }
}

template <class Source>
Handle<WGPUSurface> create(const Context& context, std::string_view extension, Source source) {
  require_extension(extension);
  const WGPUSurfaceDescriptor descriptor = {&source.chain, {}};
  return Handle<WGPUSurface>(api().InstanceCreateSurface(context.adapter().instance, &descriptor));
}

template <class T>
std::optional<T> first_offered(std::initializer_list<T> wanted, const T* offered,
                               std::size_t count) {
  const auto found = std::find_first_of(wanted.begin(), wanted.end(), offered, offered + count);
  return found != wanted.end() ? std::optional(*found) : std::nullopt;
}

}  // namespace

Surface::Surface(const Context& context, std::mutex& device_mutex, const SurfaceDesc& desc)
    : context_(context), mutex_(device_mutex), x11_(x11_window(desc)) {
  if (std::holds_alternative<Canvas>(desc.window)) {
    fail(Errc::unsupported, "surface: only a program that runs in a browser has a Canvas");
  }
  if (x11_.connection != nullptr) {
    window_size(x11_);
    native_ =
        create(context, "VK_KHR_xcb_surface",
               WGPUSurfaceSourceXCBWindow{
                   {nullptr, WGPUSType_SurfaceSourceXCBWindow}, x11_.connection, x11_.window});
  } else if (const auto* window = std::get_if<WaylandWindow>(&desc.window)) {
    native_ = create(
        context, "VK_KHR_wayland_surface",
        WGPUSurfaceSourceWaylandSurface{
            {nullptr, WGPUSType_SurfaceSourceWaylandSurface}, window->display, window->surface});
  } else if (const auto* own = std::get_if<Win32Window>(&desc.window)) {
    win32_ = *own;
    native_ = create(
        context, "VK_KHR_win32_surface",
        WGPUSurfaceSourceWindowsHWND{
            {nullptr, WGPUSType_SurfaceSourceWindowsHWND}, instance_of(win32_), win32_.window});
  } else {
    fail(
        Errc::unsupported,
        "surface: WebGPU cannot take a VulkanWindow; give the X11, Wayland or Win32 window itself");
  }
  negotiate(desc.vsync);
}

Surface::~Surface() {
  const std::lock_guard lock(mutex_);
  image_.reset();
  native_.reset();
}

std::optional<Surface::Size> Surface::size() {
  if (win32_.window != nullptr) return window_size(win32_);
  if (x11_.connection == nullptr) return std::nullopt;
  return window_size(x11_);
}

WGPUPresentMode Surface::negotiate(bool vsync) {
  WGPUSurfaceCapabilities offered = {};
  api().SurfaceGetCapabilities(native_.get(), context_.adapter().handle.get(), &offered);
  const auto format = first_offered(
      {WGPUTextureFormat_BGRA8Unorm, WGPUTextureFormat_RGBA8Unorm, WGPUTextureFormat_RGB10A2Unorm},
      offered.formats, offered.formatCount);
  const auto unpaced = first_offered({WGPUPresentMode_Immediate, WGPUPresentMode_Mailbox},
                                     offered.presentModes, offered.presentModeCount);
  api().SurfaceCapabilitiesFreeMembers(offered);
  if (!format && format_ != WGPUTextureFormat_Undefined) {
    fail(Errc::surface_lost, "present: the window is gone");
  }
  if (!format) {
    fail(Errc::unsupported, "surface: {} cannot show anything in this window",
         context_.adapter().traits.info.adapter);
  }
  format_ = *format;
  return vsync ? WGPUPresentMode_Fifo : unpaced.value_or(WGPUPresentMode_Fifo);
}

void Surface::configure(const Frame& frame) {
  // wgpu waits for the queue to empty, and fails if it refills.
  const std::lock_guard lock(mutex_);
  image_.reset();
  const WGPUPresentMode mode = negotiate(frame.vsync);
  const std::uint32_t most = context_.limits().maxTextureDimension2D;
  const WGPUSurfaceConfiguration configuration = {.device = context_.device(),
                                                  .format = format_,
                                                  .usage = WGPUTextureUsage_RenderAttachment,
                                                  .width = std::min(frame.size[0], most),
                                                  .height = std::min(frame.size[1], most),
                                                  .alphaMode = WGPUCompositeAlphaMode_Auto,
                                                  .presentMode = mode};
  context_.check(Errc::execution_failed, "prepare the window");
  api().SurfaceConfigure(native_.get(), &configuration);
  context_.check(Errc::surface_lost, "prepare the window");
  stale_ = false;
}

bool Surface::acquire(const Frame& frame) {
  // A window that is being dragged to a new size can outdate a swapchain as soon as it is made.
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Frame wanted = {size().value_or(frame.size), frame.vsync, frame.srgb};
    if (wanted.size[0] == 0 || wanted.size[1] == 0) return false;
    if (stale_ || wanted.size != frame_.size || wanted.vsync != frame_.vsync) configure(wanted);
    frame_ = wanted;
    if (image_) return true;
    WGPUSurfaceTexture next = {};
    api().SurfaceGetCurrentTexture(native_.get(), &next);
    image_.reset(next.texture);
    context_.check(Errc::surface_lost, "get the window's next image");
    if (next.status == WGPUSurfaceGetCurrentTextureStatus_Timeout) return false;
    stale_ = next.status != WGPUSurfaceGetCurrentTextureStatus_SuccessOptimal;
    if (!stale_ || next.status == WGPUSurfaceGetCurrentTextureStatus_SuccessSuboptimal) return true;
    if (next.status != WGPUSurfaceGetCurrentTextureStatus_Outdated) {
      fail(Errc::surface_lost, "present: the window is gone");
    }
  }
  return false;
}

void Surface::present(Encoder& encoder, Blits& blits, const hal::TextureView& frame) {
  blits.show(frame, image_.get(), format_, frame_.srgb);
  encoder.flush();
  // What went wrong here shows again at the next acquisition.
  stale_ |= api().SurfacePresent(native_.get()) != WGPUStatus_Success;
  stale_ |= Context::refused();
  image_.reset();
}

}  // namespace plait::webgpu

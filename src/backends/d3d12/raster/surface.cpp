#include "backends/d3d12/raster/surface.hpp"

#include "base/error.hpp"
#include "os/win32.hpp"

namespace plait::d3d12 {

#ifdef _WIN32
namespace {

constexpr UINT kImages = 3;
constexpr UINT kSwapchainFlags = DXGI_SWAP_CHAIN_FLAG_FRAME_LATENCY_WAITABLE_OBJECT;
constexpr DWORD kLongestWaitMilliseconds = 1000;

class Swapchain final : public Surface {
 public:
  Swapchain(const Context& context, const Win32Window& window)
      : context_(context), window_(window) {
    auto* const handle = static_cast<HWND>(window.window);
    const auto [width, height] = window_size(window);
    image_.rest = D3D12_RESOURCE_STATE_PRESENT;
    image_.info = {Format::bgra8_unorm,
                   Dimension::d2,
                   {std::max(width, 1U), std::max(height, 1U), 1},
                   1,
                   1,
                   1};
    const DXGI_SWAP_CHAIN_DESC1 desc = {.Width = image_.info.extent[0],
                                        .Height = image_.info.extent[1],
                                        .Format = DXGI_FORMAT_B8G8R8A8_UNORM,
                                        .SampleDesc = {1, 0},
                                        .BufferUsage = DXGI_USAGE_RENDER_TARGET_OUTPUT,
                                        .BufferCount = kImages,
                                        .SwapEffect = DXGI_SWAP_EFFECT_FLIP_DISCARD,
                                        .Flags = kSwapchainFlags};
    const Com<IDXGIFactory2> factory = create_factory();
    IDXGISwapChain1* made = nullptr;
    context.check(
        factory->CreateSwapChainForHwnd(&context.queue(), handle, &desc, nullptr, nullptr, &made),
        "make a swapchain, of which a window can have only one", Errc::surface_lost);
    const Com<IDXGISwapChain1> older(made);
    void* newer = nullptr;
    context.check(older->QueryInterface(iid_of<IDXGISwapChain3>(), &newer), "make a swapchain");
    native_.reset(static_cast<IDXGISwapChain3*>(newer));
    // The window is the program's, and so are its keys.
    factory->MakeWindowAssociation(handle, DXGI_MWA_NO_WINDOW_CHANGES | DXGI_MWA_NO_ALT_ENTER);
    native_->SetMaximumFrameLatency(kImages - 1);
    has_room_ = native_->GetFrameLatencyWaitableObject();
  }
  Swapchain(const Swapchain&) = delete;
  Swapchain& operator=(const Swapchain&) = delete;
  ~Swapchain() override { CloseHandle(has_room_); }

  std::optional<Size> size() override { return window_size(window_); }

  bool acquire(const Frame& frame) override {
    const auto [width, height] = window_size(window_);
    if (width == 0 || height == 0) return false;
    // Each wait that succeeds is paid back by one Present, which then does not block.
    if (!acquired_ && WaitForSingleObject(has_room_, kLongestWaitMilliseconds) != WAIT_OBJECT_0) {
      return false;
    }
    acquired_ = true;
    frame_ = frame;
    image_.native.reset();
    if (const hal::Extent extent = {width, height, 1}; extent != image_.info.extent) {
      context_.check(native_->ResizeBuffers(0, width, height, DXGI_FORMAT_UNKNOWN, kSwapchainFlags),
                     "resize a swapchain", Errc::surface_lost);
      image_.info.extent = extent;
    }
    context_.check(receive(image_.native, native_.get(), &IDXGISwapChain3::GetBuffer,
                           native_->GetCurrentBackBufferIndex()),
                   "get a swapchain's image", Errc::surface_lost);
    return true;
  }

  void draw(Encoder& encoder, Blits& blits, const hal::TextureView& frame) override {
    blits.show(encoder, frame, image_, frame_.srgb);
  }

  // The fence tells of a removed device, and the next acquire of a closed window.
  void show() override {
    acquired_ = false;
    native_->Present(frame_.vsync ? 1 : 0, 0);
  }

 private:
  const Context& context_;
  Win32Window window_;
  Com<IDXGISwapChain3> native_;
  HANDLE has_room_ = nullptr;
  Texture image_;
  Frame frame_ = {};
  bool acquired_ = false;
};

}  // namespace
#endif

std::unique_ptr<Surface> make_surface([[maybe_unused]] const Context& context,
                                      [[maybe_unused]] const SurfaceDesc& desc) {
#ifdef _WIN32
  if (const auto* window = std::get_if<Win32Window>(&desc.window)) {
    return std::make_unique<Swapchain>(context, *window);
  }
#endif
  fail(Errc::unsupported,
       "surface: Direct3D 12 takes no window of X11, Wayland or Vulkan; give a Win32Window");
}

}  // namespace plait::d3d12

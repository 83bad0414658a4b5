#include <windows.h>

#include <stdexcept>

#include "window/window.hpp"

namespace plait::test {
namespace {

constexpr int kCorner = 100;

void take_messages() {
  for (MSG message; PeekMessageW(&message, nullptr, 0, 0, PM_REMOVE) != 0;) {
    DispatchMessageW(&message);
  }
}

std::uint64_t make_vulkan_surface(void* instance, void* window) {
  struct {
    int type = 1000009000;  // VK_STRUCTURE_TYPE_WIN32_SURFACE_CREATE_INFO_KHR
    const void* next = nullptr;
    std::uint32_t flags = 0;
    void *program, *window;
  } info = {.program = GetModuleHandleW(nullptr), .window = window};
  using Create = int (*)(void*, const void*, const void*, std::uint64_t*);
  const FARPROC look_up =
      GetProcAddress(GetModuleHandleW(L"vulkan-1.dll"), "vkGetInstanceProcAddr");
  const Create create = reinterpret_cast<Create (*)(void*, const char*)>(
      reinterpret_cast<void (*)()>(look_up))(instance, "vkCreateWin32SurfaceKHR");
  std::uint64_t surface = 0;
  return create(instance, &info, nullptr, &surface) == 0 ? surface : 0;
}

}  // namespace

std::string_view test_display() { return "win32"; }

// It has no frame, so all of it is its client area.
Window::Window(int width, int height) {
  const WNDCLASSW kind = {.lpfnWndProc = DefWindowProcW,
                          .hInstance = GetModuleHandleW(nullptr),
                          .lpszClassName = L"PlaitTest"};
  RegisterClassW(&kind);
  window_ =
      CreateWindowExW(WS_EX_TOPMOST, kind.lpszClassName, L"Plait", WS_POPUP | WS_VISIBLE, kCorner,
                      kCorner, width, height, nullptr, nullptr, kind.hInstance, nullptr);
  if (window_ == nullptr) throw std::runtime_error("no window could be opened");
  take_messages();
}

Window::~Window() { close(); }

// Wine has no compositor. It paints a window that is new, or has lost a surface, a moment later,
// and that would cover a frame.
SurfaceDesc Window::native() const {
  for (int turn = 0; turn < 15; ++turn) {
    take_messages();
    Sleep(20);
  }
  return {Win32Window{window_}};
}
SurfaceDesc Window::xcb() const { return {XcbWindow{}}; }
SurfaceDesc Window::through_toolkit() const {
  native();
  return {VulkanWindow{[this](void* instance) { return make_vulkan_surface(instance, window_); }}};
}

void Window::resize(int width, int height) const {
  SetWindowPos(static_cast<HWND>(window_), nullptr, 0, 0, width, height, SWP_NOMOVE | SWP_NOZORDER);
  take_messages();
}

void Window::set_visible(bool visible) const {
  ShowWindow(static_cast<HWND>(window_), visible ? SW_RESTORE : SW_MINIMIZE);
  take_messages();
}

void Window::close() {
  if (window_ != nullptr) DestroyWindow(static_cast<HWND>(window_));
  window_ = nullptr;
  take_messages();
}

// A swapchain's frames are on the screen, and not in the window's own device context.
Picture Window::grab() const {
  take_messages();
  RECT area = {};
  GetWindowRect(static_cast<HWND>(window_), &area);
  Picture picture = {area.right - area.left, area.bottom - area.top};
  picture.pixels.resize(std::size_t{1} * picture.width * picture.height);
  HDC screen = GetDC(nullptr), memory = CreateCompatibleDC(screen);
  HBITMAP bitmap = CreateCompatibleBitmap(screen, picture.width, picture.height);
  HGDIOBJ old = SelectObject(memory, bitmap);
  BitBlt(memory, 0, 0, picture.width, picture.height, screen, area.left, area.top, SRCCOPY);
  SelectObject(memory, old);
  BITMAPINFO layout = {{sizeof layout.bmiHeader, picture.width, -picture.height, 1, 32, BI_RGB}};
  GetDIBits(memory, bitmap, 0, picture.height, picture.pixels.data(), &layout, DIB_RGB_COLORS);
  DeleteObject(bitmap);
  DeleteDC(memory);
  ReleaseDC(nullptr, screen);
  for (std::uint32_t& pixel : picture.pixels) {
    pixel = 0xff000000 | (pixel & 0xff) << 16 | (pixel & 0xff00) | (pixel >> 16 & 0xff);
  }
  return picture;
}

}  // namespace plait::test

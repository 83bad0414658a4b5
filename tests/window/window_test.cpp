// Surfaces, judged by what the display server shows. They run under scripts/with-display.
#include "window/window.hpp"

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// Every pixel is another, and none is grey, as a display's background is.
Picture pattern(int width, int height, uint32_t blue = 0) {
  Picture picture = {width, height};
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x)
      picture.pixels.push_back(0xff000000 | blue << 16 | (y + 128) << 8 | x);
  }
  return picture;
}

Picture plain(int width, int height, uint32_t color) {
  return {width, height, std::vector<uint32_t>(std::size_t{1} * width * height, color)};
}

/// A frame reaches the screen some time after present returns.
testing::AssertionResult comes_to_show(const Window& window, const Picture& expected) {
  Picture shown;
  for (const auto end = Clock::now() + 10s; Clock::now() < end; std::this_thread::sleep_for(10ms)) {
    shown = window.grab();
    if (shown.width == expected.width && shown.pixels == expected.pixels) {
      return testing::AssertionSuccess();
    }
  }
  return testing::AssertionFailure() << "the window shows " << shown.width << " x " << shown.height
                                     << " pixels, " << testing::PrintToString(shown.pixels);
}

class Surfaces : public Conformance {
 protected:
  void SetUp() override {
    if (test_display().empty()) GTEST_SKIP() << "run this under scripts/with-display";
    Conformance::SetUp();
    REQUIRE_FEATURE(Feature::raster);
  }

  Texture frame_of(const Picture& picture, Format format = Format::rgba8_unorm) const {
    Texture frame = device.texture({.format = format,
                                    .width = static_cast<std::size_t>(picture.width),
                                    .height = static_cast<std::size_t>(picture.height)});
    frame.write(picture.pixels);
    return frame;
  }

  testing::AssertionResult shows(const Window& window, const Surface& surface,
                                 const Picture& picture) const {
    if (!surface.present(frame_of(picture))) return testing::AssertionFailure() << "skipped";
    return comes_to_show(window, picture);
  }

  const bool x11 = test_display() == "x11", wayland = test_display() == "wayland";
};
INSTANTIATE_TEST_SUITE_P(, Surfaces, testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

TEST_P(Surfaces, EveryKindOfWindowShowsTheFrameUprightAndExact) {
  for (const auto kind : {&Window::native, &Window::xcb, &Window::through_toolkit}) {
    if (kind == &Window::xcb && !x11) continue;
    const Window window(63, 40);
    if (kind == &Window::through_toolkit && GetParam() != "vulkan") {
      EXPECT_ERROR(device.surface(window.through_toolkit()), Errc::unsupported, "Vulkan");
      continue;
    }
    EXPECT_TRUE(shows(window, device.surface((window.*kind)()), pattern(63, 40)));
  }
}

TEST_P(Surfaces, LinearLightIsEncodedAndASmallFrameIsStretched) {
  const Window window(48, 32);
  const Surface surface = device.surface(window.native());
  surface.resize(48, 32);
  const Texture light = device.texture({.format = Format::rgba16_float, .width = 3, .height = 2});
  auto list = device.commands();
  list.render({.color = {{light, ClearColor{0.2158605, 1, 0, 1}}}});  // 128 in sRGB.
  list.submit();
  ASSERT_TRUE(surface.present(light));
  EXPECT_TRUE(comes_to_show(window, plain(48, 32, 0xff00ff80)));

  ASSERT_TRUE(surface.present(frame_of(plain(5, 5, 0xff204080), Format::rgba8_srgb)));
  EXPECT_TRUE(comes_to_show(window, plain(48, 32, 0xff204080)));
  ASSERT_TRUE(surface.present(frame_of(plain(5, 5, 0xff204080), Format::bgra8_unorm)));
  EXPECT_TRUE(comes_to_show(window, plain(48, 32, 0xff804020)));
}

TEST_P(Surfaces, AFrameIsShownAsItWasWhenItWasPresented) {
  const Window window(32, 32);
  const Surface surface = device.surface(window.native());
  const Texture frame = frame_of(pattern(32, 32));
  for (uint32_t blue = 1; blue <= 8; ++blue) {
    ASSERT_TRUE(surface.present(frame));
    frame.write(pattern(32, 32, blue).pixels);
  }
  EXPECT_TRUE(comes_to_show(window, pattern(32, 32, 7)));
}

TEST_P(Surfaces, ItFollowsItsWindowsSize) {
  const Window window(32, 32);
  const Surface surface = device.surface(window.native());
  for (const auto& [width, height] : {std::pair(32, 32), {100, 17}, {1, 1}, {65, 120}}) {
    window.resize(width, height);
    if (wayland) surface.resize(width, height);
    EXPECT_THAT(surface.size(), ElementsAre(width, height));
    EXPECT_TRUE(shows(window, surface, pattern(width, height)));
  }
}

TEST_P(Surfaces, AMinimisedWindowSkipsFramesAndResumes) {
  const Window window(32, 24);
  const Surface surface = device.surface(window.native());
  EXPECT_TRUE(shows(window, surface, pattern(32, 24, 1)));
  surface.resize(0, 0);
  EXPECT_THAT(surface.size(), ElementsAre(0, 0));
  EXPECT_FALSE(surface.present(frame_of(pattern(32, 24, 2))));
  EXPECT_TRUE(comes_to_show(window, pattern(32, 24, 1)));
  surface.resize(32, 24);
  if (!wayland) {  // On X11 a minimised window keeps its size, and is only unmapped.
    window.set_visible(false);
    for (int frame = 0; frame < 5; ++frame) surface.present(frame_of(pattern(32, 24, 3)));
    window.set_visible(true);
  }
  EXPECT_TRUE(shows(window, surface, pattern(32, 24, 4)));
}

TEST_P(Surfaces, VsyncCanBeSwitchedBetweenFrames) {
  const Window window(32, 24);
  SurfaceDesc desc = window.native();
  desc.vsync = false;
  const Surface surface = device.surface(desc);
  EXPECT_TRUE(shows(window, surface, pattern(32, 24, 1)));

  surface.set_vsync(true);
  const Texture frame = frame_of(pattern(32, 24, 2));
  const auto start = Clock::now();
  for (int count = 0; count < 24; ++count) ASSERT_TRUE(surface.present(frame));
  // Weston shows 60 frames a second, of which a few may be queued. Xvfb has no such clock.
  EXPECT_GE(Clock::now() - start, wayland ? 200ms : 0ms);

  surface.set_vsync(false);
  EXPECT_TRUE(shows(window, surface, pattern(32, 24, 3)));
}

TEST_P(Surfaces, AWindowCanTakeANewSurfaceOnceTheOldOneIsDropped) {
  const Window window(32, 24);
  for (uint32_t blue = 0; blue < 2; ++blue) {
    EXPECT_TRUE(shows(window, device.surface(window.native()), pattern(32, 24, blue)));
  }
}

TEST_P(Surfaces, AClosedWindowIsALostSurfaceAndTheDeviceGoesOn) {
  if (wayland) GTEST_SKIP() << "a Wayland window is the program's own memory, and must outlive it";
  for (const auto kind : {&Window::native, &Window::xcb}) {
    if (kind == &Window::xcb && !x11) continue;
    Window window(32, 24);
    const SurfaceDesc desc = (window.*kind)();
    const Surface surface = device.surface(desc);
    const Texture frame = frame_of(pattern(32, 24));
    EXPECT_TRUE(shows(window, surface, pattern(32, 24)));
    window.close();
    EXPECT_ERROR(surface.present(frame), Errc::surface_lost, "");
    EXPECT_ERROR(surface.present(frame), Errc::surface_lost, "");
    EXPECT_ERROR(device.surface(desc), Errc::surface_lost, "");
    EXPECT_EQ(frame.read<uint32_t>(), pattern(32, 24).pixels);
  }
}

TEST_P(Surfaces, AWindowOfAnotherSystemIsRefused) {
  int unused = 0;
  const SurfaceDesc desc = x11 || wayland ? SurfaceDesc{Win32Window{&unused}}
                                          : SurfaceDesc{WaylandWindow{&unused, &unused}};
  EXPECT_ERROR(device.surface(desc), Errc::unsupported, "surface");
}

TEST_P(Surfaces, AnAbsentWindowIsALostSurface) {
  EXPECT_ERROR(device.surface({XlibWindow{}}), Errc::surface_lost, "");
  EXPECT_ERROR(device.surface({XcbWindow{}}), Errc::surface_lost, "");
  EXPECT_ERROR(device.surface({WaylandWindow{}}), Errc::surface_lost, "");
  EXPECT_ERROR(device.surface({Win32Window{}}), Errc::surface_lost, "");
  if (GetParam() != "vulkan") return;
  EXPECT_ERROR(device.surface({VulkanWindow{[](void*) { return 0; }}}), Errc::surface_lost, "");
}

}  // namespace
}  // namespace plait::test

// Render tests draw into 8 x 8 pixels, and compare all of them with a picture made on the host.
#pragma once

#include <array>
#include <map>

#include "conformance/fixture.hpp"
#include "embedded/graphics.hpp"

namespace plait::test {

using Float2 = std::array<float, 2>;
using Float4 = std::array<float, 4>;

inline constexpr int kSide = 8;
inline constexpr Float4 kRed = {1, 0, 0, 1}, kGreen = {0, 1, 0, 1}, kBlue = {0, 0, 1, 1};
inline constexpr uint32_t kRedPixel = 0xff0000ff, kGreenPixel = 0xff00ff00, kBluePixel = 0xffff0000;

/// The pixels [left, right) x [top, bottom).
struct Box {
  int left = 0, top = 0, right = kSide, bottom = kSide;
};

inline Float2 clip(double x, double y) {
  return {static_cast<float>(2 * x / kSide - 1), static_cast<float>(1 - 2 * y / kSide)};
}

/// Two counter-clockwise triangles for each box.
inline std::vector<Float2> corners(std::initializer_list<Box> boxes) {
  std::vector<Float2> all;
  for (const auto& [left, top, right, bottom] : boxes) {
    all.insert(all.end(), {clip(left, top), clip(left, bottom), clip(right, top), clip(right, top),
                           clip(left, bottom), clip(right, bottom)});
  }
  return all;
}

/// Later boxes cover earlier ones.
template <class T = uint32_t>
std::vector<T> picture(std::initializer_list<std::pair<Box, std::type_identity_t<T>>> boxes) {
  std::vector<T> pixels(std::size_t{kSide} * kSide);
  for (const auto& [box, value] : boxes) {
    for (int y = box.top; y < box.bottom; ++y) {
      for (int x = box.left; x < box.right; ++x) pixels[y * kSide + x] = value;
    }
  }
  return pixels;
}

class Graphics : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    REQUIRE_FEATURE(Feature::raster);
  }

  const Library& library() const {
    static auto* const libraries = new std::map<std::string, Library>;
    Library& own = (*libraries)[GetParam()];
    if (!own) own = device.compile(embedded::graphics());
    return own;
  }

  Texture target(Format format = Format::rgba8_unorm, std::size_t samples = 1) const {
    return device.texture({.format = format, .width = kSide, .height = kSide, .samples = samples});
  }

  /// Its draws take the corners, their depth and a colour.
  RenderPipelineDesc flat() const {
    return {.vertex = library().shader("plain"),
            .fragment = library().shader("paint"),
            .vertex_buffers = {{sizeof(Float2), {{"position", Format::rg32_float}}}},
            .targets = {{Format::rgba8_unorm}}};
  }

  Buffer<Float2> boxes(std::initializer_list<Box> all) const {
    return device.buffer_from(corners(all));
  }

  /// Submits one pass.
  void render(const Attachments& attachments, const std::function<void(RenderPass&)>& body) const {
    auto list = device.commands();
    list.render(attachments, body);
    list.submit();
  }
};

}  // namespace plait::test

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_GRAPHICS_SUITE(Name)                                                          \
  class Name : public ::plait::test::Graphics {};                                           \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Name);                                      \
  INSTANTIATE_TEST_SUITE_P(, Name, testing::ValuesIn(::plait::test::backends_under_test()), \
                           [](const auto& info) { return info.param; })
// NOLINTEND(bugprone-macro-parentheses)

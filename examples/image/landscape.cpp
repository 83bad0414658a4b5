#include "landscape.hpp"

#include <array>
#include <cmath>

Picture draw_picture() {
  using Colour = std::array<double, 3>;
  constexpr int kRidges = 4;
  constexpr std::int32_t kWidth = 1280, kHeight = 720;
  Picture picture = {kWidth, kHeight, std::vector<std::uint32_t>(std::size_t{kWidth} * kHeight)};
  for (int column = 0; column < picture.width; ++column) {
    const double x = static_cast<double>(column) / picture.height;
    std::array<double, kRidges> skyline = {};
    for (int i = 0; i < kRidges; ++i) {
      skyline[i] = 0.48 + 0.13 * i + 0.07 * std::sin((3.1 + i) * x + 2 * i) +
                   0.025 * std::sin((11 - i) * x + i) + 0.008 * std::sin(37 * x + 5 * i);
    }
    for (int row = 0; row < picture.height; ++row) {
      const double y = static_cast<double>(row) / picture.height;
      Colour colour = {140 + 90 * y, 160 + 30 * y, 195 - 60 * y};
      if (std::hypot(x - 1.25, y - 0.27) < 0.11) colour = {230, 210, 160};
      for (int i = 0; i < kRidges; ++i) {
        const double mist = 110 * (y - skyline[i]);
        if (mist > 0) colour = {122 - 18 * i + mist, 132 - 12 * i + mist, 155 - 22 * i + mist};
      }
      std::uint32_t& pixel = picture.pixels[row * picture.width + column] = 0xFF000000;
      for (int i = 0; i < 3; ++i) pixel |= static_cast<std::uint32_t>(colour[i]) << (8 * i);
    }
  }
  return picture;
}

// PNG files, as the numbers that they store: no gamma or colour profile is applied.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "array.hpp"

namespace plait::cli {

inline constexpr std::int64_t kMaxImageSide = 16384;
inline constexpr std::int64_t kMaxImagePixels = std::int64_t{1} << 27;

/// Throws if the image is empty or past those limits.
void check_image_size(std::int64_t width, std::int64_t height, std::int64_t layers = 1);

/// Any colour type and depth, as red, green, blue and alpha: (height, width, 4) of u8 or u16.
Array read_png(const std::string& path);

/// Takes (height, width, channels) of u8 or u16. One channel is grey, three are RGB and four RGBA.
std::vector<std::byte> encode_png(const Array& image);

}  // namespace plait::cli

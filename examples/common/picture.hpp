// Picture files. Each function throws std::runtime_error with the path and the cause.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

struct Picture {
  std::int32_t width = 0, height = 0;
  std::vector<std::uint32_t> pixels;  ///< Row by row: red in the low byte, then green, blue, alpha.
};

/// A PNG or a JPEG, whatever its name says. A photograph is turned upright.
Picture read_picture(const std::string& path);
void write_png(const Picture& picture, const std::string& path);

// The formats of printf, for code that prints by itself and for the host that prints for a kernel.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <plait/dtype.hpp>

namespace plait::shader {

/// A stretch of a format that C's printf can safely be given. It ends in its one conversion, if
/// any.
struct FormatPiece {
  enum class Takes : std::uint8_t { nothing, string, real, character, whole };

  std::string format = {};
  Takes takes = Takes::nothing;  ///< A `const char*`, a `double`, an `int` or a `long long`.
  bool with_sign = false;        ///< An integer is first extended by its sign.
};

/// Piece n takes value n, and the last takes nothing. Each conversion is made to suit its value,
/// and one that has no value becomes text. A string's type is opaque.
std::vector<FormatPiece> split_format(std::string_view format, std::span<const DType> values);

}  // namespace plait::shader

#include "shader/print_format.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace plait::shader {
namespace {

bool is_among(std::string_view letters, char letter) {
  return letters.find(letter) != std::string_view::npos;
}

// Ends the piece with the conversion that suits `value`, as near to `letter` as can be.
void convert(FormatPiece& piece, DType value, char letter) {
  using enum DType;
  using enum FormatPiece::Takes;
  const bool wants_real = is_among("aAeEfFgG", letter);
  const bool is_real = value == f16 || value == bf16 || value == f32 || value == f64;
  const bool is_signed = value == i8 || value == i16 || value == i32 || value == i64;
  piece.with_sign = value != boolean && (wants_real ? is_signed : is_among("di", letter));
  if (value == opaque) {
    piece.takes = string;
    piece.format += 's';
  } else if (is_real || wants_real) {
    piece.takes = real;
    piece.format += wants_real ? letter : 'g';
  } else if (letter == 'c') {
    piece.takes = character;
    piece.format += 'c';
  } else {
    piece.takes = whole;
    piece.format += text("ll{}", piece.with_sign ? 'd' : is_among("oxX", letter) ? letter : 'u');
  }
}

}  // namespace

std::vector<FormatPiece> split_format(std::string_view format, std::span<const DType> values) {
  std::string_view rest = format;
  const auto take = [&](std::string_view letters, std::size_t most) {
    const auto taken = rest.substr(0, std::min(rest.find_first_not_of(letters), most));
    rest.remove_prefix(taken.size());
    return std::string(taken);
  };
  constexpr std::string_view kDigits = "0123456789";
  std::vector<FormatPiece> pieces(1);
  while (!rest.empty()) {
    if (!rest.starts_with('%') || rest.starts_with("%%")) {
      const std::size_t length = rest.starts_with('%') ? 2 : 1;
      pieces.back().format += rest.substr(0, length);
      rest.remove_prefix(length);
      continue;
    }
    const std::string_view after_sign = rest = rest.substr(1);
    std::string style = take("-+ #0", 5);
    style += take(kDigits, 3);
    if (!take(".", 1).empty()) style += "." + take(kDigits, 3);
    // Vulkan writes %v3f for a vector, and %ul for %lu.
    const std::string count = take("v", 1).empty() ? "" : take("234", 1);
    const std::size_t lanes = count.empty() ? 1 : count[0] - '0';
    take("hljzt", 2);
    const std::string letter = take("aAcdeEfFgGiopsuxX", 1);
    if (letter.empty() || values.size() - (pieces.size() - 1) < lanes) {
      pieces.back().format += "%%";
      rest = after_sign;
      continue;
    }
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const DType value = values[pieces.size() - 1];
      pieces.back().format += text("{}%{}", lane != 0 ? ", " : "", style);
      convert(pieces.back(), value, letter[0]);
      pieces.emplace_back();
      if (letter == "u" && (value == DType::u64 || value == DType::i64)) take("l", 1);
    }
  }
  return pieces;
}

}  // namespace plait::shader

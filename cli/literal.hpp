// The Python literals that .npy headers are written in. Nothing is evaluated.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace plait::cli {

struct Literal {
  enum class Type { boolean, integer, string, sequence, dictionary };

  Type type = Type::integer;
  std::string_view source;     ///< As it was written.
  std::int64_t number = 0;     ///< Never negative.
  std::vector<Literal> items;  ///< A dictionary's keys and values alternate.

  const Literal& as(Type expected) const;  ///< Throws if it has another type.
  /// A string without its quotes. Escapes stay as they were written.
  std::string_view text() const {
    return type == Type::string ? source.substr(1, source.size() - 2) : source;
  }
};

/// The result points into `source`. Throws if that is anything but one literal.
Literal parse_literal(std::string_view source);

}  // namespace plait::cli

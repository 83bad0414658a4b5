// Small jobs on text. They are inline, since the compiler process links little of the library.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace plait::compiler {

/// Whether it can be part of an identifier, in any locale.
inline bool is_word(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_';
}

inline std::string replace_all(std::string code, std::string_view from, std::string_view to) {
  for (auto at = code.find(from); at != std::string::npos; at = code.find(from, at + to.size())) {
    code.replace(at, from.size(), to);
  }
  return code;
}

/// "'a', 'b'", or "none".
inline std::string quoted_list(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list.append(list.empty() ? "'" : ", '").append(name) += "'";
  return list.empty() ? "none" : list;
}

inline std::vector<std::byte> to_bytes(std::string_view data) {
  const auto bytes = std::as_bytes(std::span(data));
  return {bytes.begin(), bytes.end()};
}

}  // namespace plait::compiler

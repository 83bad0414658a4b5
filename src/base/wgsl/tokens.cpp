#include "base/wgsl/tokens.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"

namespace plait::wgsl {
namespace {

// wgpu-native takes any bytes for a Rust string, and panics later if they are not one.
void require_text(std::string_view source) {
  for (std::size_t at = 0; at < source.size();) {
    const auto lead = static_cast<unsigned char>(source[at]);
    const auto ones = static_cast<std::size_t>(std::countl_one(lead));
    const std::size_t length = std::max<std::size_t>(ones, 1);
    bool valid = ones != 1 && ones <= 4 && at + length <= source.size();
    char32_t point = lead & (0x7fU >> ones);
    for (std::size_t next = 1; valid && next < length; ++next) {
      const auto byte = static_cast<unsigned char>(source[at + next]);
      valid = byte >> 6 == 2;
      point = point << 6 | (byte & 0x3fU);
    }
    const char32_t least = length == 1 ? 1 : length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
    if (!valid || point < least || point > 0x10ffff || (point >= 0xd800 && point < 0xe000)) {
      fail(Errc::compile_failed, "the WGSL is not UTF-8 text at byte {}", at);
    }
    at += length;
  }
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool in_word(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

std::size_t skip_space(std::string_view source, std::size_t at) {
  std::size_t depth = 0;  // Block comments nest.
  while (at < source.size()) {
    const std::string_view pair = source.substr(at, 2);
    if (pair == "/*" || (depth > 0 && pair == "*/")) {
      depth = pair == "/*" ? depth + 1 : depth - 1;
      at += 2;
    } else if (depth == 0 && pair == "//") {
      at = std::min(source.find_first_of("\n\v\f\r", at), source.size());
    } else if (depth > 0 || source[at] == ' ' || (source[at] >= '\t' && source[at] <= '\r')) {
      ++at;
    } else {
      break;
    }
  }
  return at;
}

bool opens_template(Tokens tokens, std::size_t at) {
  if (at == 0 || tokens[at] != "<") return false;
  const std::string_view name = tokens[at - 1].text;
  const bool vector = name.size() == 4 && name.starts_with("vec") && is_digit(name[3]);
  const bool matrix =
      name.size() == 6 && name.starts_with("mat") && is_digit(name[3]) && name[4] == 'x';
  return vector || matrix || name == "array" || name == "atomic" || name == "ptr" ||
         name == "var" || name == "bitcast" || name.starts_with("texture_storage_");
}

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  require_text(source);
  std::vector<Token> tokens;
  for (std::size_t end = 0;;) {
    const std::size_t start = skip_space(source, end);
    if (start == source.size()) return tokens;
    const std::string_view space = source.substr(end, start - end);
    end = start + 1;
    while (in_word(source[start]) && end < source.size() &&
           (in_word(source[end]) || (is_digit(source[start]) && source[end] == '.'))) {
      ++end;
    }
    tokens.push_back({space, source.substr(start, end - start)});
  }
}

std::string_view spelling(Tokens tokens) {
  if (tokens.empty()) return {};
  return {tokens.front().text.begin(), tokens.back().text.end()};
}

bool matches(Tokens tokens, std::size_t at, std::string_view words) {
  for (; !words.empty(); ++at) {
    const std::string_view word = words.substr(0, words.find(' '));
    if (at >= tokens.size() || tokens[at] != word) return false;
    words.remove_prefix(std::min(word.size() + 1, words.size()));
  }
  return true;
}

std::size_t skip(Tokens tokens, std::size_t at) {
  constexpr std::string_view kOpening = "([{";
  constexpr std::string_view kClosing = ")]}";
  std::string awaited;
  for (; at < tokens.size(); ++at) {
    const char first = tokens[at].text[0];
    if (const std::size_t kind = kOpening.find(first); kind != std::string_view::npos) {
      awaited += kClosing[kind];
    } else if (opens_template(tokens, at)) {
      awaited += '>';
    } else if (!awaited.empty() && first == awaited.back()) {
      awaited.pop_back();
    }
    if (awaited.empty()) return at + 1;
  }
  fail(Errc::compile_failed, "the WGSL ends early, or has a bracket that is never closed");
}

Tokens inside(Tokens tokens, std::size_t at) {
  const std::size_t end = skip(tokens, at);
  if (end == at + 1) {
    fail(Errc::compile_failed, "the WGSL has '{}' where a bracket belongs", tokens[at].text);
  }
  return tokens.subspan(at + 1, end - at - 2);
}

std::size_t find(Tokens tokens, std::string_view text, std::size_t at) {
  while (at < tokens.size() && tokens[at] != text) at = skip(tokens, at);
  return std::min(at, tokens.size());
}

std::vector<Tokens> split(Tokens tokens) {
  std::vector<Tokens> items;
  for (std::size_t at = 0; at < tokens.size();) {
    const std::size_t end = find(tokens, ",", at);
    items.push_back(tokens.subspan(at, end - at));
    at = end + 1;
  }
  return items;
}

void Edits::replace(std::string_view part, std::string replacement) {
  edits_.emplace_back(part, std::move(replacement));
}

std::string Edits::apply(std::string_view source) const {
  auto edits = edits_;
  std::stable_sort(edits.begin(), edits.end(),
                   [](const auto& a, const auto& b) { return a.first.data() < b.first.data(); });
  std::string result;
  const char* copied = source.data();
  for (const auto& [part, replacement] : edits) {
    result.append(copied, part.data()).append(replacement);
    copied = part.data() + part.size();
  }
  return result.append(copied, source.data() + source.size());
}

}  // namespace plait::wgsl

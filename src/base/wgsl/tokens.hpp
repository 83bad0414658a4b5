// WGSL as tokens. Linking edits generated stages, and the WebGPU back end inspects foreign
// shaders, and WebGPU has no reflection to help with either. Validation is left to WebGPU: text
// that makes no sense here is compile_failed, but much that is invalid passes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace plait::wgsl {

/// A name, a number or one character of punctuation. It points into the source.
struct Token {
  std::string_view space;  ///< The blanks and comments before it.
  std::string_view text;

  bool operator==(std::string_view other) const { return text == other; }
};

using Tokens = std::span<const Token>;

/// Throws compile_failed unless `source` is UTF-8 without a zero byte.
std::vector<Token> tokenize(std::string_view source);

/// The source from the first token to the last.
std::string_view spelling(Tokens tokens);

/// Whether the tokens from `at` on are the blank-separated `words`.
bool matches(Tokens tokens, std::size_t at, std::string_view words);

/// The index after the token at `at`, or after its partner if it opens brackets or a template list.
std::size_t skip(Tokens tokens, std::size_t at);

/// What the brackets that open at `at` enclose.
Tokens inside(Tokens tokens, std::size_t at);

/// The first `text` from `at` on that is outside all brackets, or else tokens.size().
std::size_t find(Tokens tokens, std::string_view text, std::size_t at = 0);

/// The items of a comma-separated list.
std::vector<Tokens> split(Tokens tokens);

/// Collects replacements of tokens, which must not overlap, and applies them to their source.
class Edits {
 public:
  /// `part` is a view into the source.
  void replace(std::string_view part, std::string replacement);
  bool empty() const { return edits_.empty(); }
  std::string apply(std::string_view source) const;

 private:
  std::vector<std::pair<std::string_view, std::string>> edits_;
};

}  // namespace plait::wgsl

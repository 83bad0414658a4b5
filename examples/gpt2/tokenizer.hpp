// GPT-2's byte-pair encoding: text is cut into words, a word into bytes, and neighbours are merged
// in the order of a list.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpt2 {

using Token = std::int32_t;

/// As the files spell it, with a printable character for each byte.
struct Vocabulary {
  std::unordered_map<std::string, Token> ids;
  std::vector<std::pair<std::string, std::string>> merges;  ///< Those that come first bind first.
  std::vector<std::pair<std::string, Token>> added;  ///< Plain text that is never cut or merged.
};

class Tokenizer {
 public:
  /// Throws if a byte has no token, or a merge names one that is not there.
  explicit Tokenizer(const Vocabulary& vocabulary);

  /// Throws unless `text` is UTF-8.
  std::vector<Token> encode(std::string_view text) const;
  /// They may begin or end within a character. An unknown token has none.
  std::string_view bytes_of(Token token) const;

 private:
  struct Merge {
    std::size_t rank;
    Token result;
  };

  void encode_words(std::string_view text, std::vector<Token>& tokens) const;
  void encode_word(std::string_view word, std::vector<Token>& tokens) const;

  std::array<Token, 256> byte_tokens_ = {};
  std::unordered_map<std::uint64_t, Merge> merges_;  // By both tokens.
  std::unordered_map<Token, std::string> bytes_;
  std::vector<std::pair<std::string, Token>> added_;  // The longest first.
};

/// Turns a stream of bytes into whole characters. What can never become one is U+FFFD.
class TextStream {
 public:
  std::string push(std::string_view bytes);
  std::string finish();

 private:
  std::string pending_;
};

}  // namespace gpt2

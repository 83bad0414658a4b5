// Reading the expressions that Slang writes. They stay text: Slang spaces every binary operator and
// no unary one, and spells out every conversion, so a few scans answer all that is asked of them.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace plait::compiler::host {

inline constexpr std::size_t kNone = std::string_view::npos;

/// An identifier that is not a member's.
struct Word {
  std::string_view name;
  std::size_t at;
  std::size_t end() const { return at + name.size(); }
};

bool is_name(std::string_view code);
std::vector<Word> words(std::string_view code);
/// `code`, with each word for which `replacement` returns something replaced by that.
std::string replace_words(std::string_view code,
                          const std::function<std::string(std::string_view)>& replacement);

/// Where the bracket at `open` closes. Throws compile_failed if it never does.
std::size_t closing(std::string_view code, std::size_t open);
/// The first `separator` outside all brackets, a template's included; or npos.
std::size_t find_outside(std::string_view code, std::string_view separator);
/// The pieces between such separators, trimmed, and without the empty ones.
std::vector<std::string_view> split(std::string_view code, std::string_view separator);
std::string_view trim(std::string_view code);
/// Trimmed, and without parentheses around the whole.
std::string_view bare(std::string_view code);

struct Call {
  std::vector<std::string_view> arguments;
  std::size_t end;  ///< Just past the closing parenthesis.

  std::string_view argument(std::size_t index) const;  ///< Throws compile_failed if it has none.
};
/// For a word that is followed at once by a parenthesis.
Call call_at(std::string_view code, const Word& callee);
bool is_called(std::string_view code, const Word& word);

/// Rewrites `(&v)->m`, `*(&v)` and `*&v` to name v itself, so that any `&` left really takes an
/// address.
std::string without_detours(std::string code);

}  // namespace plait::compiler::host

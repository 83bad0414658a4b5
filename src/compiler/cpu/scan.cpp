#include "compiler/cpu/scan.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/strings.hpp"

namespace plait::compiler::host {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// A comparison has a space before it, and a template's bracket has none.
bool opens(std::string_view code, std::size_t at) {
  const char c = code[at];
  return c == '(' || c == '[' || c == '{' || (c == '<' && at > 0 && is_word(code[at - 1]));
}

}  // namespace

bool is_name(std::string_view code) {
  return !code.empty() && !is_digit(code[0]) && std::all_of(code.begin(), code.end(), is_word);
}

std::vector<Word> words(std::string_view code) {
  std::vector<Word> found;
  for (std::size_t at = 0, end = 0; at < code.size(); at = std::max(end, at + 1)) {
    end = at;
    while (end < code.size() && is_word(code[end])) ++end;
    const std::string_view before = code.substr(0, at);
    if (end == at || is_digit(code[at]) || before.ends_with('.') || before.ends_with("->"))
      continue;
    found.push_back({code.substr(at, end - at), at});
  }
  return found;
}

std::string replace_words(std::string_view code,
                          const std::function<std::string(std::string_view)>& replacement) {
  std::string result;
  std::size_t done = 0;
  for (const Word& word : words(code)) {
    const std::string other = replacement(word.name);
    if (other.empty()) continue;
    result.append(code.substr(done, word.at - done)).append(other);
    done = word.end();
  }
  return result.append(code.substr(done));
}

std::size_t closing(std::string_view code, std::size_t open) {
  const std::size_t kind = open < code.size() ? std::string_view("([{<").find(code[open]) : kNone;
  if (kind == kNone) {
    fail(Errc::compile_failed, "Slang's output lacks a bracket in: {}", code.substr(0, 80));
  }
  const char close = ")]}>"[kind];
  int depth = 0;
  for (std::size_t at = open; at < code.size(); ++at) {
    if (code[at] == code[open]) ++depth;
    if (code[at] == close && --depth == 0) return at;
  }
  fail(Errc::compile_failed, "Slang's output has an unclosed bracket: {}", code.substr(open, 80));
}

std::size_t find_outside(std::string_view code, std::string_view separator) {
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (code.substr(at).starts_with(separator)) return at;
    if (opens(code, at)) at = closing(code, at);
  }
  return kNone;
}

std::vector<std::string_view> split(std::string_view code, std::string_view separator) {
  std::vector<std::string_view> pieces;
  for (;;) {
    const std::size_t end = find_outside(code, separator);
    if (const auto piece = trim(code.substr(0, end)); !piece.empty()) pieces.push_back(piece);
    if (end == kNone) return pieces;
    code.remove_prefix(end + separator.size());
  }
}

std::string_view trim(std::string_view code) {
  const std::size_t first = code.find_first_not_of(" \n");
  if (first == kNone) return {};
  return code.substr(first, code.find_last_not_of(" \n") + 1 - first);
}

std::string_view bare(std::string_view code) {
  code = trim(code);
  while (code.starts_with('(') && closing(code, 0) + 1 == code.size()) {
    code = trim(code.substr(1, code.size() - 2));
  }
  return code;
}

bool is_called(std::string_view code, const Word& word) {
  return code.substr(word.end()).starts_with('(');
}

std::string_view Call::argument(std::size_t index) const {
  if (index >= arguments.size()) {
    fail(Errc::compile_failed, "Slang's output has a call with too few arguments");
  }
  return arguments[index];
}

Call call_at(std::string_view code, const Word& callee) {
  const std::size_t close = closing(code, callee.end());
  return {split(code.substr(callee.end() + 1, close - callee.end() - 1), ","), close + 1};
}

std::string without_detours(std::string code) {
  code = replace_all(std::move(code), "*&", "");
  for (auto at = code.rfind("(&"); at != kNone; at = at == 0 ? kNone : code.rfind("(&", at - 1)) {
    const char before = at == 0 ? ' ' : code[at - 1];
    if (is_word(before) || before == '>') continue;  // A call's arguments.
    const std::size_t close = closing(code, at);
    std::string place = code.substr(at + 2, close - at - 2);
    if (find_outside(place, " ") != kNone) continue;  // Pointer arithmetic.
    if (place.starts_with('*')) place = "(" + place + ")";
    if (code.compare(close + 1, 2, "->") == 0) {
      code.replace(at, close + 3 - at, place + ".");
    } else if (before == '*') {
      --at;
      code.replace(at, close + 1 - at, place);
    }
  }
  return code;
}

}  // namespace plait::compiler::host

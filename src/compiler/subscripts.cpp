#include "compiler/subscripts.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "base/error.hpp"

namespace plait::compiler {
namespace {

// Whatever is no scalar is for a tensor or the like, whose own subscripts are kept.
constexpr const char* kDeclarations = R"slang(
#define PLAIT_TWICE { __intrinsic_asm "plait_keep($0, $0)"; }
[__readNone] public T plait_keep<T : __BuiltinType>(T index) PLAIT_TWICE
[__readNone] public T plait_keep_tag<T>(T index) PLAIT_TWICE
[__unsafeForceInlineEarly] public T plait_keep<T : __EnumType>(T index) {
  return T(plait_keep_tag(__slang_noop_cast<T.__Tag, T>(index)));  // On T itself, Slang crashes.
}
[__unsafeForceInlineEarly] public T plait_keep<T>(T index) { return index; }
)slang";
constexpr std::string_view kCall = "plait_keep(";

using Tokens = std::vector<std::string_view>;

bool is_name(std::string_view token) {
  return is_word(token[0]) && std::isdigit(static_cast<unsigned char>(token[0])) == 0;
}

bool is_among(std::string_view token, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), token) != choices.end();
}

// The length of the token, comment or space that `rest` starts with.
std::size_t next_length(std::string_view rest) {
  if (rest.starts_with("//")) return rest.find_first_of("\r\n");
  if (rest.starts_with("/*")) return std::min(rest.find("*/", 2), rest.size()) + 2;
  if (rest.starts_with("\\\r\n")) return 3;
  if (rest.starts_with("\\\n") || rest.starts_with("\\\r")) return 2;
  if (is_word(rest[0])) return std::find_if_not(rest.begin(), rest.end(), is_word) - rest.begin();
  if (rest[0] != '"' && rest[0] != '\'') return 1;
  std::size_t end = 1;
  while (end < rest.size() && rest[end] != rest[0] && rest[end] != '\n') {
    end += rest[end] == '\\' ? 2 : 1;
  }
  return end < rest.size() && rest[end] == rest[0] ? end + 1 : 1;
}

// Words, literals and single marks. A ";" is put at both ends, after each directive, and after the
// name of a macro that is being defined, so that none of those seems to be a type.
Tokens tokenise(std::string_view rest, std::set<std::string_view>& macros) {
  Tokens tokens = {";", ";"};
  bool in_directive = false;
  while (!rest.empty()) {
    const std::string_view token = rest.substr(0, next_length(rest));
    rest.remove_prefix(token.size());
    if (is_among(token, {"\n", "\r"}) && std::exchange(in_directive, false)) {
      // As after "#define REAL float", the name of a type is as good as the type.
      if (is_among(tokens.back(), {"half", "float", "double", "int", "uint"})) {
        macros.erase(tokens[tokens.size() - 3]);
      }
      tokens.emplace_back(";");
    }
    const bool comment = token.starts_with("//") || token.starts_with("/*");
    if (comment || static_cast<unsigned char>(token[0]) <= ' ' || token[0] == '\\') continue;
    const bool defined = tokens.back() == "define" && tokens[tokens.size() - 2] == "#";
    in_directive |= token == "#";
    tokens.push_back(token);
    if (!defined) continue;
    macros.insert(token);
    tokens.emplace_back(";");
  }
  tokens.insert(tokens.end(), 2, ";");
  return tokens;
}

// Tells indices from the sizes of arrays and from attributes, by the tokens around them.
class Scanner {
 public:
  Scanner(const Tokens& tokens, const std::set<std::string_view>& macros)
      : tokens_(tokens), macros_(macros), partner_(tokens.size()) {
    std::vector<std::size_t> open;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      if (is_among(tokens[at], {"(", "["})) open.push_back(at);
      if (!is_among(tokens[at], {")", "]"}) || open.empty()) continue;
      partner_[partner_[at] = open.back()] = at;
      open.pop_back();
    }
  }

  std::vector<std::string_view> indices() const {
    std::vector<std::string_view> found;
    std::vector<bool> declaring = {false};  // The statement so far, at each depth of brackets.
    bool constant = false;                  // Nothing in a static const or a type can change.
    for (std::size_t at = 2; at < tokens_.size(); ++at) {
      const std::string_view token = tokens_[at];
      if (is_among(token, {"static", "const"}) && is_among(tokens_[at - 1], {"static", "const"})) {
        constant = true;
      }
      constant |= is_among(token, {"typealias", "typedef"});
      if (token == ";") declaring.back() = constant = false;
      if (is_declared(at)) declaring.back() = true;
      if (token == "[" && !constant && has_variable(at) && is_index(at, declaring.back())) {
        found.emplace_back(token.end(), tokens_[partner_[at]].begin());
      }
      if (is_among(token, {"(", "[", "{"})) declaring.push_back(false);
      if (is_among(token, {")", "]", "}"}) && declaring.size() > 1) declaring.pop_back();
    }
    return found;
  }

 private:
  // A macro may be anything, and so proves nothing.
  bool is_plain_name(std::size_t at) const {
    return is_name(tokens_[at]) && !macros_.contains(tokens_[at]) &&
           !is_among(tokens_[at], {"return", "else", "do", "case", "defer", "try", "throw", "as",
                                   "is", "each", "expand", "no_diff", "sizeof", "countof"});
  }

  // As in "vector<float, 4> name", and not as in "a < b, c > name".
  bool ends_generic(std::size_t at) const {
    if (tokens_[at] != ">" || tokens_[at].end() == tokens_[at + 1].begin()) return false;
    if (tokens_[at - 1].end() != tokens_[at].begin()) return false;
    while (is_word(tokens_[at][0]) || is_among(tokens_[at], {",", ">", ".", ":"})) --at;
    return tokens_[at] == "<";
  }

  bool is_declared(std::size_t at) const {
    return is_plain_name(at) && (is_plain_name(at - 1) || ends_generic(at - 1));
  }

  // One expression, and not just numbers. Subscripts that take several have to index something.
  bool has_variable(std::size_t open) const {
    if (is_among(tokens_[open + 1], {"{", "expand"})) return false;
    for (std::size_t at = open + 1; at < partner_[open]; at = std::max(at, partner_[at]) + 1) {
      if (tokens_[at] == "<") break;  // The commas may be those of a generic.
      if (tokens_[at] == ",") return false;
    }
    for (std::size_t at = open + 1; at < partner_[open]; ++at) {
      if (is_name(tokens_[at])) return true;
    }
    return false;
  }

  bool is_index(std::size_t open, bool declaring) const {
    std::size_t after = open;
    while (tokens_[after] == "[" && partner_[after] > after) after = partner_[after] + 1;
    if (is_plain_name(after) || tokens_[after] == "{") return false;  // float[N] a, [unroll] for

    std::size_t before = open - 1;
    while (tokens_[before] == "]" && partner_[before] != 0) before = partner_[before] - 1;
    if (tokens_[before] == ")") return true;
    return is_name(tokens_[before]) && !is_declared(before) &&
           !(declaring && tokens_[before - 1] == ",");
  }

  const Tokens& tokens_;
  const std::set<std::string_view>& macros_;
  std::vector<std::size_t> partner_;  // Of a round or square bracket, or 0.
};

// No line moves.
std::vector<SourceFile> with_calls(std::vector<SourceFile> files,
                                   const std::vector<Subscript>& subscripts) {
  std::vector<std::set<std::pair<std::size_t, std::string_view>>> insertions(files.size());
  for (const auto& [file, begin, end] : subscripts) {
    insertions[file].insert({{begin, kCall}, {end, ")"}});
  }
  for (std::size_t file = 0; file < files.size(); ++file) {
    const std::string source = std::exchange(files[file].text, "");
    std::size_t done = 0;
    for (const auto& [at, insertion] : insertions[file]) {
      files[file].text.append(source, done, at - done).append(insertion);
      done = at;
    }
    files[file].text.append(source, done);
  }
  return files;
}

// Slang emits "plait_keep((x), (x))", in which x is a name or a constant.
std::string without_calls(std::string code) {
  constexpr std::string_view kBetween = ", ";
  for (auto at = code.rfind(kCall); at != std::string::npos; at = code.rfind(kCall, at)) {
    const std::size_t first = at + kCall.size();
    std::size_t end = first;
    for (int depth = 1; depth != 0 && end < code.size(); ++end) {
      depth += (code[end] == '(') - (code[end] == ')');
    }
    std::string index = code.substr(first, (end - 1 - first - kBetween.size()) / 2);
    if (code.compare(at, end - at, text("{0}{1}{2}{1})", kCall, index, kBetween)) != 0) {
      fail(Errc::compile_failed, "Plait cannot read Slang's '{}'", code.substr(at, end - at));
    }
    const bool name = index.starts_with('(') && std::all_of(&index[1], &index.back(), is_word);
    code.replace(at, end - at, name ? index.substr(1, index.size() - 2) : index);
  }
  return code;
}

}  // namespace

std::vector<Subscript> find_subscripts(const std::vector<SourceFile>& files) {
  std::set<std::string_view> macros;
  std::vector<Tokens> tokens;
  tokens.reserve(files.size());
  for (const SourceFile& file : files) tokens.push_back(tokenise(file.text, macros));
  std::vector<Subscript> subscripts;
  for (std::size_t file = 0; file < files.size(); ++file) {
    for (const std::string_view index : Scanner(tokens[file], macros).indices()) {
      const std::size_t begin = index.data() - files[file].text.data();
      subscripts.push_back({file, begin, begin + index.size()});
    }
  }
  return subscripts;
}

Emitted emit_keeping_indices(const std::vector<SourceFile>& files, Emission emission,
                             const RunSlang& run) {
  emission.target_module += kDeclarations;
  emission.options.emplace_back("-DPLAIT_KEEP=plait_keep");
  std::vector<Subscript> kept;
  std::optional<Emitted> emitted;
  // Slang refuses the call where it needs a constant. Those places are found by halving.
  const std::function<void(std::span<const Subscript>)> keep = [&](auto more) {
    std::vector<Subscript> tried = kept;
    tried.insert(tried.end(), more.begin(), more.end());
    try {
      emitted = run(with_calls(files, tried), emission);
      kept = std::move(tried);
      return;
    } catch (const Error& error) {
      // After a crash or a hang, nothing says that the index is a constant.
      const bool refused = std::string_view(error.what()).starts_with("error");
      if (more.empty() || !refused) throw;
    }
    if (!emitted) emitted = run(files, emission);  // Throws if the calls are not to blame.
    if (more.size() == 1) return;
    keep(more.first(more.size() / 2));
    keep(more.subspan(more.size() / 2));
  };
  keep(find_subscripts(files));
  emitted->code = without_calls(std::move(emitted->code));
  return std::move(*emitted);
}

}  // namespace plait::compiler

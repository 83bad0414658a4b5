#include "compiler/cuda/mend.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>

#include "base/error.hpp"
#include "compiler/strings.hpp"

namespace plait::compiler {
namespace {

constexpr auto kNowhere = std::string_view::npos;

// `a + b` becomes `a + PlaitVia() + b`, which needs no knowledge of where the operands end.
constexpr const char* kNarrow = R"(
template <class T, class Promoted> struct PlaitUnpromoted { using Type = Promoted; };
#define PLAIT_NARROW(T) template <> struct PlaitUnpromoted<T, int> { using Type = T; };
PLAIT_NARROW(char) PLAIT_NARROW(signed char) PLAIT_NARROW(unsigned char)
PLAIT_NARROW(short) PLAIT_NARROW(unsigned short)
template <class T, class Promoted> __device__ __forceinline__ auto plait_unpromote(Promoted value) {
  return typename PlaitUnpromoted<T, Promoted>::Type(value);
}
template <class T> __device__ __forceinline__ auto plait_negate(T a) { return plait_unpromote<T>(-a); }
template <class T> __device__ __forceinline__ auto plait_invert(T a) { return plait_unpromote<T>(~a); }

struct PlaitVia {};
template <class T> struct PlaitLeft { T value; };
#define PLAIT_VIA(op)                                                                         \
  template <class T> __device__ __forceinline__ PlaitLeft<T> operator op(T a, PlaitVia) {     \
    return {a};                                                                               \
  }                                                                                           \
  template <class T, class U> __device__ __forceinline__ auto operator op(PlaitLeft<T> a, U b) { \
    return plait_unpromote<T>(a.value op b);                                                  \
  }
PLAIT_VIA(+) PLAIT_VIA(-) PLAIT_VIA(*) PLAIT_VIA(/) PLAIT_VIA(%)
PLAIT_VIA(&) PLAIT_VIA(|) PLAIT_VIA(^) PLAIT_VIA(<<) PLAIT_VIA(>>)
)";

std::size_t word_end(std::string_view code, std::size_t at) {
  return std::find_if_not(code.begin() + at, code.end(), is_word) - code.begin();
}

// With the globals that it names written out, unless it has to be computed.
std::optional<std::string> as_literal(std::string_view value,
                                      const std::map<std::string_view, std::string>& globals) {
  std::string literal;
  for (std::size_t at = 0; at < value.size();) {
    const std::string_view word = value.substr(at, std::max(word_end(value, at), at + 1) - at);
    at += word.size();
    const bool converts = word == "int" || word == "uint" || word.ends_with("_t");
    const bool called = is_word(word[0]) && value.substr(at).starts_with('(');
    if (word.starts_with("make") || (called && !converts)) return std::nullopt;
    const auto global = globals.find(word);
    if (global != globals.end() && global->second.empty()) return std::nullopt;
    literal += global != globals.end() ? global->second : word;
  }
  // Vectors and matrices have their operators as functions.
  for (const char* mark :
       {"- ", "~", "!", " + ", " * ", " / ", " % ", " & ", " | ", " ^ ", " << ", " >> ", "["}) {
    if (literal.find(mark) != kNowhere) return std::nullopt;
  }
  return literal;
}

// Where the operand of a prefix operator ends. Nowhere if it builds a vector or a matrix.
std::size_t operand_end(std::string_view line, std::size_t at) {
  at = std::min(line.find_first_not_of("*!", at), line.size());
  for (int depth = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (letter == '(' || letter == '[') {
      ++depth;
    } else if (depth != 0) {
      depth -= letter == ')' || letter == ']';
    } else if (line.substr(at).starts_with("->")) {
      ++at;
    } else if (!is_word(letter) && letter != '.') {
      const std::string_view rest = line.substr(at);
      return letter == '<' || rest.starts_with(" (") || rest.starts_with(" {") ? kNowhere : at;
    }
  }
  return kNowhere;
}

bool ends_operand(std::string_view before) {
  return !before.empty() && !before.ends_with(" return") &&
         (is_word(before.back()) || before.back() == ')' || before.back() == ']');
}

// As in "uint * name = ...", given what stands around the star and its spaces.
bool declares_pointer(std::string_view before, std::string_view after) {
  if (after.starts_with("* ")) after.remove_prefix(2);
  const std::string_view rest = after.substr(word_end(after, 0));
  return before.find_first_of("([=") == kNowhere && before.find(" return ") == kNowhere &&
         (rest.starts_with(" = ") || rest.starts_with(';'));
}

// From right to left, so that an operand is finished before its operator is met.
std::string narrowed(std::string line) {
  if (line.find('"') != kNowhere) return line;  // Assembly, or a message.
  for (std::size_t at = line.size(); at-- > 1;) {
    const std::string_view view = line;
    const bool shift = view.substr(at).starts_with("<< ") || view.substr(at).starts_with(">> ");
    const std::string mark(view.substr(at, shift ? 2 : 1));
    const std::size_t next = at + mark.size() + 1;
    const bool spaced = next < view.size() && view[next - 1] == ' ';
    if (spaced && view[at - 1] == ' ' && ends_operand(view.substr(0, at - 1))) {
      const bool arithmetic = shift || mark.find_first_of("+-*/%&|^") == 0;
      const bool type = std::string_view(")>,").find(view[next]) != kNowhere ||
                        declares_pointer(view.substr(0, at), view.substr(next));
      if (arithmetic && !type) line.insert(at, mark + " PlaitVia() ");
    } else if (mark == "~" || (mark == "-" && spaced)) {
      const std::size_t operand = mark == "~" ? at + 1 : next;
      const std::size_t end = operand_end(view, operand);
      if (end == kNowhere || end == operand) continue;
      line.insert(end, ")");
      line.replace(at, operand - at, mark == "~" ? "plait_invert(" : "plait_negate(");
    }
  }
  return line;
}

}  // namespace

std::string with_valid_constants(std::string_view code) {
  constexpr std::string_view kStart = "\n__device__ static const ";
  std::map<std::string_view, std::string> globals;  // As expressions. Empty for a computed one.
  std::string result;
  for (auto at = code.find(kStart); at != kNowhere; at = code.find(kStart)) {
    result += code.substr(0, at);
    code.remove_prefix(at + kStart.size());
    const std::size_t equals = code.find(" = ");
    const std::size_t end = code.find(";\n");
    if (end == kNowhere || equals > end)
      fail(Errc::compile_failed, "Slang emitted an odd constant");
    const std::size_t space = code.rfind(' ', equals - 1);
    const std::string_view type = code.substr(0, space);
    const std::string_view name = code.substr(space + 1, equals - space - 1);
    const std::string_view value = code.substr(equals + 3, end - equals - 3);
    code.remove_prefix(end + 1);
    if (const auto literal = as_literal(value, globals)) {
      result += text("{}{} {} = {};", kStart, type, name, *literal);
      globals[name] = literal->starts_with('{') ? text("{} {}", type, *literal) : *literal;
    } else {
      result +=
          text("\n__device__ __forceinline__ {0} plait_{1}() {{ return {2}; }}", type, name, value);
      result += text("\n#define {0} plait_{0}()", name);
      globals[name] = "";
    }
  }
  return result.append(code);
}

std::string with_narrow_arithmetic(std::string_view code) {
  std::string result = kNarrow;
  std::string_view heading;  // The last line at the top level that is not a directive.
  bool in_function = false;
  while (!code.empty()) {
    const std::string_view line = code.substr(0, std::min(code.find('\n'), code.size() - 1) + 1);
    code.remove_prefix(line.size());
    if (line[0] == '{' || line[0] == '}') {
      in_function = line[0] == '{' && !heading.starts_with("struct ");
    }
    if (is_word(line[0])) heading = line;
    result += in_function && line[0] == ' ' ? narrowed(std::string(line)) : std::string(line);
  }
  return result;
}

}  // namespace plait::compiler

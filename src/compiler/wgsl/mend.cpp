#include "compiler/wgsl/mend.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "base/error.hpp"
#include "base/wgsl/shader.hpp"

namespace plait::compiler {
namespace {

using wgsl::Tokens;

// Slang divides by a constant zero to get these as floats, and has no way to get them as halves.
constexpr std::string_view kSpecialValues = R"(
fn plait_float(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn _slang_getNan() -> f32 { return plait_float(0x7fc00000); }
fn _slang_getInfinity(positive: bool) -> f32 {
  return plait_float(select(0xff800000u, 0x7f800000u, positive));
}
)";

// A negation writes its operand twice, so nested ones double the text.
constexpr std::size_t kMostNegatedBytes = 1 << 20;

bool is_one_of(const wgsl::Token& token, std::string_view characters) {
  return characters.find(token.text[0]) != std::string_view::npos;
}

// The end of the operand of a prefix operator, which starts at `at`.
std::size_t operand_end(Tokens tokens, std::size_t at) {
  while (at < tokens.size() && is_one_of(tokens[at], "-~!*")) ++at;
  at = skip(tokens, at);
  while (at < tokens.size() && tokens[at].space.empty() && is_one_of(tokens[at], "([<.")) {
    at = tokens[at] == "." ? at + 2 : skip(tokens, at);
  }
  return std::min(at, tokens.size());
}

class Mender {
 public:
  explicit Mender(std::string_view source) : shader_(source) {
    const Tokens tokens = shader_.tokens();
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      if (matches(tokens, at + 1, ": u64")) wide_.insert(tokens[at].text);
    }
  }

  std::string run() {
    std::string output;
    for (const wgsl::Declaration& declaration : shader_.declarations()) {
      const std::string_view name = declaration.name;
      if (name == "subgroups_f16" || name == "_slang_getNan" || name == "_slang_getInfinity") {
        continue;
      }
      output += rewrite(declaration.all) + '\n';
    }
    return output.append(kSpecialValues);
  }

 private:
  // Each of these takes what it recognises at `at`, and moves past it.
  using Mended = std::optional<std::string>;

  static Mended literal(Tokens tokens, std::size_t& at) {
    if (tokens[at] == "infh" || tokens[at] == "nanh") {
      return text("f16(plait_float({}))", tokens[at++] == "infh" ? "0x7f800000" : "0x7fc00000");
    }
    if (matches(tokens, at, "i64 ( - 9223372036854775808 )")) {
      at += 5;
      return "i64(-9223372036854775807 - 1)";
    }
    // Without a suffix, a literal is signed.
    if (matches(tokens, at, "u64 (") && matches(tokens, at + 3, ")") &&
        is_one_of(tokens[at + 2], "0123456789")) {
      at += 4;
      return text("u64({}lu)", tokens[at - 2].text);
    }
    return std::nullopt;
  }

  // -(a + b) on vectors and matrices comes as `(T(0) - a + b)`. A zero of the user's has a type.
  Mended negated_composite(Tokens tokens, std::size_t& at) {
    if (tokens[at] != "(" || !matches(tokens, at + 2, "<") ||
        !matches(tokens, at + 4, "> ( 0 ) -")) {
      return std::nullopt;
    }
    const Tokens inner = inside(tokens, at);
    at = skip(tokens, at);
    const char* negation = inner[2].text.starts_with('u') ? "0 -" : "-1 *";
    return text("({} ({}))", negation, rewrite(inner.subspan(8)));
  }

  // WGSL cannot negate an unsigned scalar, and the operand's type is not known here. select() gives
  // a zero of that type, whatever it is, and drivers fold it all away.
  Mended negated_scalar(Tokens tokens, std::size_t& at) {
    const bool prefix =
        at == 0 || tokens[at - 1] == "return" || is_one_of(tokens[at - 1], "([,=+-*/%<>&|^~");
    // A negative literal has no blank after its sign.
    if (tokens[at] != "-" || !prefix || at + 1 == tokens.size() || tokens[at + 1].space.empty()) {
      return std::nullopt;
    }
    const std::size_t first = at + 1;
    at = operand_end(tokens, first);
    const std::string operand = rewrite(tokens.subspan(first, at - first));
    if (operand.size() > kMostNegatedBytes) {
      fail(Errc::compile_failed, "an expression nests too many negations for WGSL");
    }
    return text("({0} * (select({0}, 0, true) - 1))", operand);
  }

  // The distance of a shift must have 32 bits.
  Mended wide_shift(Tokens tokens, std::size_t& at) {
    if (!matches(tokens, at, "< < (") && !matches(tokens, at, "> > (")) return std::nullopt;
    const Tokens distance = inside(tokens, at + 2);
    std::size_t first = 0;
    while (first < distance.size() && distance[first] == "(") ++first;
    if (first == distance.size() || !wide_.contains(distance[first].text)) return std::nullopt;
    const std::string_view direction = tokens[at].text;
    at = skip(tokens, at + 2);
    // wgpu cannot narrow a constant of 64 bits.
    const bool converted = distance[0] == "u64" && skip(distance, 1) == distance.size();
    return text("{0}{0} u32({1})", direction, rewrite(converted ? inside(distance, 1) : distance));
  }

  // wgpu takes only an unsigned lane.
  Mended lane_read(Tokens tokens, std::size_t& at) {
    const std::string_view function = tokens[at].text;
    if (function != "subgroupShuffle" && function != "subgroupBroadcast") return std::nullopt;
    const std::vector<Tokens> arguments = split(inside(tokens, at + 1));
    if (arguments.size() != 2) return std::nullopt;
    at = skip(tokens, at + 1);
    return text("{}({}, u32({}))", function, rewrite(arguments[0]), rewrite(arguments[1]));
  }

  std::string rewrite(Tokens tokens) {
    std::string result;
    for (std::size_t at = 0; at < tokens.size();) {
      if (at != 0) result += tokens[at].space;
      Mended mended = literal(tokens, at);
      for (const auto mend : {&Mender::negated_composite, &Mender::negated_scalar,
                              &Mender::wide_shift, &Mender::lane_read}) {
        if (!mended) mended = (this->*mend)(tokens, at);
      }
      result += mended ? *mended : tokens[at++].text;
    }
    return result;
  }

  wgsl::Shader shader_;
  std::set<std::string_view> wide_ = {"u64"};  // And the names of that type.
};

}  // namespace

std::string mend_wgsl(std::string_view source) { return Mender(source).run(); }

}  // namespace plait::compiler

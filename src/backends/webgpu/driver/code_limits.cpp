#include "backends/webgpu/driver/code_limits.hpp"

#include "base/math.hpp"
#include "base/wgsl/shader.hpp"
#include "shader/driver_limits.hpp"

namespace plait::webgpu {
namespace {

using Gauge = NestingGauge<std::string_view>;

// No expression has a brace, so the next one after a keyword starts that construct's body.
void measure_nesting(wgsl::Tokens body, Gauge& gauge) {
  using enum Gauge::Construct;
  std::vector<std::size_t> ending;  // For each open brace, how many constructs end with it.
  std::size_t started = 0;
  for (std::size_t at = 0; at < body.size(); ++at) {
    const std::string_view word = body[at].text;
    if (wgsl::matches(body, at, "break if")) {
      ++at;
    } else if (word == "if" || word == "switch" || word == "loop" || word == "for" ||
               word == "while") {
      gauge.open(word == "if" ? branch : word == "switch" ? choice : loop);
      ++started;
    } else if (word == "{") {
      ending.push_back(std::exchange(started, 0));
    } else if (word == "}" && !ending.empty()) {
      started = ending.back();
      ending.pop_back();
      for (; started != 0 && !wgsl::matches(body, at + 1, "else"); --started) gauge.close();
    } else if (word == "else" || word == "case" || word == "default") {
      gauge.start_arm();
    } else if (word == "break") {
      gauge.leave();
    } else if (word == "continue") {
      gauge.start_next_turn();
    } else if (word == "return") {
      gauge.leave_function();
    } else if (wgsl::matches(body, at + 1, "(")) {
      gauge.call(word);
    }
  }
}

// Of the variables whose type is written out, or is that of the array that they start as.
std::uint64_t local_array_bytes(wgsl::Shader& shader) {
  const wgsl::Tokens tokens = shader.tokens();
  std::uint64_t bytes = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at] != "var") continue;
    const wgsl::Declaration variable = wgsl::read_declaration(tokens.subspan(at));
    const wgsl::Tokens type = variable.type.empty() ? variable.value : variable.type;
    const bool is_local =
        variable.space.empty() || variable.in_space("function") || variable.in_space("private");
    const bool may_be_long =
        wgsl::matches(type, 0, "array") || (!type.empty() && shader.find(type[0].text) != nullptr);
    const wgsl::Type* held = is_local && may_be_long ? shader.plain_type(type) : nullptr;
    if (held != nullptr) bytes = saturating_add(bytes, held->layout.size);
  }
  return bytes;
}

}  // namespace

void require_within_driver_limits(const Context& context, std::string_view source,
                                  std::string_view kernel) {
  wgsl::Shader shader(source);
  const bool lavapipe = context.adapter().traits.info.adapter.starts_with("llvmpipe");
  require_local_memory(kernel, local_array_bytes(shader), lavapipe);
  if (!lavapipe) return;
  Gauge gauge;
  for (const wgsl::Declaration& declaration : shader.declarations()) {
    if (declaration.keyword != "fn") continue;
    gauge.start_function(declaration.name);
    measure_nesting(declaration.body, gauge);
  }
  require_shallow(kernel, gauge.depth());
}

}  // namespace plait::webgpu

#include "compiler/wgsl/rewrite.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "base/error.hpp"
#include "base/math.hpp"
#include "base/wgsl/shader.hpp"
#include "compiler/checked.hpp"
#include "compiler/wgsl/words.hpp"

namespace plait::compiler {
namespace {

using wgsl::Declaration;
using wgsl::Tokens;

// A value within some words.
struct Place {
  Words* words;
  const wgsl::Type* type;
  std::string offset;
};

struct Variable {
  Place place;
  std::string count = {};  // Of a buffer's elements.
  const Argument* checked = nullptr;
};

// An index comes in two halves. One that is out of bounds gives an offset that Words skips.
constexpr const char* kChecks = R"(
fn plait_fail(site: u32, low: u32, high: u32) {{
  let at = {0};
  if {1}(at, 1u) == 0u {{ {2}(at + 4u, site); {2}(at + 8u, low); {2}(at + 12u, high); }}
}}
fn plait_along(site: u32, low: u32, high: u32, count: u32) -> bool {{
  if high == 0u && low < count {{ return true; }}
  plait_fail(site, low, high);
  return false;
}}
fn plait_element(at: u32, size: u32, site: u32, low: u32, high: u32, count: u32) -> u32 {{
  return select(0xc0000000u, at + low * size, plait_along(site, low, high, count));
}}
fn plait_bytes(at: u32, size: u32, site: u32, index: u32, count: u32) -> u32 {{
  if index < count {{ return at + index * size; }}
  plait_fail(site, index * size, 0u);
  return 0xc0000000u;
}}
fn plait_offset(at: u32, size: u32, offset: u32) -> u32 {{
  return select(at + offset * size, 0xc0000000u, offset == 0x7fffffffu);
}}
)";

// The name of the variable whose address an atomic built-in at `at` takes, if there is one.
std::string_view atomic_operand(Tokens tokens, std::size_t at) {
  const bool found = tokens[at].text.starts_with("atomic") && matches(tokens, at + 1, "( & (");
  return found && at + 4 < tokens.size() ? tokens[at + 4].text : "";
}

class Rewriter {
 public:
  Rewriter(std::string_view source, const KernelInfo& kernel) : shader_(source), kernel_(kernel) {}

  std::string run(const std::vector<const Argument*>& buffers) {
    for (std::size_t binding = 0; binding < buffers.size(); ++binding) {
      // A draw cannot have a buffer as writable that it also takes vertices from.
      const bool writable = kernel_.signature.stage == Stage::compute || buffers[binding]->writable;
      words_.emplace_back(text("@group(0) @binding({}) var<storage, {}>", binding,
                               writable ? "read_write" : "read"),
                          text("plait_words{}", binding), 0);
    }
    for (const Declaration& declaration : shader_.declarations()) {
      const auto binding = shader_.attribute(declaration, "binding");
      if (!binding || shader_.attribute(declaration, "group") == 1) continue;
      const auto index = static_cast<std::size_t>(*binding);
      if (!declaration.in_space("storage") || index >= buffers.size()) {
        refuse(text("the resource '{}', which is not one of its buffers", declaration.name));
      }
      add_buffer(declaration, words_[index], *buffers[index]);
    }
    for (std::size_t at = 0; at < shader_.tokens().size(); ++at) {
      const Declaration* operand = shader_.find(atomic_operand(shader_.tokens(), at));
      if (operand != nullptr && operand->in_space("workgroup")) add_group_shared(*operand);
    }

    std::string output;
    for (const Declaration& declaration : shader_.declarations()) {
      if (variables_.contains(declaration.name)) continue;
      output += declaration.keyword == "fn" ? rewrite(declaration.all)
                                            : std::string(spelling(declaration.all));
      output += '\n';
    }
    if (has_report(kernel_.signature)) {
      Words& report = words_[buffers.size() - 1];
      const std::string exchange = report.atomic("atomicExchange", DType::u32);
      output += text(kChecks, block_word(buffers.back()->offset), exchange,
                     report.atomic("atomicStore", DType::u32));
    }
    for (const Words& words : words_) output += '\n' + words.source();
    if (kernel_.signature.stage != Stage::compute) {
      output += "fn plait_linked(at: u32) -> u32 { return at; }\n";
    }
    // In plait_index the product may wrap, which in a constant expression would be an error.
    return output + text(R"(
struct PlaitBlock {{ words: array<vec4<u32>, {}> }}
@group(0) @binding({}) var<uniform> plait_block: PlaitBlock;
fn plait_block_word(at: u32) -> u32 {{ return plait_block.words[at / 16][at / 4 % 4]; }}
fn plait_index(at: u32, index: u32, size: u32) -> u32 {{ return at + index * size; }}
)",
                         kernel_.signature.block_bytes / 16, buffers.size());
  }

 private:
  [[noreturn]] void refuse(const std::string& what) const {
    fail(Errc::unsupported, "WGSL cannot express {}", what);
  }

  std::string block_word(std::size_t offset) const {
    return kernel_.signature.stage == Stage::compute
               ? text("plait_block_word({}u)", offset)
               : text("plait_block_word(plait_linked({}u))", offset);
  }

  void add_buffer(const Declaration& declaration, Words& words, const Argument& buffer) {
    const wgsl::Type& type = shader_.type(declaration.type);
    const std::uint64_t size = type.element->host.size;
    std::string count = block_word(buffer.offset + offsetof(hal::BufferArgument, count));
    if (buffer.kind == Argument::Kind::byte_buffer) {
      count += text(" / {}u", size);
    } else if (size != buffer.type.size) {
      refuse(text("the layout of '{}', the element type of '{}'", buffer.type.name, buffer.name));
    }
    if (buffer.layer.inputs != 0) words.load_only_quads();
    const bool checked = has_report(kernel_.signature) && buffer.layer.inputs == 0;
    if (checked) words.skip_outside();
    variables_[declaration.name] = {
        {&words, &type, block_word(buffer.offset)}, count, checked ? &buffer : nullptr};
  }

  static std::string checked_element(const Variable& variable, const std::string& index) {
    const Argument& buffer = *variable.checked;
    const std::uint64_t size = variable.place.type->element->host.size;
    const std::string start = text("{}, {}u", variable.place.offset, size);
    if (buffer.kind == Argument::Kind::tensor) {
      return text("plait_offset({}, u32({}))", start, index);
    }
    if (buffer.kind == Argument::Kind::byte_buffer) {
      return text("plait_bytes({}, {}u, u32({}), {})", start, (buffer.index + 1) | size << 8, index,
                  variable.count);
    }
    return text("plait_element({0}, {1}u, u32({2}), u32((({2}) >> 16u) >> 16u), {3})", start,
                buffer.index + 1, index, variable.count);
  }

  void add_group_shared(const Declaration& declaration) {
    if (variables_.contains(declaration.name)) return;
    const wgsl::Type& type = shader_.type(declaration.type);
    Words& words = words_.emplace_back("var<workgroup>", text("plait_words{}", words_.size()),
                                       divide_up(type.host.size, 4));
    variables_[declaration.name] = {{&words, &type, "0u"}};
  }

  // Follows the indices and members behind the variable at `at`, and leaves `at` after them.
  Place follow(Tokens tokens, std::size_t& at) {
    const Variable& variable = variables_.at(tokens[at++].text);
    Place place = variable.place;
    if (variable.checked != nullptr && matches(tokens, at, "[")) {
      place.type = place.type->element;
      place.offset = checked_element(variable, rewrite(inside(tokens, at)));
      at = skip(tokens, at);
    }
    while (at + 1 < tokens.size()) {
      const wgsl::Type& outer = *place.type;
      const std::string_view name = tokens[at + 1].text;
      const auto member = std::find_if(outer.members.begin(), outer.members.end(),
                                       [&](const auto& each) { return each.name == name; });
      if (tokens[at] == "[" && outer.element != nullptr) {
        place.type = outer.element;
        place.offset = text("plait_index({}, u32({}), {}u)", place.offset,
                            rewrite(inside(tokens, at)), place.type->host.size);
        at = skip(tokens, at);
      } else if (tokens[at] == "." && member != outer.members.end()) {
        place.type = member->type;
        place.offset += text(" + {}u", member->host_offset);
        at += 2;
      } else if (tokens[at] == "." && outer.element != nullptr && name.size() == 1) {
        place.type = outer.element;
        place.offset += text(" + {}u", std::string_view("xyzw").find(name) * place.type->host.size);
        at += 2;
      } else {
        break;
      }
    }
    return place;
  }

  std::string load_or_store(Tokens tokens, std::size_t& at) {
    const Place place = follow(tokens, at);
    if (!matches(tokens, at, "=") || matches(tokens, at, "= =")) {
      return text("{}({})", place.words->loader(*place.type), place.offset);
    }
    const std::size_t first = at + 1;
    at = find(tokens, ";", first);
    return text("{}({}, {})", place.words->storer(*place.type), place.offset,
                rewrite(tokens.subspan(first, at - first)));
  }

  std::string atomic(Tokens tokens, std::size_t& at) {
    const std::string_view operation = tokens[at].text;
    const Tokens arguments = inside(tokens, at + 1);
    std::size_t operand = 2;
    const Place place = follow(arguments, operand);
    // A ByteAddressBuffer is words whatever it holds, so go by `var result : type =`.
    const bool declared = at >= 3 && tokens[at - 3] == ":" && tokens[at - 1] == "=";
    const wgsl::Type& type = declared ? shader_.type(tokens.subspan(at - 2, 1)) : *place.type;
    if (type.kind != wgsl::Type::Kind::scalar || type.host.size != 4) {
      refuse(text("an atomic operation on {}; use a 32-bit type", type.name));
    }
    at = skip(tokens, at + 1);
    if (matches(tokens, at, ". old_value")) at += 2;
    return text("{}({}{})", place.words->atomic(operation, type.dtype), place.offset,
                rewrite(arguments.subspan(operand + 1)));
  }

  // GetDimensions is `vec2<u32>(arrayLength(&buffer), stride)`.
  std::string dimensions(Tokens tokens, std::size_t& at) const {
    const Variable& buffer = variables_.at(tokens[at + 3].text);
    at += 7;
    return text("{}, {}u", buffer.count, buffer.place.type->element->host.size);
  }

  std::string rewrite(Tokens tokens) {
    std::string result;
    for (std::size_t at = 0; at < tokens.size();) {
      if (at != 0) result += tokens[at].space;
      if (variables_.contains(atomic_operand(tokens, at))) {
        result += atomic(tokens, at);
      } else if (matches(tokens, at, "arrayLength ( &") && matches(tokens, at + 4, ") ,")) {
        result += dimensions(tokens, at);
      } else if (variables_.contains(tokens[at].text)) {
        result += load_or_store(tokens, at);
      } else {
        result += tokens[at++].text;
      }
    }
    return result;
  }

  wgsl::Shader shader_;
  const KernelInfo& kernel_;
  std::deque<Words> words_;
  std::map<std::string_view, Variable> variables_;
};

}  // namespace

std::string rewrite_for_words(std::string_view source, const KernelInfo& kernel,
                              const std::vector<const Argument*>& buffers) {
  return Rewriter(source, kernel).run(buffers);
}

}  // namespace plait::compiler

// Linking edits the text of a stage, so that it works on the stages of any bundle.
#include <charconv>
#include <map>

#include "base/error.hpp"
#include "base/wgsl/shader.hpp"
#include "compiler/relocation.hpp"
#include "compiler/serial.hpp"
#include "compiler/wgsl/entry.hpp"

namespace plait::compiler {
namespace {

using wgsl::Declaration;
using wgsl_text::binding_of;

// The attributes of each input or output, by the number in its name.
std::multimap<std::uint32_t, std::string_view> attributes_of(const wgsl::Shader& shader,
                                                             std::string_view prefix) {
  std::multimap<std::uint32_t, std::string_view> found;
  for (const Declaration& owner : shader.declarations()) {
    const wgsl::Tokens list = owner.keyword == "struct" ? owner.body : owner.parameters;
    for (const Declaration& member : wgsl::parse_list(list)) {
      if (!member.name.starts_with(prefix) || !member.attributes.contains("location")) continue;
      std::uint32_t number = 0;
      const std::string_view digits = member.name.substr(prefix.size());
      std::from_chars(digits.data(), digits.data() + digits.size(), number);
      found.emplace(number, spelling(member.all.first(find(member.all, ":") - 1)));
    }
  }
  return found;
}

void rebind(const wgsl::Shader& shader, const Declaration& variable, const Relocation& relocation,
            wgsl::Edits& edits) {
  const auto& [from, to, parameters, locations, fragment] = relocation;
  const bool object = shader.attribute(variable, "group") == 1;
  const auto binding = static_cast<std::size_t>(shader.attribute(variable, "binding").value_or(0));
  std::size_t index = to.parameters.size();  // The block follows the last buffer.
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (binding_of(from, i, object) == binding && binding_of(from, i + 1, object) != binding) {
      index = parameters[i];
    }
  }
  edits.replace(spelling(variable.attributes.at("binding")),
                text("{}", binding_of(to, index, object)));
  if (variable.in_space("storage") && to.parameters.at(index).access != Access::read) {
    edits.replace(spelling(variable.space), "storage, read_write");
  }
}

// The body of plait_linked. Its argument is nearly always a constant, so drivers fold it away.
std::string moves(const Relocation& relocation) {
  std::string body;
  for (std::size_t i = relocation.parameters.size(); i-- > 0;) {
    const std::uint32_t from = relocation.from.placements[i].offset;
    body += text("if at >= {0}u {{ return at - {0}u + {1}u; }} ", from,
                 relocation.to.placements[relocation.parameters[i]].offset);
  }
  return body + "return at;";
}

}  // namespace

// Here, since a build without the printer links stages too.
std::size_t wgsl_text::binding_of(const hal::Signature& signature, std::size_t index, bool object) {
  std::size_t binding = 0;
  for (const Parameter& parameter : std::span(signature.parameters).first(index)) {
    if (parameter.access && (parameter.object != ObjectKind::none) == object) ++binding;
  }
  return binding;
}

std::vector<std::byte> relocate_wgsl(std::string_view code, const Relocation& relocation) {
  const wgsl::Shader shader(code);
  wgsl::Edits edits;
  for (const Declaration& declaration : shader.declarations()) {
    if (declaration.attributes.contains("binding")) {
      rebind(shader, declaration, relocation, edits);
    } else if (declaration.name == "plait_linked") {
      edits.replace(spelling(declaration.body), moves(relocation));
    } else if (declaration.name == "PlaitBlock") {
      edits.replace(spelling(declaration.body),
                    text("words: array<vec4<u32>, {}>", relocation.to.block_bytes / 16));
    }
  }
  // Both sides must state the same interpolation, and on Vulkan the fragment stage decides it.
  const wgsl::Shader fragment(relocation.fragment);
  const auto inputs = attributes_of(fragment, wgsl_text::kInputPrefix);
  for (const auto& [number, attributes] : attributes_of(shader, wgsl_text::kOutputPrefix)) {
    const auto moved = relocation.locations.find(number);
    if (moved == relocation.locations.end()) continue;
    const auto input = inputs.find(moved->second);
    edits.replace(attributes, input != inputs.end()
                                  ? std::string(input->second)
                                  : text("@location({}) @interpolate(flat)", moved->second));
  }
  return to_bytes(edits.apply(code));
}

}  // namespace plait::compiler

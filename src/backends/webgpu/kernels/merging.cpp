#include "backends/webgpu/kernels/merging.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/wgsl/shader.hpp"

namespace plait::webgpu {
namespace {

using wgsl::Declaration;

// A stage of one shader, which reads its block from the row `plait_first_row` on.
class Rewriter {
 public:
  Rewriter(std::string_view source, const hal::Artifact& artifact)
      : shader(source), entry(*shader.find(artifact.entry)), source_(source) {
    for (const Declaration& declaration : shader.declarations()) {
      if (declaration.in_space("uniform")) {
        edits.replace(wgsl::spelling(declaration.type),
                      text("array<vec4<u32>, {}>", kMergedBytes / 16));
      } else if (declaration.name == "plait_block_word") {
        edits.replace(wgsl::spelling(declaration.body),
                      "return plait_block[plait_first_row + at / 16][at / 4 % 4];");
      }
    }
  }

  // The entry point's parameters, each followed by a comma.
  template <class Spell>
  std::string parameters(const Spell& spell) const {
    std::string list;
    for (const Declaration& one : wgsl::parse_list(entry.parameters))
      list += text("{}, ", spell(one));
    return list;
  }
  std::string parameters() const {
    return parameters([](const Declaration& one) { return wgsl::spelling(one.all); });
  }

  std::string finish() const {
    return edits.apply(source_) + "\nvar<private> plait_first_row: u32;\n";
  }

  const wgsl::Shader shader;
  const Declaration& entry;
  wgsl::Edits edits;

 private:
  std::string_view source_;
};

// From "->" to the body, or nothing.
std::string_view result_of(const Declaration& function) {
  const std::size_t first = wgsl::skip(function.all, wgsl::find(function.all, function.name) + 1);
  const std::size_t body = function.all.size() - function.body.size() - 2;
  return first < body ? wgsl::spelling(function.all.subspan(first, body - first)) : "";
}

// The entry point becomes a plain function, under a new one that adds `varying` to its outputs.
std::string merge_vertex(std::string_view source, const hal::Artifact& artifact,
                         const std::string& varying) {
  Rewriter code(source, artifact);
  const Declaration& entry = code.entry;
  const Declaration* outputs =
      code.shader.find(entry.all[entry.all.size() - entry.body.size() - 3].text);
  if (outputs == nullptr || source.find("instance_index") != std::string_view::npos) return {};
  std::string members, values;
  for (const Declaration& member : wgsl::parse_list(outputs->body)) {
    members += text("{}, ", wgsl::spelling(member.all));
    values += text("plait_outputs.{}, ", member.name);
  }
  const std::string plain = code.parameters(
      [](const Declaration& one) { return text("{}: {}", one.name, wgsl::spelling(one.type)); });
  code.edits.replace(wgsl::spelling(entry.all),
                     text(R"(fn plait_vertex({0}) -> {1} {{ {2} }}
struct PlaitOutputs {{ {3}{4} }}
@vertex fn {5}({6}@builtin(instance_index) plait_draw: u32) -> PlaitOutputs {{
  plait_first_row = plait_draw * {7};
  let plait_outputs = plait_vertex({8});
  return PlaitOutputs({9}{10});
}})",
                          plain, outputs->name, wgsl::spelling(entry.body), members, varying,
                          entry.name, code.parameters(), artifact.signature.block_bytes / 16,
                          code.parameters([](const Declaration& one) { return one.name; }), values,
                          varying.empty() ? "" : "plait_first_row"));
  return code.finish();
}

std::string merge_fragment(std::string_view source, const hal::Artifact& artifact,
                           const std::string& varying) {
  Rewriter code(source, artifact);
  const Declaration& entry = code.entry;
  const std::size_t name = wgsl::find(entry.all, entry.name);
  code.edits.replace(
      wgsl::spelling(entry.all.subspan(name)),
      text("{}({}{}) {} {{ plait_first_row = plait_row; {} }}", entry.name, code.parameters(),
           varying, result_of(entry), wgsl::spelling(entry.body)));
  return code.finish();
}

}  // namespace

std::string merge_dispatches(std::string_view source, const hal::Artifact& artifact) {
  Rewriter code(source, artifact);
  for (const Declaration& parameter : wgsl::parse_list(code.entry.parameters)) {
    if (!wgsl::matches(parameter.all, 0, "@ builtin ( workgroup_id")) continue;
    const std::string_view body = wgsl::spelling(code.entry.body);
    code.edits.replace(body, text("plait_first_row = {}.z * {}; {}", parameter.name,
                                  artifact.signature.block_bytes / 16, body));
  }
  return code.finish();
}

std::vector<std::string> merge_draws(std::span<const std::string> sources,
                                     const hal::RenderPipelineInfo& info, std::uint32_t varyings) {
  std::uint32_t location = 0;
  for (const hal::Varying& output : info.vertex->signature.outputs) {
    location = std::max(location, output.location + 1);
  }
  // System values take some of the room.
  constexpr std::uint32_t kReserved = 4;
  if (location + kReserved >= varyings ||
      std::ranges::any_of(info.vertex_buffers, [](const auto& one) { return one.per_instance; })) {
    return {};
  }
  const std::string varying =
      info.fragment ? text("@location({}) @interpolate(flat) plait_row: u32", location) : "";
  std::vector<std::string> merged = {merge_vertex(sources[0], *info.vertex, varying)};
  if (merged[0].empty()) return {};
  if (info.fragment) merged.push_back(merge_fragment(sources[1], *info.fragment, varying));
  return merged;
}

}  // namespace plait::webgpu

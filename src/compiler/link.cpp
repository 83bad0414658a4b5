#include "compiler/link.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/relocation.hpp"
#include "compiler/strings.hpp"
#include "shader/checked.hpp"
#include "shader/limits.hpp"

namespace plait::compiler {
namespace {

using Stages = std::span<const std::shared_ptr<const hal::Artifact>>;

std::string_view code_of(const hal::Artifact& artifact) {
  return {reinterpret_cast<const char*>(artifact.code.data()), artifact.code.size()};
}

std::string vector_name(DType dtype, std::size_t lanes) {
  return lanes == 1 ? std::string(to_string(dtype)) : text("{} x {}", lanes, to_string(dtype));
}

// Equal for two parameters that one argument can serve.
std::string declaration_of(const Parameter& parameter) {
  if (parameter.object == ObjectKind::structure) return "an acceleration structure";
  if (parameter.object == ObjectKind::sampler) {
    return parameter.depth ? "a comparison sampler" : "a sampler";
  }
  if (parameter.inputs != 0) {
    return text("a layer of {} from {} to {}", to_string(parameter.dtype), parameter.inputs,
                parameter.outputs);
  }
  const std::string type =
      parameter.dtype == DType::opaque
          ? text("{} bytes", parameter.size)
          : vector_name(parameter.dtype, parameter.size / size_of(parameter.dtype));
  if (parameter.object == ObjectKind::texture) {
    return text("a {}{}{}texture ({}) of {}", parameter.multisampled ? "multisampled " : "",
                parameter.depth ? "depth " : "", parameter.access == Access::read ? "" : "storage ",
                to_string(parameter.dimension), type);
  }
  if (!parameter.access) return text("a value of {}", type);
  return parameter.rank == 0 ? text("a buffer of {}", type)
                             : text("a tensor of {} with {} axes", type, parameter.rank);
}

std::size_t index_of(const hal::Signature& signature, const std::string& name) {
  const auto& all = signature.parameters;
  const auto named = [&](const Parameter& parameter) { return parameter.name == name; };
  return std::find_if(all.begin(), all.end(), named) - all.begin();
}

hal::Signature merge(Stages stages) {
  hal::Signature merged;
  std::vector<const hal::Artifact*> owners;
  for (const auto& stage : stages) {
    merged.features.bits |= stage->signature.features.bits;
    for (const Parameter& parameter : stage->signature.parameters) {
      const std::size_t index = index_of(merged, parameter.name);
      if (index == owners.size()) {
        merged.parameters.push_back(parameter);
        owners.push_back(stage.get());
        continue;
      }
      Parameter& first = merged.parameters[index];
      if (declaration_of(first) != declaration_of(parameter)) {
        fail(Errc::invalid_argument,
             "parameter '{}' is {} in '{}' but {} in '{}'; the stages of a pipeline share "
             "parameters by name, so declare them alike or rename one",
             first.name, declaration_of(first), owners[index]->name, declaration_of(parameter),
             stage->name);
      }
      if (const auto why = layout_difference(parameter.type, first.type); !why.empty()) {
        fail(Errc::invalid_argument,
             "parameter '{}' is {} in '{}', but in '{}' {}; the stages of a pipeline share "
             "parameters by name, so declare them alike or rename one",
             first.name, to_string(first.type), owners[index]->name, stage->name, why);
      }
      if (!first.type) first.type = parameter.type;
      if (parameter.access == Access::write) first.access = Access::write;
    }
  }
  shader::check_argument_limits(merged, "the pipeline");
  hal::lay_out(merged);
  for (const auto& stage : stages) {
    const hal::Signature& own = stage->signature;
    for (std::size_t i = 0; i < own.parameters.size(); ++i) {
      auto& alignment = merged.placements[index_of(merged, own.parameters[i].name)].alignment;
      alignment = std::max(alignment, own.placements[i].alignment);
    }
    merged.arrays.insert(merged.arrays.end(), own.arrays.begin(), own.arrays.end());
    if (own.report != 0 && merged.report == 0) shader::add_report(merged);
  }
  return merged;
}

std::string spell(const hal::Varying& varying) {
  return varying.semantic.empty() ? varying.name : text("{} : {}", varying.name, varying.semantic);
}

const hal::Varying& source_of(const hal::Varying& input, const hal::Artifact& vertex,
                              const hal::Artifact& fragment) {
  const hal::Varying* found = nullptr;
  std::vector<std::string> written;
  for (const hal::Varying& output : vertex.signature.outputs) {
    written.push_back(spell(output));
    const bool by_semantic = !input.semantic.empty() && !output.semantic.empty();
    if (by_semantic ? input.semantic != output.semantic : input.name != output.name) continue;
    if (found == nullptr || by_semantic) found = &output;
  }
  if (found == nullptr) {
    fail(Errc::invalid_argument,
         "fragment shader '{}' has the input '{}', which vertex shader '{}' does not write; its "
         "outputs are: {}. If it is an argument, declare it `uniform`",
         fragment.name, spell(input), vertex.name, quoted_list(written));
  }
  if (found->dtype != input.dtype || found->lanes != input.lanes) {
    fail(Errc::invalid_argument,
         "fragment shader '{}' reads '{}' as {}, but vertex shader '{}' writes it as {}",
         fragment.name, spell(input), vector_name(input.dtype, input.lanes), vertex.name,
         vector_name(found->dtype, found->lanes));
  }
  return *found;
}

// Outputs that nothing reads go behind those that the fragment stage does.
std::map<std::uint32_t, std::uint32_t> match(const hal::Artifact& vertex,
                                             const hal::Artifact& fragment) {
  std::map<std::uint32_t, std::uint32_t> locations;
  std::uint32_t next = 0;
  for (const hal::Varying& input : fragment.signature.inputs) {
    const hal::Varying& output = source_of(input, vertex, fragment);
    if (!locations.emplace(output.location, input.location).second) {
      fail(Errc::invalid_argument, "fragment shader '{}' reads the output '{}' of '{}' twice",
           fragment.name, spell(output), vertex.name);
    }
    next = std::max(next, input.location + 1);
  }
  for (const hal::Varying& output : vertex.signature.outputs) {
    if (locations.emplace(output.location, next).second) ++next;
  }
  return locations;
}

}  // namespace

std::vector<std::shared_ptr<const hal::Artifact>> link(Stages stages) {
  const hal::Signature merged = merge(stages);
  const hal::Signature to = shader::with_report_shown(merged);
  const auto fragment = std::find_if(stages.begin(), stages.end(), [](const auto& stage) {
    return stage->signature.stage == Stage::fragment;
  });
  std::vector<std::shared_ptr<const hal::Artifact>> linked;
  for (const auto& stage : stages) {
    auto artifact = std::make_shared<hal::Artifact>(*stage);
    hal::Signature& signature = artifact->signature;
    const hal::Signature from = shader::with_report_shown(stage->signature);
    Relocation relocation = {from, to, {}};
    for (const Parameter& parameter : from.parameters) {
      relocation.parameters.push_back(index_of(to, parameter.name));
    }
    if (signature.stage == Stage::vertex && fragment != stages.end()) {
      relocation.locations = match(*stage, **fragment);
      relocation.fragment = code_of(**fragment);
      for (hal::Varying& output : signature.outputs) {
        output.location = relocation.locations.at(output.location);
      }
    }
    const hal::Format format = stage->target.format;
    const auto relocate = format == hal::Format::wgsl       ? relocate_wgsl
                          : format == hal::Format::direct3d ? relocate_direct3d
                                                            : relocate_spirv;
    artifact->code = relocate(code_of(*stage), relocation);
    signature.parameters = merged.parameters;
    signature.placements = merged.placements;
    signature.block_bytes = merged.block_bytes;
    signature.report = merged.report;
    signature.arrays = merged.arrays;
    signature.features = merged.features;
    linked.push_back(std::move(artifact));
  }
  return linked;
}

}  // namespace plait::compiler

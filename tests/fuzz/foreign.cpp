// The readers of foreign kernels, each against the signature of a saxpy.
#include "backends/webgpu/kernels/foreign.hpp"

#include <cstring>

#include <plait/error.hpp>

#include "backends/vulkan/spirv/lower.hpp"
#include "fuzz.hpp"
#include "shader/spirv/tools.hpp"

namespace fuzz {
namespace {

using namespace plait;

hal::Artifact saxpy() {
  hal::Artifact artifact = {.name = "saxpy", .entry = "main", .generated = false};
  artifact.signature.parameters = {reads<float>("x"), writes<float>("y"), value<float>("a")};
  artifact.signature.group_size = {64, 1, 1};
  artifact.signature.whole_groups = true;
  hal::lay_out(artifact.signature);
  return artifact;
}

// As in the back end, only what SPIRV-Tools finds valid is lowered.
void spirv(std::string_view input) {
  using namespace vulkan::spirv;
  Words code(input.size() / sizeof(Word));
  if (code.empty()) return;
  std::memcpy(code.data(), input.data(), code.size() * sizeof(Word));
  const hal::Artifact artifact = saxpy();
  accepts<std::out_of_range>([&] {
    Module module(code);
    module.assemble();
    if (!find_fault(code).empty()) return;
    accepts<Error>([&] {
      const Interface interface = match_interface(module, artifact);
      const Alignments alignments = find_alignments(module, interface, artifact.signature);
      lower(module, interface, artifact, {alignments.preferred, {}, true}).assemble();
    });
  });
}

void wgsl(std::string_view input) {
  accepts<Error>([&] {
    wgsl::Shader shader(input);
    for (const wgsl::Declaration& declaration : shader.declarations()) {
      if (declaration.keyword == "var") accepts<Error>([&] { shader.type(declaration.type); });
      if (declaration.keyword == "const") {
        accepts<Error>([&] { shader.evaluate(declaration.value); });
      }
    }
    if (const auto* entry = shader.find("main")) webgpu::match_signature(shader, *entry, saxpy());
  });
}

}  // namespace

Targets targets() { return {{"spirv", spirv}, {"wgsl", wgsl}}; }

}  // namespace fuzz

// The readers of foreign kernels, each against the signature of a saxpy.
#include "backends/webgpu/kernels/foreign.hpp"

#include <cstring>

#include <plait/error.hpp>

#include "backends/vulkan/spirv/lower.hpp"
#include "base/wgsl/resources.hpp"
#include "compiler/foreign.hpp"
#include "fuzz.hpp"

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

void spirv(std::string_view input) {
  using namespace vulkan::spirv;
  Words code(input.size() / sizeof(Word));
  if (code.empty()) return;
  std::memcpy(code.data(), input.data(), code.size() * sizeof(Word));
  accepts<std::out_of_range>([&] { Module(code).assemble(); });
  for (const hal::Signature& declared : {saxpy().signature, hal::Signature()}) {
    accepts<Error>([&] {
      const hal::Artifact artifact =
          compiler::compile_spirv(code, "main", declared, {hal::Format::spirv}, Bounds::report);
      const Module module(shader::spirv::to_words(artifact.code));
      const Interface interface = find_interface(module, artifact.signature);
      const Alignments alignments = find_alignments(module, interface, artifact.signature);
      lower(module, interface, artifact, {alignments.preferred, {}, true}).assemble();
    });
  }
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
    accepts<Error>([&] { parameters_of(shader, find_entry(shader, "main"), false); });
    webgpu::Convention convention;
    webgpu::adapt_foreign(input, saxpy(), convention);
  });
}

}  // namespace

Targets targets() { return {{"spirv", spirv}, {"wgsl", wgsl}}; }

}  // namespace fuzz

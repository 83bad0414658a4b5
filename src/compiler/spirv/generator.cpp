// The SPIR-V is a plain compute shader whose push constants are the argument block, and whose
// buffers are device addresses. It knows nothing of the grid's header: the Vulkan back end puts an
// entry point in front that heeds it, and redirects the push constants to wherever the block is.
// So bundles do not depend on how the back end launches. The other stages are made alike.
//
// A texture or a sampler is an index into the heap (heap.slang), and an acceleration structure is
// its address.
#include "compiler/spirv/generator.hpp"

#include <cstddef>

#include "base/error.hpp"
#include "compiler/layers.hpp"
#include "compiler/spirv/mend.hpp"
#include "embedded/spirv_heap.hpp"

namespace plait::compiler {
namespace {

// SPIR-V takes every index as signed, so an unsigned one past 2^31 has to be widened first.
constexpr const char* kIndexing = R"slang(
#define PLAIT_INPUT(data, index) ((data) + __intCast<int64_t>(index))
#define PLAIT_ELEMENT PLAIT_INPUT
)slang";

std::string block_source(const KernelInfo& kernel) {
  std::string fields = "uint header;\n";
  auto add = [&](const std::string& type, std::size_t offset) {
    fields += text("[[vk::offset({1})]] {0} at{1}u;\n", type, offset);
  };
  for (const Argument& argument : kernel.arguments) {
    if (argument.kind == Argument::Kind::value) add(argument.type.name, argument.offset);
    if (argument.kind == Argument::Kind::object) {
      add(argument.object.kind == ObjectKind::structure ? "uint64_t" : "uint", argument.offset);
    }
    if (!argument.is_buffer()) continue;
    for (std::size_t word = 0; word < 2 + 2 * argument.rank; ++word) {
      add(word < 2 ? "uint64_t" : "int64_t", argument.offset + word * sizeof(std::uint64_t));
    }
  }
  return text(
      "struct PlaitBlock {{\n{}}}\n"
      "[[vk::push_constant]] ConstantBuffer<PlaitBlock, CDataLayout> plait_block;\n",
      fields);
}

std::string object_source(const Argument& argument) {
  return argument.object.kind == ObjectKind::structure
             ? text("RaytracingAccelerationStructure(plait_block.at{}u)", argument.offset)
             : text("plait_from_heap<{} >(plait_block.at{}u)", argument.buffer_type,
                    argument.offset);
}

std::string wrapper_source(const KernelInfo& kernel) {
  const BlockReader reader = {
      .scalar = [](DType, const std::string& offset) { return "plait_block.at" + offset; },
      .value = [](const Argument& argument) { return text("plait_block.at{}u", argument.offset); },
      .object = object_source,
  };
  if (kernel.signature.stage != Stage::compute) return stage_source(kernel, reader, true);
  return entry_source(kernel,
                      "uint3 plait_group = plait_launched;\n" + call_source(kernel, reader));
}

void generate(const Job& job, hal::Artifact& artifact) {
  hal::Signature& signature = artifact.signature;
  std::string module = kIndexing + pointer_buffers();
  if (signature.features.has(Feature::raster) || signature.features.has(Feature::bindless)) {
    module += embedded::spirv_heap();
  }
  std::vector<std::string> options = {"-target", "spirv", "-fvk-use-entrypoint-name"};
  if (job.target.arch == hal::kCooperativeVectors && has_half_layer(signature)) {
    options.emplace_back("-DPLAIT_COOPERATIVE_VECTORS");
    signature.features.add(Feature::cooperative_vectors);
  }
  const Emitted emitted =
      job.emit({.options = options,
                .target_module = module,
                .wrapper = block_source(job.kernel) + wrapper_source(job.kernel)});
  SpirvCode code(emitted.code);
  mend_spirv(code, traces(signature.stage));
  const std::set<std::uint32_t> compared = compared_textures(code);
  for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
    Parameter& parameter = signature.parameters[i];
    if (parameter.object != ObjectKind::texture) continue;
    parameter.depth = parameter.depth || compared.contains(signature.placements[i].offset);
  }
  artifact.code = code.assemble();
  artifact.entry = kWrapperName;
}

}  // namespace

// No pointer is restricted or read-only, so buffers may always overlap.
Generator spirv_generator() { return {.generate = generate}; }

}  // namespace plait::compiler

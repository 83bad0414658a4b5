// The SPIR-V is a plain compute shader whose push constants are the argument block, and whose
// buffers are device addresses. It knows nothing of the grid's header: the Vulkan back end puts an
// entry point in front that heeds it, and redirects the push constants to wherever the block is.
// So bundles do not depend on how the back end launches.
#include "compiler/spirv/generator.hpp"

#include <spirv/unified1/GLSL.std.450.h>
#include <spirv/unified1/spirv.h>

#include <cstddef>
#include <cstring>
#include <set>

#include "base/error.hpp"
#include "compiler/layers.hpp"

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

// Slang 2026.12 writes mad of integers as Fma, which takes only floats.
std::vector<std::uint32_t> without_integer_fma(const std::string& code) {
  constexpr std::size_t kHeader = 5;
  constexpr std::size_t kBound = 3;
  std::vector<std::uint32_t> words(code.size() / sizeof(std::uint32_t));
  std::memcpy(words.data(), code.data(), words.size() * sizeof(std::uint32_t));
  std::vector<std::uint32_t> result(words.begin(), words.begin() + kHeader);
  std::set<std::uint32_t> integers;
  for (auto rest = std::span(words).subspan(kHeader); !rest.empty();) {
    const auto one = rest.first(rest[0] >> SpvWordCountShift);
    rest = rest.subspan(one.size());
    const std::uint32_t op = one[0] & SpvOpCodeMask;
    if (op == SpvOpTypeInt || (op == SpvOpTypeVector && integers.contains(one[2]))) {
      integers.insert(one[1]);
    }
    if (op != SpvOpExtInst || one[4] != GLSLstd450Fma || !integers.contains(one[1])) {
      result.insert(result.end(), one.begin(), one.end());
      continue;
    }
    constexpr std::uint32_t kBinary = 5U << SpvWordCountShift;
    const std::uint32_t product = result[kBound]++;
    result.insert(result.end(), {kBinary | SpvOpIMul, one[1], product, one[5], one[6]});
    result.insert(result.end(), {kBinary | SpvOpIAdd, one[1], one[2], product, one[7]});
  }
  return result;
}

void generate(const Job& job, hal::Artifact& artifact) {
  const BlockReader reader = {
      .scalar = [](DType, const std::string& offset) { return "plait_block.at" + offset; },
      .value = [](const Argument& argument) { return text("plait_block.at{}u", argument.offset); },
  };
  const std::string body =
      "uint3 plait_group = plait_launched;\n" + call_source(job.kernel, reader);
  std::vector<std::string> options = {"-target", "spirv", "-fvk-use-entrypoint-name"};
  if (job.target.arch == hal::kCooperativeVectors && has_half_layer(job.kernel.signature)) {
    options.emplace_back("-DPLAIT_COOPERATIVE_VECTORS");
    artifact.signature.features.add(Feature::cooperative_vectors);
  }
  const Emitted emitted =
      job.emit({.options = options,
                .target_module = kIndexing + pointer_buffers(),
                .wrapper = block_source(job.kernel) + entry_source(job.kernel, body)});
  const std::vector<std::uint32_t> words = without_integer_fma(emitted.code);
  const auto code = std::as_bytes(std::span(words));
  artifact.code.assign(code.begin(), code.end());
  artifact.entry = kWrapperName;
}

}  // namespace

// No pointer is restricted or read-only, so buffers may always overlap.
Generator spirv_generator() { return {.generate = generate}; }

}  // namespace plait::compiler

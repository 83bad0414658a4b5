#include "compiler/describe.hpp"

#include <algorithm>
#include <cstring>
#include <spirv/unified1/spirv.hpp11>

#include "base/error.hpp"
#include "base/math.hpp"
#include "compiler/workers.hpp"
#include "embedded/plait_slang.hpp"

namespace plait::compiler {
namespace {

constexpr std::uint64_t kLargestGroup = 1024;

void need(DType dtype, hal::Features& features) {
  if (dtype == DType::i8 || dtype == DType::u8) features.add(Feature::int8);
  if (dtype == DType::i16 || dtype == DType::u16) features.add(Feature::int16);
  if (dtype == DType::i64 || dtype == DType::u64) features.add(Feature::int64);
  if (dtype == DType::f16) features.add(Feature::float16);
  if (dtype == DType::bf16) features.add(Feature::bfloat16);
  if (dtype == DType::f64) features.add(Feature::float64);
}

void need(const Type& type, hal::Features& features) {
  need(type.dtype, features);
  for (const Type& member : type.members) need(member, features);
}

void need(spv::Capability capability, hal::Features& features) {
  using enum spv::Capability;
  if ((capability >= GroupNonUniform && capability <= GroupNonUniformQuad) ||
      capability == GroupNonUniformRotateKHR || capability == GroupNonUniformPartitionedNV) {
    features.add(Feature::subgroups);
  }
  if (capability == CooperativeMatrixKHR) features.add(Feature::cooperative_matrices);
  if (capability == CooperativeVectorNV) features.add(Feature::cooperative_vectors);
  if (capability == RayQueryKHR) features.add(Feature::ray_query);
}

// Operands past an instruction's end read as all ones.
void note(spv::Op op, const std::array<std::uint32_t, 3>& operands, KernelInfo& kernel) {
  using enum spv::Op;
  hal::Features& features = kernel.signature.features;
  const std::uint32_t width = operands[1];
  if (op == OpCapability) need(static_cast<spv::Capability>(operands[0]), features);
  if (op == OpTypeInt && width != 32) {
    need(width == 8 ? DType::u8 : width == 16 ? DType::u16 : DType::u64, features);
  }
  if (op == OpTypeFloat && width == 64) features.add(Feature::float64);
  if (op == OpTypeFloat && width == 16) {
    const bool brain = static_cast<spv::FPEncoding>(operands[2]) == spv::FPEncoding::BFloat16KHR;
    features.add(brain ? Feature::bfloat16 : Feature::float16);
  }
  if (op == OpControlBarrier) kernel.barriers = true;
  if (op == OpVariable && operands[2] == static_cast<unsigned>(spv::StorageClass::Workgroup)) {
    kernel.group_shared = true;
  }
  if ((op >= OpAtomicLoad && op <= OpAtomicXor) || op == OpAtomicFAddEXT || op == OpAtomicFMinEXT ||
      op == OpAtomicFMaxEXT) {
    kernel.atomics = true;
  }
}

void scan_spirv(std::string_view code, KernelInfo& kernel) {
  constexpr std::size_t kHeaderWords = 5;
  Reader reader(code);
  reader.take(kHeaderWords * sizeof(std::uint32_t));
  while (!reader.rest().empty()) {
    std::uint16_t op = 0;
    std::uint16_t words = 0;
    reader(op, words);
    const std::string_view rest = reader.take((words - 1U) * sizeof(std::uint32_t));
    std::array<std::uint32_t, 3> operands = {~0U, ~0U, ~0U};
    std::memcpy(operands.data(), rest.data(), std::min(rest.size(), sizeof operands));
    note(static_cast<spv::Op>(op), operands, kernel);
  }
}

// A CUDA device has every scalar type, so those need not be looked for.
void scan_cuda(std::string_view code, KernelInfo& kernel) {
  const auto has = [&](std::string_view part) { return code.find(part) != std::string_view::npos; };
  kernel.barriers = kernel.barriers || has("__syncthreads") || has("bar.sync") || has("barrier.");
  kernel.group_shared = kernel.group_shared || has("__shared__");
  kernel.atomics = kernel.atomics || has("atomic");
  if (has("_wave") || has("_sync(") || has(".sync") || has("_getLaneId") || has("__syncwarp")) {
    kernel.signature.features.add(Feature::subgroups);
  }
}

void check_limits(const hal::Signature& signature) {
  const auto [x, y, z] = signature.group_size;
  const std::uint64_t threads = saturating_multiply(std::uint64_t{x} * y, z);
  if (threads == 0) {
    fail(Errc::invalid_argument, "every extent of [numthreads] must be a constant above zero");
  }
  if (threads > kLargestGroup) {
    fail(Errc::unsupported, "its group of {} x {} x {} has more than {} threads", x, y, z,
         kLargestGroup);
  }
  if (signature.parameters.size() > kMaxArguments) {
    fail(Errc::unsupported, "it has {} parameters, and a dispatch takes {}; put values in a struct",
         signature.parameters.size(), kMaxArguments);
  }
  std::size_t bytes = 0;
  for (const Parameter& parameter : signature.parameters) {
    if (!parameter.access) bytes += parameter.size;
  }
  if (bytes > kMaxValueBytes) {
    fail(Errc::unsupported, "its values take {} bytes, and a dispatch holds {}; use a buffer",
         bytes, kMaxValueBytes);
  }
}

void make_signature(KernelInfo& kernel) {
  hal::Signature& signature = kernel.signature;
  for (Argument& argument : kernel.arguments) {
    if (!argument.in_block()) continue;
    argument.index = static_cast<std::uint32_t>(signature.parameters.size());
    Parameter parameter = {argument.name, std::nullopt, argument.type.dtype, argument.type.size,
                           argument.rank};
    if (argument.is_buffer()) parameter.access = argument.writable ? Access::write : Access::read;
    if (argument.raw) parameter = {argument.name, parameter.access};
    if (argument.layer.inputs != 0) {
      parameter.dtype = argument.layer.dtype;
      parameter.inputs = argument.layer.inputs;
      parameter.outputs = argument.layer.outputs;
      need(parameter.dtype, signature.features);
    }
    signature.parameters.push_back(std::move(parameter));
    need(argument.type, signature.features);
  }
  check_limits(signature);
  hal::lay_out(signature);
  for (Argument& argument : kernel.arguments) {
    if (!argument.in_block()) continue;
    hal::Placement& placement = signature.placements[argument.index];
    argument.offset = placement.offset;
    if (argument.is_buffer() && !argument.raw) placement.alignment = argument.type.alignment;
  }
}

}  // namespace

Emission reflecting_emission(hal::Format format) {
  // One entry point that only some targets can run must not spoil its file. Tensors and packed
  // halves work on every target, so stand-ins keep them from counting as wide or narrow types.
  return {.options = {"-target", format == hal::Format::spirv ? "spirv" : "cuda", "-O0",
                      "-ignore-capabilities", "-Df16tof32=asfloat", "-Df32tof16=asuint",
                      "-DPLAIT_REFLECTING"},
          .target_module = "public typealias PlaitIndex = int;",
          .plait_module = std::string(embedded::plait_slang())};
}

Reflection reflect(const std::vector<SourceFile>& files, const std::string& name,
                   const std::string& constants) {
  const auto through = [&](hal::Format format) {
    return decode<Reflection>(ask_worker({.task = Task::reflect,
                                          .files = files,
                                          .emission = reflecting_emission(format),
                                          .name = name,
                                          .constants = constants}));
  };
  // Slang cannot turn every kernel into SPIR-V, and leaves out code that is only for CUDA.
  Reflection reflection;
  try {
    reflection = through(hal::Format::spirv);
  } catch (const Error& error) {
    if (error.code() != Errc::compile_failed) throw;
    try {
      return through(hal::Format::cuda);
    } catch (const Error& second) {
      throw second.code() == Errc::compile_failed ? error : second;
    }
  }
  try {
    if (mentions(files, "cuda")) reflection.codes.push_back(through(hal::Format::cuda).codes.at(0));
  } catch (const Error&) {
    return reflection;  // This kernel is not the one for CUDA.
  }
  return reflection;
}

KernelInfo describe(Reflection reflection) {
  KernelInfo kernel = {.name = std::move(reflection.name),
                       .arguments = std::move(reflection.arguments)};
  kernel.signature.group_size = reflection.group_size;
  make_signature(kernel);
  for (const std::string& code : reflection.codes) {
    (code.starts_with(encode(spv::MagicNumber)) ? scan_spirv : scan_cuda)(code, kernel);
  }
  const hal::Features& features = kernel.signature.features;
  kernel.signature.whole_groups = kernel.barriers || features.has(Feature::subgroups) ||
                                  features.has(Feature::cooperative_matrices);
  return kernel;
}

}  // namespace plait::compiler

#include "compiler/describe.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/math.hpp"
#include "compiler/spirv/code.hpp"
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
  if (type.kind == Type::Kind::handle) features.add(Feature::bindless);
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
  if (capability == RuntimeDescriptorArray) features.add(Feature::bindless);
}

void note(const SpirvCode::Instruction& operands, KernelInfo& kernel) {
  using enum spv::Op;
  const spv::Op op = operands.op;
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
  if ((op == OpImageSampleImplicitLod || op == OpImageSampleDrefImplicitLod) &&
      kernel.signature.stage != Stage::fragment) {
    fail(Errc::unsupported,
         "only a fragment shader can let a sampler choose the mip level; use SampleLevel, "
         "SampleGrad or SampleCmpLevelZero");
  }
  if (op == OpTypeRayQueryKHR) features.add(Feature::ray_query);
  if (op == OpExecutionMode && operands.has(1, spv::ExecutionMode::EarlyFragmentTests)) {
    kernel.early_tests = true;
  }
  if (op == OpControlBarrier) kernel.barriers = true;
  if (op == OpVariable && operands[2] == static_cast<unsigned>(spv::StorageClass::Workgroup)) {
    kernel.group_shared = true;
  }
}

// Slang's reflection does not tell how an input is interpolated.
void find_interpolation(SpirvCode& code, std::vector<Port>& inputs) {
  using enum spv::Decoration;
  const std::map<spv::Decoration, const char*> kModifiers = {{Flat, "nointerpolation"},
                                                             {NoPerspective, "noperspective"},
                                                             {Centroid, "centroid"},
                                                             {Sample, "sample"}};
  const auto locations = code.locations(spv::StorageClass::Input);
  for (const SpirvCode::Instruction& note : code.instructions) {
    if (note.op != spv::Op::OpDecorate || !locations.contains(note[0])) continue;
    const auto modifier = kModifiers.find(static_cast<spv::Decoration>(note[1]));
    for (Port& port : inputs) {
      if (modifier != kModifiers.end() && port.varying.location == (*locations.at(note[0]))[2]) {
        port.interpolation = modifier->second;
      }
    }
  }
  for (Port& port : inputs) {
    if (port.varying.dtype != DType::f32) port.interpolation = "nointerpolation";
  }
}

void scan_spirv(std::string_view bytes, KernelInfo& kernel) {
  SpirvCode code(bytes);
  for (const SpirvCode::Instruction& instruction : code.instructions) note(instruction, kernel);
  if (kernel.signature.stage == Stage::fragment) find_interpolation(code, kernel.inputs);
}

// A CUDA device has every scalar type, so those need not be looked for.
void scan_cuda(std::string_view code, KernelInfo& kernel) {
  const auto has = [&](std::string_view part) { return code.find(part) != std::string_view::npos; };
  kernel.barriers = kernel.barriers || has("__syncthreads") || has("bar.sync") || has("barrier.");
  kernel.group_shared = kernel.group_shared || has("__shared__");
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
  check_argument_limits(signature, "it");
}

// Gives them locations in their order, except a fragment shader's outputs, which name their
// targets.
std::vector<hal::Varying> place(std::vector<Port>& ports, std::string_view what, bool targets) {
  std::vector<hal::Varying> varyings;
  for (Port& port : ports) {
    if (port.is_system()) continue;
    hal::Varying& one = port.varying;
    if (!targets) one.location = static_cast<std::uint32_t>(varyings.size());
    if (one.location >= kMaxVaryings) {
      fail(Errc::unsupported, "'{}' is past the {} {} of up to four lanes that a stage can have",
           one.name, kMaxVaryings, what);
    }
    for (const hal::Varying& other : varyings) {
      const bool semantics = !one.semantic.empty() && !other.semantic.empty();
      if (targets     ? one.location == other.location
          : semantics ? one.semantic == other.semantic
                      : one.name == other.name) {
        fail(Errc::compile_failed,
             "the {} '{}' and '{}' cannot be told apart; give each its own semantic", what,
             other.name, one.name);
      }
    }
    varyings.push_back(one);
  }
  return varyings;
}

void describe_stage(KernelInfo& kernel) {
  hal::Signature& signature = kernel.signature;
  signature.features.add(traces(signature.stage) ? Feature::ray_tracing : Feature::raster);
  signature.inputs = place(kernel.inputs, "inputs", false);
  signature.outputs = place(kernel.outputs, "outputs", signature.stage == Stage::fragment);
  const auto writes = [&](std::string_view semantic) {
    return std::any_of(kernel.outputs.begin(), kernel.outputs.end(),
                       [&](const Port& port) { return port.varying.semantic == semantic; });
  };
  signature.writes_depth = writes("SV_Depth");
  if (signature.stage == Stage::vertex && !writes("SV_Position")) {
    fail(Errc::compile_failed, "a vertex shader must have an output marked SV_Position");
  }
}

void describe_object(const Argument& argument, Parameter& parameter, hal::Signature& signature) {
  parameter.access = argument.writable ? Access::write : Access::read;
  parameter.object = argument.object.kind;
  parameter.dimension = argument.object.dimension;
  parameter.depth = argument.object.depth;
  parameter.multisampled = argument.object.multisampled;
  const Feature rays = traces(signature.stage) ? Feature::ray_tracing : Feature::ray_query;
  signature.features.add(parameter.object == ObjectKind::structure ? rays : Feature::raster);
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
    if (argument.kind == Argument::Kind::object) describe_object(argument, parameter, signature);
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
    if (error.code() != Errc::compile_failed || is_out_of_time(error)) throw;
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
                       .arguments = std::move(reflection.arguments),
                       .inputs = std::move(reflection.inputs),
                       .outputs = std::move(reflection.outputs)};
  kernel.signature.stage = reflection.stage;
  kernel.signature.group_size = reflection.group_size;
  make_signature(kernel);
  for (const std::string& code : reflection.codes) {
    (code.starts_with(encode(spv::MagicNumber)) ? scan_spirv : scan_cuda)(code, kernel);
  }
  if (reflection.stage != Stage::compute) {
    describe_stage(kernel);
    return kernel;
  }
  const hal::Features& features = kernel.signature.features;
  kernel.signature.whole_groups = kernel.barriers || features.has(Feature::subgroups) ||
                                  features.has(Feature::cooperative_matrices);
  return kernel;
}

void check_argument_limits(const hal::Signature& signature, std::string_view subject) {
  if (signature.parameters.size() > kMaxArguments) {
    fail(Errc::unsupported, "{} has {} parameters, and the limit is {}; put values in a struct",
         subject, signature.parameters.size(), kMaxArguments);
  }
  std::size_t bytes = 0;
  for (const Parameter& parameter : signature.parameters) {
    if (!parameter.access) bytes += parameter.size;
  }
  if (bytes > kMaxValueBytes) {
    fail(Errc::unsupported, "{} has {} bytes of values, and the limit is {}; use a buffer", subject,
         bytes, kMaxValueBytes);
  }
}

}  // namespace plait::compiler

#include "compiler/wgsl/generator.hpp"

#include "base/error.hpp"
#include "compiler/strings.hpp"
#include "compiler/wgsl/interface.hpp"
#include "compiler/wgsl/mend.hpp"
#include "compiler/wgsl/pointers.hpp"
#include "compiler/wgsl/rewrite.hpp"
#include "compiler/wgsl/textures.hpp"
#include "embedded/wgsl_target.hpp"

namespace plait::compiler {
namespace {

// Slang aborts on these, or emits a type that does not exist.
void refuse_missing_types(const hal::Artifact& artifact) {
  for (const Feature feature :
       {Feature::bfloat16, Feature::float64, Feature::int8, Feature::int16}) {
    if (!artifact.signature.features.has(feature)) continue;
    fail(Errc::unsupported, "it needs the feature {}, which WGSL lacks", to_string(feature));
  }
}

void refuse_missing_values(const KernelInfo& kernel) {
  if (kernel.early_tests) fail(Errc::unsupported, "WGSL has no [earlydepthstencil]");
  for (const std::vector<Port>* ports : {&kernel.inputs, &kernel.outputs}) {
    for (const Port& port : *ports) {
      const std::string& name = port.varying.semantic;
      if (name.starts_with("SV_Point") || name == "SV_PrimitiveID") {
        fail(Errc::unsupported, "'{}' is {}, which WGSL lacks", port.varying.name, name);
      }
    }
  }
}

std::vector<const Argument*> objects_of(const KernelInfo& kernel) {
  std::vector<const Argument*> objects;
  for (const Argument& argument : kernel.arguments) {
    if (argument.kind == Argument::Kind::object) objects.push_back(&argument);
  }
  return objects;
}

std::string read_scalar(DType dtype, const std::string& offset) {
  const std::string word = text("plait_block_word({})", offset);
  switch (dtype) {
    case DType::boolean:
      return text("((plait_block_bits({}) & 0xff) != 0)", offset);
    case DType::f16:
      return text("half(f16tof32(plait_block_bits({}) & 0xffff))", offset);
    case DType::f32:
      return text("asfloat({})", word);
    case DType::i64:
    case DType::u64:
      return text("{}(uint64_t(plait_block_word({} + 4)) << 32 | {})", slang_name(dtype), offset,
                  word);
    default:
      return text("{}({})", slang_name(dtype), word);
  }
}

std::string read_header(std::size_t offset) {
  return text("uint3(plait_block_word({}), plait_block_word({}), plait_block_word({}))", offset,
              offset + 4, offset + 8);
}

std::string wrapper_source(const Job& job, const std::vector<const Argument*>& buffers) {
  const auto wrapped = [&](const Argument& buffer) {
    return job.variant.in_place && !buffer.writable && buffer.kind != Argument::Kind::byte_buffer;
  };
  std::string source;
  for (std::size_t binding = 0; binding < buffers.size(); ++binding) {
    const Argument& buffer = *buffers[binding];
    source += text(
        "[[vk::binding({})]] {} plait_buffer{};\n", binding,
        wrapped(buffer) ? text("RWStructuredBuffer<{} >", buffer.type.name) : buffer.buffer_type,
        buffer.index);
  }
  std::size_t binding = 0;
  for (const Argument* object : objects_of(job.kernel)) {
    source += text("[[vk::binding({}, 1)]] {} plait_object{};\n", binding++, object->buffer_type,
                   object->index);
  }
  const hal::Signature& signature = job.kernel.signature;
  const bool computes = signature.stage == Stage::compute;
  const auto scalar = [&](DType dtype, const std::string& offset) {
    return read_scalar(dtype, computes ? offset : text("plait_linked({})", offset));
  };
  const BlockReader reader = {
      .scalar = scalar,
      .buffer =
          [&](const Argument& buffer) {
            return text("{}(plait_buffer{})", wrapped(buffer) ? buffer.buffer_type : "",
                        buffer.index);
          },
      // A binding has less than 2^31 bytes, so the low half says it all.
      .index = [&](const std::string& offset) { return scalar(DType::i32, offset); },
      .object = [](const Argument& object) { return text("plait_object{}", object.index); }};
  if (!computes) return source + stage_source(job.kernel, reader, false);

  std::string body = text("uint3 plait_group = plait_launched + {};\n",
                          read_header(offsetof(hal::GridHeader, first_group)));
  const auto [x, y, z] = signature.group_size;
  if (!signature.whole_groups) {
    body += text("if (any(plait_local >= {} - plait_group * uint3({}, {}, {}))) return;\n",
                 read_header(offsetof(hal::GridHeader, threads)), x, y, z);
  }
  body += call_source(job.kernel, reader);
  if (!signature.features.has(Feature::subgroups)) return source + entry_source(job.kernel, body);

  // wgpu tells a thread its lane only in a group of one dimension.
  KernelInfo flat = job.kernel;
  flat.signature.group_size = {x * y * z, 1, 1};
  const std::string unflatten = text(
      "plait_local = plait_local.x / uint3(1, {}, {}) % uint3({}, {}, {});\n", x, x * y, x, y, z);
  return source + entry_source(flat, unflatten + body);
}

std::string emit(const Job& job, const std::vector<const Argument*>& buffers) {
  std::string module = job.variant.in_place ? "#define PLAIT_IN_PLACE\n" : "";
  if (job.kernel.signature.stage == Stage::fragment) module += "#define PLAIT_FRAGMENT\n";
  module += embedded::wgsl_target();
  // Capabilities would forbid Interlocked* on plain elements, which the rewriting makes work.
  const Emission emission = {.options = {"-target", "wgsl", "-ignore-capabilities",
                                         "-line-directive-mode", "none", "-DPLAIT_WGSL"},
                             .target_module = module,
                             .wrapper = wrapper_source(job, buffers)};
  try {
    return job.emit(emission).code;
  } catch (const Error& error) {
    // Without capabilities, this is all that Slang says of a function that it has no WGSL for.
    if (!std::string_view(error.what()).starts_with("error[E41009]")) throw;
    fail(error.code(), "{}\nIt probably calls a built-in function that has no form in WGSL",
         error.what());
  }
}

void generate(const Job& job, hal::Artifact& artifact) {
  refuse_missing_types(artifact);
  refuse_missing_values(job.kernel);
  std::vector<const Argument*> buffers;
  for (const Argument& argument : job.kernel.arguments) {
    if (argument.is_buffer()) buffers.push_back(&argument);
  }
  std::string code = specialise_pointers(mend_wgsl(emit(job, buffers)), kWrapperName);
  if (const std::vector<const Argument*> objects = objects_of(job.kernel); !objects.empty()) {
    std::set<std::int64_t> compared;
    code = mend_textures(code, artifact.signature.stage == Stage::fragment, compared);
    for (const std::int64_t binding : compared) {
      artifact.signature.parameters[objects.at(binding)->index].depth = true;
    }
  }
  code = rewrite_for_words(code, job.kernel, buffers);
  if (artifact.signature.stage != Stage::compute) code = place_varyings(code, job.kernel);
  artifact.code = to_bytes(code);
  artifact.entry = kWrapperName;
  for (const Argument* buffer : buffers) {
    if (buffer->kind != Argument::Kind::byte_buffer) continue;
    artifact.signature.placements[buffer->index].alignment = 4;
  }
}

}  // namespace

Generator wgsl_generator() { return {.generate = generate, .heeds_in_place = true}; }

}  // namespace plait::compiler

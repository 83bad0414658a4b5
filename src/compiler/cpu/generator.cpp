// Slang is asked for its CUDA dialect of C++, which our own prelude then gives a meaning on the
// host. Its plain C++ target aborts on most atomics and on bfloat16, and silently drops barriers
// and subgroup operations.
#include "compiler/cpu/generator.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/cpu/toolchain.hpp"
#include "compiler/cpu/translate.hpp"

namespace plait::compiler {
namespace {

// Every access to a buffer is a call in the output, whose index can then be found.
constexpr const char* kBufferHooks = R"slang(
[__readNone] public PlaitPtr<T> plait_input<T, I>(PlaitPtr<T> data, I index) {
  __intrinsic_asm "plait_input($0, $1)";
}
[__readNone] public PlaitPtr<T> plait_element<T, I>(PlaitPtr<T> data, I index) {
  __intrinsic_asm "plait_element($0, $1)";
}
[__readNone] public int64_t plait_axis<I>(I index) { __intrinsic_asm "plait_axis($0)"; }
#define PLAIT_INPUT plait_input
#define PLAIT_ELEMENT plait_element
)slang";

// Slang drops the result of an intrinsic that returns an array, so an array is read in a box.
constexpr const char* kReadBlock = R"slang(
struct PlaitBox<T> { T value; }
T plait_read<T>(uint offset) { __intrinsic_asm "plait_load<$TR>(plait_block + $0)"; }
int64_t plait_stride(uint offset) { __intrinsic_asm "plait_stride<General>(plait_block + $0)"; }
)slang";

constexpr const char* kFusedEntry = R"slang([shader("compute")] [numthreads(1, 1, 1)]
void {}(uint3 plait_local : SV_GroupThreadID) {{
uint3 plait_group = uint3(0u);
{}}}
)slang";

bool tells_groups_apart(const Argument& argument) {
  return argument.kind == Argument::Kind::group_id ||
         argument.kind == Argument::Kind::group_thread_id ||
         argument.kind == Argument::Kind::group_index ||
         std::any_of(argument.fields.begin(), argument.fields.end(), tells_groups_apart);
}

host::KernelShape shape_of(const Job& job) {
  const KernelInfo& kernel = job.kernel;
  host::KernelShape shape = {.group_size = kernel.signature.group_size,
                             .whole_groups = kernel.signature.whole_groups,
                             .in_place = job.variant.in_place};
  shape.fused = !shape.whole_groups && !kernel.group_shared &&
                std::none_of(kernel.arguments.begin(), kernel.arguments.end(), tells_groups_apart);
  for (const Argument& argument : kernel.arguments) {
    if (!argument.is_buffer()) continue;
    shape.buffers.push_back({argument.offset, argument.writable, argument.rank});
  }
  return shape;
}

std::string wrapper_for(const KernelInfo& kernel, const host::KernelShape& shape) {
  std::string source = kReadBlock;
  for (const auto& buffer : shape.buffers) {
    source += text("PlaitPtr<T> plait_data{0}<T>() {{ __intrinsic_asm \"($TR)plait_data{0}\"; }}\n",
                   buffer.offset);
  }
  const auto read = [](const std::string& type, const auto& offset) {
    return text("plait_read<{} >({})", type, offset);
  };
  const BlockReader reader = {
      .scalar = [&](DType dtype, const std::string& at) { return read(slang_name(dtype), at); },
      .buffer =
          [&](const Argument& argument) {
            const bool raw = argument.kind == Argument::Kind::byte_buffer;
            return text("{}(plait_data{}<{} >(), {})", argument.buffer_type, argument.offset,
                        raw ? "uint" : argument.type.name,
                        read("uint64_t", argument.offset + offsetof(hal::BufferArgument, count)));
          },
      .value =
          [&](const Argument& argument) {
            const Type& type = argument.type;
            if (type.kind != Type::Kind::array) return read(type.name, argument.offset);
            return read(text("PlaitBox<{} >", type.name), argument.offset) + ".value";
          },
      .index =
          [&](const std::string& at) {
            const bool innermost =
                std::any_of(shape.buffers.begin(), shape.buffers.end(), [&](const auto& buffer) {
                  return buffer.rank != 0 && at == text("{}u", buffer.last_stride());
                });
            return innermost ? text("plait_stride({})", at) : read("int64_t", at);
          },
  };
  const std::string call = call_source(kernel, reader);
  return source + (shape.fused
                       ? text(kFusedEntry, kWrapperName, call)
                       : entry_source(kernel, "uint3 plait_group = plait_launched;\n" + call));
}

void generate(const Job& job, hal::Artifact& artifact) {
  const host::Toolchain toolchain(job.target.arch);
  const host::KernelShape shape = shape_of(job);
  const Emitted emitted = job.emit({.options = {"-target", "cuda", "-DPLAIT_AXIS=plait_axis",
                                                "-DPLAIT_WIDE_LAYERS", "-DPLAIT_HOST"},
                                    .target_module = kBufferHooks + pointer_buffers(),
                                    .wrapper = wrapper_for(job.kernel, shape)});
  const std::string source = host::translate(emitted.code, shape);
  job.dump("cpp", source);
  artifact.entry = hal::kCpuEntryName;
  // Raw accesses never vectorise, and trying takes most of the time.
  const bool raw = std::any_of(job.kernel.arguments.begin(), job.kernel.arguments.end(),
                               [](const Argument& argument) { return argument.raw; });
  auto [object, setback] = toolchain.build(source, !raw);
  if (!setback.empty()) job.dump("log", setback);
  artifact.code = std::move(object);
}

}  // namespace

Generator host_generator() {
  return {
      .identity = [](const hal::Target& target) { return host::Toolchain(target.arch).identity(); },
      .generate = generate,
      .heeds_in_place = true};
}

}  // namespace plait::compiler

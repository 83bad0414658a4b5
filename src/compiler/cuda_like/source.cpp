// The argument block is a __grid_constant__ parameter, so each read of it is a load from the
// parameter bank, as in a kernel written by hand. NVRTC sees for itself that an address from there
// is global, and with __cvta_global_to_generic version 13.0 can loop for ever.
#include "compiler/cuda_like/source.hpp"

#include <algorithm>

#include "base/cuda_target.hpp"
#include "base/error.hpp"
#include "compiler/c/printer.hpp"
#include "compiler/cuda_like/alignment.hpp"
#include "compiler/cuda_like/subgroups.hpp"
#include "embedded/cuda_atomics.hpp"
#include "embedded/cuda_kernel.hpp"
#include "embedded/cuda_subgroups.hpp"

namespace plait::compiler {
namespace {

using shader::Id;
using shader::Instruction;
using shader::Op;

std::uint64_t bytes_of(const shader::Type* type) {
  const bool array = type->kind == shader::Type::Kind::array;
  const std::uint64_t each = std::max((array ? type->element : type)->bytes(), 1U);
  return each * (array ? type->count : 1);
}

void check_local_arrays(const shader::Form& form, const Dialect& dialect) {
  std::uint64_t bytes = 0;
  for (const shader::Function& function : form.functions) {
    for (const Id variable : variables_in(form, function.body)) {
      const shader::Type* pointer = form.type_of(variable);
      if (pointer->storage == shader::StorageClass::Function &&
          pointer->element->kind == shader::Type::Kind::array) {
        bytes += bytes_of(pointer->element);
      }
    }
  }
  if (bytes <= dialect.most_local_bytes) return;
  fail(Errc::unsupported,
       "it has {} bytes of arrays for each thread, and {} allows {}; use a buffer", bytes,
       dialect.name, dialect.most_local_bytes);
}

class CudaPrinter final : public c::Printer {
 public:
  CudaPrinter(shader::Form& source, const Dialect& dialect)
      : Printer(source), edited_(source), dialect_(dialect) {}

  void print_kernel(const std::string& symbol, std::uint32_t layers) {
    const auto [x, y, z] = form.signature.group_size;
    const std::uint32_t bytes = form.signature.block_bytes;
    layered_ = layers > 1;
    open(
        text("extern \"C\" __global__ void __launch_bounds__({}) {}("
             "const __grid_constant__ plait_arguments<{}> block, u64* stamp, u32 settled)",
             x * y * z, symbol, layers * bytes));
    line(text("const address plait_block = plait_arguments_at(block){};",
              layered_ ? text(" + blockIdx.z * {}", bytes) : ""));
    if (layered_) {
      line(text("if (plait_is_past_layer(plait_block, {}, {})) return;", x, y));
      // These lie behind the table, and reading one more line of parameters delays every launch.
      line("stamp = nullptr, settled = 0;");
    }
    print_shared_variables();
    print_variables(form.entry().body);
    print_nodes(form.entry().body);
    close();
  }

  std::string expression(Id id) override {
    const Instruction& instruction = form[id];
    if (shader::is_subgroup_operation(instruction.op)) {
      return subgroup_expression(*this, edited_, id);
    }
    std::string code = own_expression(instruction);
    return code.empty() ? Printer::expression(id) : code;
  }

  void print_node(const shader::Node& node) override {
    if (node.unroll == shader::Node::Unroll::always) line("#pragma unroll");
    if (node.unroll == shader::Node::Unroll::never) line("#pragma unroll 1");
    Printer::print_node(node);
  }

 private:
  void print_shared_variables() {
    std::uint64_t bytes = 0;
    for (const Id variable : variables_in(form, form.entry().body)) {
      if (form.type_of(variable)->storage != shader::StorageClass::Workgroup) continue;
      const std::uint64_t size = bytes_of(form.type_of(variable)->element);
      // Neighbouring elements can then be moved together.
      line(text("__shared__ {}{};", size % 16 == 0 ? "__align__(16) " : "",
                declaration(variable, name(variable))));
      bytes += size;
    }
    if (bytes > dialect_.most_shared_bytes) {
      fail(Errc::unsupported, "it has {} bytes of groupshared memory, and {} allows {}", bytes,
           dialect_.name, dialect_.most_shared_bytes);
    }
  }

  std::string own_expression(const Instruction& instruction) {
    if (instruction.is(shader::Intrinsic::built_in)) return built_in(instruction);
    if (instruction.exact && form.fast_math) return uncontracted(instruction);
    switch (instruction.op) {
      case Op::OpLoad:
      case Op::OpStore:
        return access(instruction);
      // NVRTC would compute the dialect's & and | in integers.
      case Op::OpLogicalAnd:
        return text("{} && {}", name(instruction[0]), name(instruction[1]));
      case Op::OpLogicalOr:
        return text("{} || {}", name(instruction[0]), name(instruction[1]));
      case Op::OpControlBarrier:
        return barrier(instruction);
      case Op::OpMemoryBarrier:
        return spans_groups(instruction[0], instruction[1]) ? "__threadfence()"
                                                            : "__threadfence_block()";
      case Op::OpReadClockKHR:
        return text("plait_bits<{}>(clock64())", c::type_name(instruction.type));
      default:
        return dialect_.expression != nullptr ? dialect_.expression(*this, instruction) : "";
    }
  }

  std::string built_in(const Instruction& instruction) const {
    using enum spv::BuiltIn;
    const auto which = static_cast<spv::BuiltIn>(form.literal_at(instruction[0]));
    const shader::Word lane = form.literal_at(instruction[1]);
    const auto [x, y, z] = form.signature.group_size;
    const auto mask = [&](const char* lanes) {
      return lane > 1 ? "0u" : text("u32(u64({}) >> {})", lanes, 32 * lane);
    };
    switch (which) {
      case WorkgroupId:
        return layered_ && lane == 2 ? "0u" : text("blockIdx.{}", "xyz"[lane]);
      case LocalInvocationId:
        return text("threadIdx.{}", "xyz"[lane]);
      case SubgroupSize:
        return "PLAIT_WAVE";
      case SubgroupLocalInvocationId:
        return "plait_lane()";
      case NumSubgroups:
        return text("({}u - 1) / PLAIT_WAVE + 1", x * y * z);
      case SubgroupId:
        return text("(threadIdx.x + {}u * threadIdx.y + {}u * threadIdx.z) / PLAIT_WAVE",
                    y > 1 ? x : 0, z > 1 ? x * y : 0);
      case SubgroupEqMask:
        return mask("plait_lanes(1) << plait_lane()");
      case SubgroupGeMask:
        return mask("~plait_lanes(0) << plait_lane()");
      case SubgroupGtMask:
        return mask("~plait_lanes(1) << plait_lane()");
      case SubgroupLeMask:
        return mask("(plait_lanes(2) << plait_lane()) - 1");
      case SubgroupLtMask:
        return mask("(plait_lanes(1) << plait_lane()) - 1");
      default:
        fail(Errc::unsupported, "{} has no system value {}", dialect_.name,
             spv::BuiltInToString(which));
    }
  }

  // These functions are never fused, whatever the options say.
  std::string uncontracted(const Instruction& instruction) {
    const char* operation = instruction.op == Op::OpFAdd   ? "add"
                            : instruction.op == Op::OpFSub ? "sub"
                            : instruction.op == Op::OpFMul ? "mul"
                                                           : nullptr;
    if (operation == nullptr || instruction.type->bits == 16) return {};
    return text("__{}{}_rn({})", instruction.type->bits == 32 ? 'f' : 'd', operation,
                names(instruction.operands));
  }

  std::string access(const Instruction& instruction) {
    const bool loads = instruction.op == Op::OpLoad;
    const shader::Type* type = moved_type(form, instruction);
    if (type == nullptr) {
      if (!instruction.coherent) return {};
      const std::string where = text("address(&{})", place(instruction[0]));
      return loads ? text("plait_load_coherent<{}>({})", c::type_name(instruction.type), where)
                   : text("plait_store_coherent({}, {})", where, name(instruction[1]));
    }
    const shader::Word alignment = std::min(instruction.alignment, widest_access(type));
    if (instruction.coherent || alignment <= type->scalar()->bytes()) return {};
    const std::string wide = text("plait_wide<{}, {}>", c::type_name(type), alignment);
    return loads ? text("plait_load<{}>({}).value", wide, name(instruction[0]))
                 : text("plait_store({1}, {0}{{{2}}})", wide, name(instruction[0]),
                        name(instruction[1]));
  }

  // Whether a barrier orders accesses to device memory for other groups.
  bool spans_groups(Id scope, Id semantics) const {
    using enum spv::MemorySemanticsMask;
    const auto reach = static_cast<spv::Scope>(form[scope].bits);
    return reach != spv::Scope::Workgroup && reach != spv::Scope::Subgroup &&
           (form[semantics].bits & shader::word(UniformMemory | CrossWorkgroupMemory)) != 0;
  }

  std::string barrier(const Instruction& instruction) {
    const bool in_subgroup = form[instruction[0]].bits == shader::word(spv::Scope::Subgroup);
    return (spans_groups(instruction[1], instruction[2]) ? "__threadfence(), " : "") +
           (in_subgroup ? text("__syncwarp({})", name(instruction[3])) : "__syncthreads()");
  }

  shader::Form& edited_;
  const Dialect& dialect_;
  bool layered_ = false;
};

}  // namespace

std::string prelude_for(const shader::Form& form, const Dialect& dialect) {
  bool atomics = false;
  bool subgroups = false;
  for_each_instruction(form, [&](Id, const Instruction& instruction) {
    atomics |= shader::is_atomic(instruction.op);
    subgroups |= shader::is_subgroup_operation(instruction.op);
  });
  return text("{}#define PLAIT_FUNCTION __device__ __forceinline__\n{}{}{}{}{}{}", dialect.before,
              c::prelude(), dialect.after, embedded::cuda_kernel(),
              atomics ? embedded::cuda_atomics() : "", subgroups ? embedded::cuda_subgroups() : "",
              dialect.last);
}

std::string kernel_source(shader::Form& form, const Dialect& dialect, const std::string& symbol,
                          std::uint32_t layers) {
  check_local_arrays(form, dialect);
  CudaPrinter printer(form, dialect);
  printer.print_tables_and_functions("static const __device__", "static __device__");
  printer.print_kernel(symbol, 1);
  if (layers > 1) printer.print_kernel(symbol + kCudaLayersSuffix, layers);
  return std::move(printer.out);
}

}  // namespace plait::compiler

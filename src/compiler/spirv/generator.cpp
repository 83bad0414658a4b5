// The artifact is what shader/spirv/write.hpp describes. It knows nothing of how the back end
// launches, so bundles do not depend on that.
#include "compiler/spirv/generator.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "shader/builder.hpp"
#include "shader/passes/lane_exchanges.hpp"
#include "shader/passes/passes.hpp"
#include "shader/printing.hpp"
#include "shader/spirv/module.hpp"
#include "shader/spirv/tools.hpp"
#include "shader/spirv/write.hpp"

namespace plait::compiler {
namespace {

// Lavapipe takes 0 / x for 0 and x / 0 for anything, but has no such shortcut for -0.
void negate_quotients_with_zero(shader::Form& form) {
  rewrite(form, [&](shader::Builder& builder, shader::Id id, shader::Instruction& one) {
    if (one.op != shader::Op::OpFDiv) return id;
    if (form.constant_at(one[0]) != 0 && form.constant_at(one[1]) != 0) return id;
    for (shader::Id& operand : one.operands) {
      operand = builder.op(shader::Op::OpFNegate, one.type, {operand});
    }
    return id;
  });
}

// NVIDIA's driver 580 widens an integer of 8 bits before it negates it, so -(-128) becomes 128.
// Narrow integers are therefore subtracted from a zero that no driver knows.
void subtract_for_narrow_negations(shader::Form& form) {
  using enum shader::Op;
  const auto negates = [&](const shader::Instruction& one) {
    const bool from_zero = one.op == OpISub && form.constant_at(one[0]) == 0;
    return (one.op == OpSNegate || one.is(GLSLstd450SAbs) || from_zero) && one.type->is_integer() &&
           one.type->bits < 32;
  };
  for (shader::Function& function : form.functions) {
    bool any = false;
    for_each_instruction(form, function.body,
                         [&](shader::Id, const shader::Instruction& one) { any |= negates(one); });
    if (!any) continue;
    const shader::Id zero = shader::add_unknown_zero(form, function);
    rewrite(form, function, [&](shader::Builder& b, shader::Id id, const shader::Instruction& one) {
      if (!negates(one)) return id;
      const shader::Id value = b.bitcast(one.operands.back(), one.type);
      const shader::Id negated = b.binary(OpISub, b.convert(zero, one.type), value);
      if (!one.is(GLSLstd450SAbs)) return negated;
      return b.select(b.compare(OpSLessThan, value, b.like(value, 0)), negated, value);
    });
  }
}

void generate_spirv(const Job& job, hal::Artifact& artifact) {
  shader::Form& form = job.form;
  const hal::Features& features = form.signature.features;
  shader::write_prints(form, job.variant.silent);
  artifact.signature = form.signature;
  shader::define_lane_exchanges(form);
  shader::define_functions(form);
  if (!form.fast_math) shader::keep_roundings(form, false);
  negate_quotients_with_zero(form);
  if (!features.has(Feature::int8) && !features.has(Feature::int16)) {
    shader::widen_narrow_integers(form);
  } else {
    subtract_for_narrow_negations(form);
  }
  shader::limit_exits_to_one_level(form);
  const shader::Words code = shader::write_spirv(form);
  artifact.code = shader::spirv::to_bytes(code);
  const auto asked = shader::spirv::Module(code).capabilities;
  if (std::count(asked.begin(), asked.end(), spv::Capability::CooperativeVectorNV) != 0) {
    form.signature.features.add(Feature::cooperative_vectors);
  }
  artifact.entry = shader::kSpirvEntryName;
  job.dump("spv", {reinterpret_cast<const char*>(code.data()), artifact.code.size()});
  if (const std::string fault = shader::find_fault(code); !fault.empty()) {
    fail(Errc::compile_failed, "kernel '{}' is not valid for Vulkan: {}", artifact.name, fault);
  }
}

}  // namespace

// No pointer is restricted or read-only, so buffers may always overlap.
Generator spirv_generator() { return {.generate = generate_spirv}; }

}  // namespace plait::compiler

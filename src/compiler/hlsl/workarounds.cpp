#include "compiler/hlsl/workarounds.hpp"

#include "shader/passes/passes.hpp"

namespace plait::compiler::hlsl {

using shader::Builder;
using shader::Form;
using shader::Id;
using shader::Instruction;
using shader::Op;

void hide_zeros_in_quotients(Form& form) {
  const auto has_zero = [&](const Instruction& one) {
    return one.op == Op::OpFDiv && (form.constant_at(one[0]) == 0 || form.constant_at(one[1]) == 0);
  };
  for (shader::Function& function : form.functions) {
    bool any = false;
    for_each_instruction(form, function.body,
                         [&](Id, const Instruction& one) { any |= has_zero(one); });
    if (!any) continue;
    const Id zero = add_unknown_zero(form, function);
    rewrite(form, function, [&](Builder& builder, Id id, Instruction& one) {
      if (!has_zero(one)) return id;
      for (Id& operand : one.operands) operand = hide_from_driver(builder, operand, zero);
      return id;
    });
  }
}

}  // namespace plait::compiler::hlsl

// Plait chooses which products are fused, and targets fuse no others. A result therefore does not
// depend on what code a compiler happens to see around it.
#include "shader/builder.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {

void contract(Form& form) {
  using enum spv::Op;
  const auto is_sum = [](const Instruction& one) {
    return (one.op == OpFAdd || one.op == OpFSub) && !one.exact && one.type->is_scalar();
  };
  // A product that is also used as it is would have two values, of which one is not rounded.
  std::vector<bool> rounded(form.id_bound());
  for (const Function& function : form.functions) rounded[function.result] = true;
  for_each_instruction(form, [&](Id, const Instruction& one) {
    const auto is_product = [&](Id id) { return form[id].op == OpFMul; };
    if (is_sum(one) && one[0] != one[1]) return;
    for (const Id operand : one.operands) rounded[operand] = is_product(operand);
  });
  rewrite(form, [&](Builder& builder, Id id, Instruction& one) {
    if (!is_sum(one)) return id;
    for (const std::size_t side : {1, 0}) {
      const Instruction& product = form[one[side]];
      if (product.op != OpFMul || product.exact || rounded[one[side]]) continue;
      Ids operands = {product[0], product[1], one[1 - side]};
      Id& negated = operands[side == 1 ? 0 : 2];
      if (one.op == OpFSub) negated = builder.op(OpFNegate, one.type, {negated});
      return builder.math(GLSLstd450Fma, std::move(operands));
    }
    return id;
  });
}

}  // namespace plait::shader

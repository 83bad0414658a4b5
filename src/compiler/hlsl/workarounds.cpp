#include "compiler/hlsl/workarounds.hpp"

#include <set>

#include "shader/passes/passes.hpp"

namespace plait::compiler::hlsl {
namespace {

using shader::Builder;
using shader::Form;
using shader::Id;
using shader::Instruction;
using shader::Node;
using shader::Op;

bool moves_between_variables(const Form& form, const Instruction& store) {
  const auto is_own = [&](Id pointer) {
    const Instruction& root = form[root_of(form, pointer)];
    return root.op == Op::OpVariable && root.type->storage == shader::StorageClass::Function;
  };
  if (store.op != Op::OpStore || !is_own(store[0])) return false;
  Id value = store[1];
  while (form[value].op == Op::OpBitcast) value = form[value][0];
  return form[value].op == Op::OpLoad && is_own(form[value][0]);
}

Id renewed(Builder& builder, Id value, Id zero) {
  Form& form = builder.form;
  const shader::Type* type = form.type_of(value);
  if (type == form.types.address) return builder.step(value, zero, 1);
  if (type == form.types.boolean) {
    return builder.binary(Op::OpLogicalOr, value,
                          builder.compare(Op::OpINotEqual, zero, form.u32(0)));
  }
  if (!type->is_scalar()) return value;
  const shader::Type* bits = form.types.integer(type->bits);
  return builder.bitcast(
      builder.binary(Op::OpBitwiseOr, builder.bitcast(value, bits), builder.convert(zero, bits)),
      type);
}

}  // namespace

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

void renew_copies_in_loops(Form& form) {
  for (shader::Function& function : form.functions) {
    std::set<Id> copies;
    for_each_node(function.body, [&](const Node& node) {
      if (node.kind != Node::Kind::loop) return;
      for_each_instruction(form, node.arms[0], [&](Id id, const Instruction& one) {
        if (moves_between_variables(form, one)) copies.insert(id);
      });
    });
    if (copies.empty()) continue;
    const Id zero = add_unknown_zero(form, function);
    rewrite(form, function, [&](Builder& builder, Id id, Instruction& one) {
      if (copies.contains(id)) one.operands[1] = renewed(builder, one[1], zero);
      return id;
    });
  }
}

}  // namespace plait::compiler::hlsl

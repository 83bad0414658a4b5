// NVIDIA's driver takes float(half(x)) for x, even with NoContraction, and through whatever it can
// see through. So a rounded value goes through an operation that it cannot see through, if it may
// be widened or compared later.
#include <cstddef>
#include <set>
#include <unordered_map>
#include <utility>

#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

// The width of the floats in a value, or in what a pointer reaches. Zero if it has none.
Word float_bits(const Type* type) {
  while (type != nullptr && !type->is_scalar()) type = type->element;
  return type != nullptr && type->is_floating() ? type->bits : 0;
}

bool rounds(const Form& form, const Instruction& one) {
  if (one.type == nullptr || !one.type->is_floating()) return false;
  if (one.op == OpConvertSToF || one.op == OpConvertUToF) return true;
  return one.op == OpFConvert && form.type_of(one[0])->bits > one.type->bits;
}

class ObservedValues {
 public:
  ObservedValues(const Form& form, bool stores_widen) : form_(form), observed_(form.id_bound()) {
    for_each_instruction(form, [&](Id, const Instruction& one) { note(one, stores_widen); });
    for (const Function& function : form.functions) pending_.push_back(function.result);
    while (!pending_.empty()) {
      const Id id = pending_.back();
      pending_.pop_back();
      if (observed_[id]) continue;
      observed_[id] = true;
      follow(id);
    }
  }

  bool contains(Id id) const { return observed_[id]; }

 private:
  // A variable, or zero for all of device memory, since buffers may overlap.
  Id memory_at(Id place) const {
    const Id root = root_of(form_, place);
    return form_[root].op == OpVariable ? root : 0;
  }

  void note(const Instruction& one, bool stores_widen) {
    if (one.op == OpStore) stored_[memory_at(one[0])].push_back(one[1]);
    for (const Id operand : one.operands) {
      const Word bits = float_bits(form_.type_of(operand));
      if (bits == 0 || !form_.type_of(operand)->scalar()->is_scalar()) continue;
      // Halves also go by way of floats into comparisons, and into WGSL's memory.
      const bool leaves =
          one.op == OpStore ? stores_widen && memory_at(one[0]) == 0 : float_bits(one.type) != bits;
      if (one.op == OpFunctionCall || (bits == 16 && leaves) ||
          (one.op == OpFConvert && float_bits(one.type) > bits)) {
        pending_.push_back(operand);
      }
    }
  }

  void follow(Id id) {
    const Instruction& one = form_[id];
    if (one.op == OpLoad) {
      for (const Id value : std::exchange(stored_[memory_at(one[0])], {}))
        pending_.push_back(value);
    } else if (one.op != OpCooperativeMatrixMulAddKHR && one.op != OpCooperativeVectorMatrixMulNV &&
               one.op != OpCooperativeVectorMatrixMulAddNV) {
      // Arithmetic may turn out to be a copy, as x * 1 is.
      for (const Id operand : one.operands) {
        const Word bits = float_bits(form_.type_of(operand));
        if (bits != 0 && bits == float_bits(one.type)) pending_.push_back(operand);
      }
    }
  }

  const Form& form_;
  std::vector<bool> observed_;
  std::unordered_map<Id, Ids> stored_;
  Ids pending_;
};

}  // namespace

Id add_unknown_zero(Form& form, Function& function) {
  Nodes start;
  Builder first(form, start);
  // The address of indirect counts is even.
  const Id address = first.argument(form.types.u32, kHeader, offsetof(hal::GridHeader, indirect));
  const Id zero = first.binary(OpBitwiseAnd, address, form.u32(1));
  function.body.insert(function.body.begin(), start.begin(), start.end());
  return zero;
}

Id hide_from_driver(Builder& builder, Id value, Id unknown_zero) {
  Form& form = builder.form;
  const Type* type = form.type_of(value);
  // WGSL cannot cast a half to its bits, so that is multiplied by an unknown one.
  if (type->bits == 16) {
    const bool constant = form.constant_at(value).has_value();
    const Id single = form.real(form.types.f32, constant ? form.real_at(value) : 1);
    const Id hidden = builder.convert(hide_from_driver(builder, single, unknown_zero), type);
    return constant ? hidden : builder.binary(OpFMul, value, hidden);
  }
  const Type* bits = form.types.integer(type->bits);
  const Id zero = builder.convert(unknown_zero, bits);
  return builder.bitcast(builder.binary(OpBitwiseXor, builder.bitcast(value, bits), zero), type);
}

void keep_roundings(Form& form, bool stores_widen) {
  const ObservedValues observed(form, stores_widen);
  bool has_doubles = false;
  for_each_instruction(
      form, [&](Id, const Instruction& one) { has_doubles |= float_bits(one.type) == 64; });
  for (Function& function : form.functions) {
    std::set<Id> kept;
    for_each_instruction(form, function.body, [&](Id id, const Instruction& one) {
      if (!rounds(form, one) || !observed.contains(id)) return;
      if (one.type->bits == 16 || (one.type->bits == 32 && has_doubles)) kept.insert(id);
    });
    if (kept.empty()) continue;
    const Id zero = add_unknown_zero(form, function);
    rewrite(form, function, [&](Builder& builder, Id id, Instruction& one) {
      return kept.contains(id) ? hide_from_driver(builder, builder.emit(one), zero) : id;
    });
  }
}

}  // namespace plait::shader

#include "shader/fuse/specialise.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>

#include "shader/fuse/body.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

constexpr Word kMostZeros = 8;  // No test of alignment looks at more bits.

Id hidden_zero(Builder& b, const Type* type) {
  return b.convert(b.argument(b.form.types.u32, kHiddenZero, 0), type);
}

// A driver divides by a constant otherwise than by a variable, so no float may become one.
Ids hide_new_floats(Form& form) {
  Ids veils;
  rewrite(form, form.entry(), [&](Builder& b, Id id, Instruction& one) {
    const bool converts = one.op == OpBitcast || one.op == OpConvertSToF || one.op == OpConvertUToF;
    if (!converts || !one.type->is_floating() || !form.type_of(one[0])->is_integer()) return id;
    one.operands[0] = b.binary(OpBitwiseXor, one[0], hidden_zero(b, form.type_of(one[0])));
    veils.push_back(one[0]);
    return id;
  });
  return veils;
}

void unveil_variables(Form& form, const Ids& veils) {
  std::set<Id> all(veils.begin(), veils.end());
  // A driver may find a constant where we find none.
  for_each_instruction(form, [&](Id, const Instruction& one) {
    if (one.op == OpFDiv && !form[one[1]].operands.empty()) all.erase(form[one[1]][0]);
  });
  rewrite(form, form.entry(), [&](Builder& b, Id id, Instruction& one) {
    const bool varies = all.contains(id) && !form.constant_at(one[0]) && !form.constant_at(one[1]);
    return varies ? b.bitcast(one[0], one.type) : id;
  });
}

Id known_argument(Builder& b, const Instruction& one, const KnownArguments& known) {
  Form& form = b.form;
  const auto value = known.values.find(form.literal_at(one[0]));
  const auto offset = form.constant_at(one[1]);
  if (value == known.values.end() || !offset ||
      *offset + one.type->bytes() > value->second.size()) {
    return 0;
  }
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value->second[*offset], one.type->bytes());
  if (one.type->is_integer()) return form.constant(one.type, bits);
  const Type* integer = form.types.integer(one.type->bits);
  return b.bitcast(b.binary(OpBitwiseXor, form.constant(integer, bits), hidden_zero(b, integer)),
                   one.type);
}

void put_in_arguments(Form& form, const KnownArguments& known) {
  rewrite(form, form.entry(), [&](Builder& b, Id id, Instruction& one) {
    if (one.op == OpConvertPtrToU && form[one[0]].is(Intrinsic::buffer)) {
      return form.constant(one.type, known.misalignments.at(form.literal_at(form[one[0]][0])));
    }
    const Id value = one.is(Intrinsic::argument) ? known_argument(b, one, known) : 0;
    return value != 0 ? value : id;
  });
}

// How many low bits of each integer are always zero.
class LowZeros {
 public:
  explicit LowZeros(const Form& form) : form_(form), zeros_(form.id_bound(), 0) {
    for (const Id variable : variables_in(form, form.entry().body)) {
      const bool is_local = form.type_of(variable)->storage == StorageClass::Function;
      if (is_local && form[variable].operands.empty()) zeros_[variable] = kMostZeros;
    }
    for (bool again = true; again;) {
      again = false;
      for_each_instruction(form, form.entry().body, [&](Id id, const Instruction& one) {
        zeros_[id] = std::min(count(one), kMostZeros);
        if (one.op != OpStore || form[one[0]].op != OpVariable || of(one[1]) >= of(one[0])) return;
        zeros_[one[0]] = of(one[1]);
        again = true;
      });
    }
  }

  Word of(Id id) const {
    const auto bits = form_.constant_at(id);
    if (bits) return std::min(word(std::countr_zero(*bits)), kMostZeros);
    return id < zeros_.size() ? zeros_[id] : 0;
  }

 private:
  Word count(const Instruction& one) const {
    if (one.type == nullptr || !one.type->is_integer()) return 0;
    if (one.op == OpExtInst && one.operands.size() == 2) return std::min(of(one[0]), of(one[1]));
    switch (one.op) {
        // clang-format off
      case OpIAdd: case OpISub: case OpBitwiseOr: case OpBitwiseXor: return std::min(of(one[0]), of(one[1]));
      case OpSelect: return std::min(of(one[1]), of(one[2]));
      case OpBitwiseAnd: return std::max(of(one[0]), of(one[1]));
      case OpIMul: return of(one[0]) + of(one[1]);
      case OpShiftLeftLogical: return of(one[0]) + word(form_.constant_at(one[1]).value_or(0) % one.type->bits);
      case OpSNegate: case OpUConvert: case OpSConvert: case OpBitcast: return of(one[0]);
      case OpLoad: return form_[one[0]].op == OpVariable ? of(one[0]) : 0;
      default: return 0;
        // clang-format on
    }
  }

  const Form& form_;
  Words zeros_;
};

bool drop_known_masks(Form& form) {
  const LowZeros zeros(form);
  bool found = false;
  rewrite(form, form.entry(), [&](Builder&, Id id, Instruction& one) {
    const auto mask = one.op == OpBitwiseAnd ? form.constant_at(one[1]) : std::nullopt;
    if (!mask || *mask >> zeros.of(one[0]) != 0) return id;
    found = true;
    return form.constant(one.type, 0);
  });
  return found;
}

}  // namespace

void specialise(Form& form, const KnownArguments& known) {
  const Ids veils = hide_new_floats(form);
  put_in_arguments(form, known);
  do {
    simplify(form);
  } while (drop_known_masks(form));
  unveil_variables(form, veils);
  simplify(form);
}

}  // namespace plait::shader

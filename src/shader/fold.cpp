// What is known of an instruction's result from its operands alone. Constants are computed by the
// rules of docs/arithmetic.md, so a result is the same whether it is folded or not.
#include <algorithm>
#include <bit>
#include <cmath>

#include "shader/builder.hpp"
#include "shader/integers.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;
using Bits = std::uint64_t;

class Folder {
 public:
  Folder(Builder& builder, Instruction& instruction)
      : b_(builder), form_(builder.form), it_(instruction), type_(instruction.type) {}

  Id run() {
    if (it_.op == OpCopyObject) return it_[0];
    if (it_.op == OpCompositeExtract) return extract();
    if (it_.op == OpSelect) return select();
    if (it_.is(Intrinsic::step)) return step();
    if (it_.is(Intrinsic::inside)) return inside();
    if (it_.is(Intrinsic::only_if)) return is(it_[1], 1) ? it_[0] : 0;
    if (it_.op == OpConvertUToPtr && type_ == form_.types.address) return address_in(it_[0]);
    if (!type_->is_scalar() || it_.operands.empty()) return 0;
    const Type* from = form_.type_of(it_[0]);
    if (from == nullptr || !from->is_scalar()) return 0;
    if (const Id known = of_constants(*from)) return known;
    if (it_.op == OpBitcast) return bitcast();
    if (it_.op == OpUConvert || it_.op == OpSConvert) return convert();
    if (it_.op == OpLogicalNot && form_[it_[0]].op == OpLogicalNot) return form_[it_[0]][0];
    return it_.operands.size() == 2 && !from->is_floating() ? identity() : 0;
  }

 private:
  bool is(Id id, Bits bits) const { return form_.constant_at(id) == bits; }

  Id of_constants(const Type& from) {
    const auto a = form_.constant_at(it_[0]), b = form_.constant_at(it_.operands.back());
    if (!a || !b || it_.operands.size() > 2) return 0;
    if (it_.op == OpBitcast) return form_.constant(type_, *a);
    if (from.is_floating()) {
      if (from.bits < 16) return 0;
      if (it_.op == OpFNegate) return form_.constant(type_, *a ^ Bits{1} << (from.bits - 1));
      const bool converts = it_.op == OpFConvert && type_->bits >= 16;
      return converts ? form_.real(type_, form_.real_at(it_[0])) : 0;
    }
    const Word width = std::max(from.bits, 2U);
    if (it_.op == OpConvertUToF || it_.op == OpConvertSToF) {
      // A double holds these exactly, so they are rounded once.
      if (width > 32 || type_->bits < 16) return 0;
      return form_.real(type_, it_.op == OpConvertUToF ? static_cast<double>(*a)
                                                       : double(sign_extended(*a, width)));
    }
    if (it_.op == OpExtInst) return extreme(*a, *b, width);
    const auto result = integer_result(it_.op, *a, *b, width);
    return result ? form_.constant(type_, *result) : 0;
  }

  Id extreme(Bits a, Bits b, Word width) {
    const bool is_signed = it_.is(GLSLstd450SMin) || it_.is(GLSLstd450SMax);
    const bool least = it_.is(GLSLstd450SMin) || it_.is(GLSLstd450UMin);
    if (!is_signed && !least && !it_.is(GLSLstd450UMax)) return 0;
    const bool less = is_signed ? sign_extended(a, width) < sign_extended(b, width) : a < b;
    return form_.constant(type_, less == least ? a : b);
  }

  Id identity() {
    const Op op = it_.op;
    const bool commutes = op == OpIAdd || op == OpIMul || op == OpBitwiseAnd || op == OpBitwiseOr ||
                          op == OpBitwiseXor || op == OpLogicalAnd || op == OpLogicalOr;
    if (commutes && form_.constant_at(it_[0])) std::swap(it_.operands[0], it_.operands[1]);
    if (op == OpIAdd) gather_constant_terms();
    const Id left = it_[0], right = it_[1];
    const Bits ones = type_->bits == 0 ? 1 : ~Bits{0} >> (64 - type_->bits);
    const bool conjunction = op == OpBitwiseAnd || op == OpLogicalAnd;
    const bool disjunction = op == OpBitwiseOr || op == OpLogicalOr;
    const bool adds = op == OpIAdd || op == OpISub || op == OpBitwiseXor || disjunction ||
                      (op >= OpShiftRightLogical && op <= OpShiftLeftLogical);
    const bool multiplies = op == OpIMul || op == OpUDiv || op == OpSDiv;
    if ((adds && is(right, 0)) || (multiplies && is(right, 1)) ||
        (conjunction && is(right, ones))) {
      return b_.bitcast(left, type_);
    }
    if ((op == OpIMul || conjunction) && is(right, 0)) return form_.constant(type_, 0);
    if (disjunction && is(right, ones)) return form_.constant(type_, ones);
    return 0;
  }

  void gather_constant_terms() {
    const Instruction& inner = form_[it_[0]];
    if (inner.op != OpIAdd) return;
    const auto first = form_.constant_at(inner[1]), second = form_.constant_at(it_[1]);
    if (first && second) it_.operands = {inner[0], form_.constant(type_, *first + *second)};
  }

  Id bitcast() {
    const Instruction& from = form_[it_[0]];
    if (from.type == type_) return it_[0];
    const bool again = from.op == OpBitcast && form_.type_of(from[0])->is_scalar();
    return again ? b_.bitcast(from[0], type_) : 0;
  }

  Id convert() {
    Id value = it_[0];
    while (form_[value].op == OpBitcast && form_.type_of(form_[value][0])->is_integer()) {
      value = form_[value][0];
    }
    const Instruction& from = form_[value];
    const bool converted = from.op == OpUConvert || from.op == OpSConvert;
    const Word original = converted ? form_.type_of(from[0])->bits : 0;
    if (type_->bits == from.type->bits) return b_.bitcast(value, type_);
    if (type_->bits > from.type->bits) {
      if (it_.op != OpUConvert || original != type_->bits) return 0;
      const Id mask = form_.constant(type_, ~Bits{0} >> (64 - from.type->bits));
      return b_.op(OpBitwiseAnd, type_, {from[0], mask});
    }
    // The low bits alone are wanted, which spares a target the wide type.
    if (original == type_->bits) return b_.bitcast(from[0], type_);
    if (type_->bits != 32) return 0;
    if (from.is(Intrinsic::argument)) return b_.intrinsic(from.intrinsic, type_, from.operands);
    if (from.op != OpConvertPtrToU) return 0;
    return b_.bitcast(b_.op(from.op, form_.types.u32, from.operands), type_);
  }

  // A check that fails is never folded, since it has yet to be reported.
  Id inside() {
    const auto index = form_.constant_at(it_[0]), limit = form_.constant_at(it_[1]);
    const bool holds = index && limit && *index < std::min<Bits>(*limit, INT32_MAX);
    return holds || is(it_[2], 0) ? form_.boolean(true) : 0;
  }

  Id select() {
    if (const auto condition = form_.constant_at(it_[0])) return it_[*condition != 0 ? 1 : 2];
    if (it_[1] == it_[2]) return it_[1];
    return type_ == form_.types.boolean && is(it_[1], 1) && is(it_[2], 0) ? it_[0] : 0;
  }

  Id extract() {
    const Instruction& whole = form_[it_[0]];
    const bool listed = whole.op == OpCompositeConstruct || whole.op == OpConstantComposite;
    if (!listed || !whole.type->is_composite() || whole.operands.size() != whole.type->parts()) {
      return 0;
    }
    const Id part = whole[form_.literal_at(it_[1])];
    if (it_.operands.size() == 2) return part;
    it_.operands.erase(it_.operands.begin());
    it_.operands[0] = part;
    return extract();
  }

  // The address that an integer was computed from by additions, as steps. Zero if there is none.
  Id address_in(Id integer) {
    const Instruction& made = form_[integer];
    if (made.op == OpConstant) return form_.constant(type_, made.bits);
    if (made.type->bits != 64) return 0;
    if (made.op == OpConvertPtrToU) return made[0];
    if (made.op == OpBitcast) return address_in(made[0]);
    for (std::size_t side = 0; made.op == OpIAdd && side < 2; ++side) {
      if (!is_from_address(made[side], 8)) continue;
      return b_.step(address_in(made[side]), made[1 - side], 1);
    }
    return 0;
  }

  bool is_from_address(Id integer, int depth) const {
    const Instruction& made = form_[integer];
    if (made.op == OpConvertPtrToU) return made.type->bits == 64;
    if (depth == 0 || (made.op != OpBitcast && made.op != OpIAdd)) return false;
    return std::any_of(made.operands.begin(), made.operands.end(),
                       [&](Id operand) { return is_from_address(operand, depth - 1); });
  }

  Id step() {
    // A step extends its index by itself.
    for (;;) {
      const Instruction& index = form_[it_[1]];
      const bool converted = index.op == OpSConvert || index.op == OpUConvert;
      if (index.type->bits != 64 || (!converted && index.op != OpBitcast)) break;
      const Type* from = form_.type_of(index[0]);
      if (!from->is_integer()) break;
      it_.operands[1] =
          index.op == OpBitcast
              ? index[0]
              : b_.bitcast(index[0], form_.types.integer(from->bits, index.op == OpSConvert));
    }
    const auto bytes = small_offset(it_);
    if (!bytes) return 0;
    if (*bytes == 0) return it_[0];
    const Instruction& base = form_[it_[0]];
    const auto before = base.is(Intrinsic::step) ? small_offset(base) : std::nullopt;
    return before ? b_.step(base[0], form_.u32(*before + *bytes), 1) : 0;
  }

  // The length of a constant step that needs no check.
  std::optional<Word> small_offset(const Instruction& step) const {
    const auto index = form_.constant_at(step[1]);
    const Word count = form_.literal_at(step[3]);
    const Type& type = *form_.type_of(step[1]);
    if (!index || *index > INT32_MAX || (type.is_signed && sign_extended(*index, type.bits) < 0) ||
        count == kElements || (count != 0 && *index >= count)) {
      return std::nullopt;
    }
    const Bits bytes = *index * form_.literal_at(step[2]);
    return bytes <= INT32_MAX ? std::optional(word(bytes)) : std::nullopt;
  }

  Builder& b_;
  Form& form_;
  Instruction& it_;
  const Type* type_;
};

}  // namespace

Id fold(Builder& builder, Instruction& instruction) {
  return instruction.type != nullptr ? Folder(builder, instruction).run() : 0;
}

}  // namespace plait::shader

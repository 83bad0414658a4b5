// The one arithmetic of docs/arithmetic.md. Each operation that SPIR-V, WGSL or C++ leaves
// undefined for some operands gets a guard, and each that some target lacks is written out.
#include <cmath>
#include <numbers>

#include "shader/builder.hpp"
#include "shader/passes/passes.hpp"
#include "shader/passes/small_floats.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

class Arithmetic {
 public:
  Arithmetic(Builder& builder, const Profile& profile, bool exact)
      : b_(builder), form_(builder.form), types_(form_.types), profile_(profile), exact_(exact) {}

  /// Returns what replaces the instruction, or zero if it stays. It may edit it.
  Id reduce(Instruction& one) {
    if (one.op == OpIntrinsic || one.type == nullptr || !one.type->is_scalar() ||
        one.operands.empty()) {
      return 0;
    }
    if (one.op == OpSelect) return narrow_select(one);
    if (one.op == OpBitcast) return half_bits(one);
    const Type* from = type_of(one[0]);
    if (effect_of(one) != Effect::none || from == nullptr || !from->is_scalar()) return 0;
    if (one.op >= OpConvertFToU && one.op <= OpQuantizeToF16) return conversion(one);
    return from->is_floating() ? floating(one) : from->is_integer() ? integer(one) : 0;
  }

  Id make(Instruction one) {
    one.exact = exact_;
    if (const Id known = fold(b_, one)) return known;
    const Id reduced = reduce(one);
    return reduced != 0 ? reduced : b_.emit(std::move(one));
  }

 private:
  const Type* type_of(Id id) const { return form_.type_of(id); }
  Id like(Id model, std::uint64_t bits) { return b_.like(model, bits); }
  Id real(Id model, double value) { return b_.real_like(model, value); }

  // These build what is itself reduced, as make() does. `b_` builds what stays as it is.
  Id op(Op opcode, const Type* type, Ids operands) {
    return make({opcode, type, std::move(operands)});
  }
  Id binary(Op opcode, Id a, Id b) { return op(opcode, type_of(a), {a, b}); }
  Id test(Op opcode, Id a, Id b) { return op(opcode, types_.boolean, {a, b}); }
  Id math(GLSLstd450 function, Ids arguments) {
    const Type* type = type_of(arguments.at(0));
    return make({OpExtInst, type, std::move(arguments), function});
  }
  Id resize(Id value, const Type* type) {
    return type_of(value) == type ? value : op(OpFConvert, type, {value});
  }
  Id as_unsigned(Id value) { return b_.bitcast(value, types_.integer(type_of(value)->bits)); }
  Id extend(Id value, bool is_signed, const Type* type) {
    return b_.convert(b_.bitcast(value, types_.integer(type_of(value)->bits, is_signed)), type);
  }

  // Integers.

  // A bool is stored as a byte. Converting it should need no arithmetic on bytes.
  Id narrow_select(const Instruction& one) {
    if (!one.type->is_integer() || one.type->bits >= 32 || !form_.constant_at(one[1]) ||
        !form_.constant_at(one[2])) {
      return 0;
    }
    const Id yes = extend(one[1], false, types_.u32), no = extend(one[2], false, types_.u32);
    return b_.convert(b_.select(one[0], yes, no), one.type);
  }

  Id safe_divisor(Id dividend, Id divisor, bool is_signed) {
    const std::uint64_t least = std::uint64_t{1} << (type_of(divisor)->bits - 1);
    Id unsafe = b_.compare(OpIEqual, divisor, like(divisor, 0));
    if (is_signed) {
      const Id inverts = b_.compare(OpIEqual, divisor, like(divisor, ~std::uint64_t{0}));
      const Id overflows = b_.compare(OpIEqual, dividend, like(dividend, least));
      unsafe = b_.binary(OpLogicalOr, unsafe, b_.binary(OpLogicalAnd, inverts, overflows));
    }
    return b_.select(unsafe, like(divisor, 1), divisor);
  }

  // NVIDIA's Vulkan driver takes OpSRem of a negative number as unsigned, which Vulkan allows.
  Id signed_remainder(const Instruction& one) {
    const Id divisor = safe_divisor(one[0], one[1], true);
    const Id whole = b_.op(OpIMul, one.type, {b_.op(OpSDiv, one.type, {one[0], divisor}), divisor});
    const Id rest = b_.op(OpISub, one.type, {one[0], whole});
    if (one.op == OpSRem) return rest;
    const Id differ =
        b_.compare(OpSLessThan, b_.binary(OpBitwiseXor, rest, divisor), like(rest, 0));
    const Id moves = b_.binary(OpLogicalAnd, differ, b_.compare(OpINotEqual, rest, like(rest, 0)));
    return b_.select(moves, b_.binary(OpIAdd, rest, divisor), rest);
  }

  // The lowest `count` bits, for a count up to the width.
  Id low_bits(Id model, Id count) {
    const Id all = like(model, ~std::uint64_t{0});
    const Id whole = b_.compare(OpUGreaterThanEqual, count, like(count, type_of(model)->bits));
    return b_.select(whole, all,
                     b_.op(OpNot, type_of(model), {binary(OpShiftLeftLogical, all, count)}));
  }

  Id bit_field(const Instruction& one) {
    const Id base = b_.bitcast(one[0], one.type), count = one.operands.back();
    const Id mask = low_bits(base, count);
    if (one.op == OpBitFieldInsert) {
      const Id changed = b_.binary(OpBitwiseXor, base, binary(OpShiftLeftLogical, one[1], one[2]));
      return b_.binary(OpBitwiseXor, base,
                       b_.binary(OpBitwiseAnd, changed, binary(OpShiftLeftLogical, mask, one[2])));
    }
    const Id field = b_.binary(OpBitwiseAnd, binary(OpShiftRightLogical, base, one[1]), mask);
    if (one.op == OpBitFieldUExtract) return field;
    const Id sign = b_.binary(OpBitwiseXor, mask, binary(OpShiftRightLogical, mask, form_.u32(1)));
    return b_.binary(OpISub, b_.binary(OpBitwiseXor, field, sign), sign);
  }

  // Counting, finding and reversing bits, which targets have for 32 of them.
  Id by_words(const Instruction& one) {
    const Word width = type_of(one[0])->bits;
    if (width == 32 && one.type == type_of(one[0]) && !one.type->is_signed) return 0;
    const auto of = [&](Id part) {
      return b_.emit({one.op, types_.u32, {extend(part, false, types_.u32)}, one.math});
    };
    Id result = of(one[0]);
    if (one.op == OpBitReverse && width < 32) {
      result = b_.binary(OpShiftRightLogical, result, form_.u32(32 - width));
    }
    if (width < 64) return extend(result, true, one.type);
    const Id high = of(b_.binary(OpShiftRightLogical, as_unsigned(one[0]), form_.u32(32)));
    if (one.op == OpBitReverse) {
      const Id top = b_.binary(OpShiftLeftLogical, b_.convert(result, one.type), form_.u32(32));
      return b_.binary(OpBitwiseOr, top, b_.convert(high, one.type));
    }
    // Where no bit is found the result is all ones, which this leaves as it is.
    const Id later = b_.binary(OpBitwiseOr, high, form_.u32(32));
    result = one.op == OpBitCount
                 ? b_.binary(OpIAdd, result, high)
                 : b_.math(one.is(GLSLstd450FindILsb) ? GLSLstd450UMin : GLSLstd450SMax,
                           {result, later});
    return extend(result, true, one.type);
  }

  Id integer_function(Instruction& one) {
    const Id x = one[0];
    switch (one.math) {
      case GLSLstd450FindILsb:
      case GLSLstd450FindUMsb:
        return by_words(one);
      case GLSLstd450FindSMsb: {
        const Id sign = b_.binary(OpShiftRightArithmetic, x, form_.u32(type_of(x)->bits - 1));
        return make({OpExtInst, one.type, {b_.binary(OpBitwiseXor, x, sign)}, GLSLstd450FindUMsb});
      }
      case GLSLstd450SAbs:  // Slang writes abs of unsigned integers so too.
        return one.type->is_signed ? 0 : b_.bitcast(x, one.type);
      case GLSLstd450SSign:
        return b_.math(GLSLstd450SMax,
                       {b_.math(GLSLstd450SMin, {x, like(x, 1)}), like(x, ~std::uint64_t{0})});
      case GLSLstd450SClamp:
        return b_.math(GLSLstd450SMin, {b_.math(GLSLstd450SMax, {x, one[1]}), one[2]});
      case GLSLstd450UClamp:
        return b_.math(GLSLstd450UMin, {b_.math(GLSLstd450UMax, {x, one[1]}), one[2]});
      case GLSLstd450Fma:  // Slang writes mad of integers so.
        return b_.binary(OpIAdd, b_.binary(OpIMul, x, one[1]), one[2]);
      default:
        return 0;
    }
  }

  Id integer(Instruction& one) {
    const Word width = type_of(one[0])->bits;
    switch (one.op) {
      case OpShiftLeftLogical:
      case OpShiftRightLogical:
      case OpShiftRightArithmetic:
        one.operands[1] =
            b_.binary(OpBitwiseAnd, extend(one[1], false, types_.u32), form_.u32(width - 1));
        return 0;
      case OpUDiv:
      case OpUMod:
      case OpSDiv:
        one.operands[1] = safe_divisor(one[0], one[1], one.op == OpSDiv);
        return 0;
      case OpSRem:
      case OpSMod:
        return signed_remainder(one);
      case OpIEqual:
      case OpINotEqual:
        if (width >= 32 || form_.constant_at(one[1]) != 0) return 0;
        one.operands = {extend(one[0], false, types_.u32), form_.u32(0)};
        return 0;
      case OpBitFieldInsert:
      case OpBitFieldSExtract:
      case OpBitFieldUExtract:
        return bit_field(one);
      case OpBitCount:
      case OpBitReverse:
        return by_words(one);
      default:
        return integer_function(one);
    }
  }

  // Conversions.

  // f32tof16 needs no half.
  Id half_bits(const Instruction& one) {
    const Instruction& from = form_[one[0]];
    if (!one.type->is_integer() || from.op != OpFConvert || from.type != types_.floating(16))
      return 0;
    return b_.convert(b_.intrinsic(Intrinsic::pack_half, types_.u32, {from[0]}), one.type);
  }

  Id widen_short_float(Id x) {
    const Instruction& made = form_[x];
    if (type_of(x)->is_bfloat16()) {
      const Id bits = b_.convert(as_unsigned(x), types_.u32);
      return b_.bitcast(b_.binary(OpShiftLeftLogical, bits, form_.u32(16)), types_.f32);
    }
    if (made.op != OpBitcast || !type_of(made[0])->is_integer())
      return b_.op(OpFConvert, types_.f32, {x});
    return b_.intrinsic(Intrinsic::unpack_half, types_.f32, {extend(made[0], false, types_.u32)});
  }

  Id to_bfloat16(Id x, const Type* type) {
    const Id bits = as_unsigned(x), sixteen = form_.u32(16);
    const Id odd =
        b_.binary(OpBitwiseAnd, b_.binary(OpShiftRightLogical, bits, sixteen), form_.u32(1));
    const Id rounded = b_.binary(OpIAdd, b_.binary(OpIAdd, bits, form_.u32(0x7fff)), odd);
    const Id kept = b_.select(b_.op(OpIsNan, types_.boolean, {x}), form_.u32(0x7fc00000), rounded);
    return b_.bitcast(b_.convert(b_.binary(OpShiftRightLogical, kept, sixteen), types_.integer(16)),
                      type);
  }

  // An inexact result gets an odd last bit, after which rounding to fewer bits is as rounding once.
  Id double_to_odd_float(Id x) {
    const Id nearest = b_.op(OpFConvert, types_.f32, {x}),
             back = b_.op(OpFConvert, type_of(x), {nearest});
    const auto one_if = [&](Id condition) {
      return b_.select(condition, form_.u32(1), form_.u32(0));
    };
    const Id grew =
        test(OpFOrdGreaterThan, math(GLSLstd450FAbs, {back}), math(GLSLstd450FAbs, {x}));
    const Id toward_zero = b_.binary(OpISub, as_unsigned(nearest), one_if(grew));
    return b_.bitcast(b_.binary(OpBitwiseOr, toward_zero, one_if(test(OpFUnordNotEqual, back, x))),
                      types_.f32);
  }

  // The same for an integer: what a float cannot hold becomes one bit.
  Id integer_to_odd(Id x, bool is_signed) {
    const Id top =
        make({OpExtInst, types_.i32, {x}, is_signed ? GLSLstd450FindSMsb : GLSLstd450FindUMsb});
    const Id excess =
        b_.math(GLSLstd450SMax, {b_.binary(OpISub, top, like(top, 22)), like(top, 0)});
    const Id mask = low_bits(x, excess);
    const Id sticky = b_.binary(OpIAdd, b_.binary(OpBitwiseAnd, x, mask), mask);
    return b_.binary(OpBitwiseAnd, b_.binary(OpBitwiseOr, x, sticky),
                     b_.op(OpNot, type_of(x), {mask}));
  }

  Id to_integer(const Instruction& one) {
    const bool is_signed = one.op == OpConvertFToS;
    const Word width = one.type->bits;
    const Id x = type_of(one[0])->bits <= 16 ? resize(one[0], types_.f32) : one[0];
    const Type* wide = types_.integer(std::max(width, 32U), is_signed);
    if (profile_.saturates && width >= 32 && !form_.constant_at(x)) {
      return x == one[0] ? 0 : b_.op(one.op, one.type, {x});
    }
    const std::uint64_t most = ~std::uint64_t{0} >> (64 - width + (is_signed ? 1 : 0));
    const double end = std::ldexp(1.0, static_cast<int>(is_signed ? width - 1 : width));
    const Id large = test(OpFOrdGreaterThanEqual, x, real(x, end));
    const Id inside = is_signed ? test(OpFOrdLessThan, math(GLSLstd450FAbs, {x}), real(x, end))
                                : b_.binary(OpLogicalAnd, test(OpFOrdGreaterThan, x, real(x, 0)),
                                            test(OpFOrdLessThan, x, real(x, end)));
    Id result = b_.op(one.op, wide, {b_.select(inside, x, real(x, 0))});
    if (is_signed)
      result = b_.select(test(OpFOrdLessThanEqual, x, real(x, -end)), like(result, ~most), result);
    return b_.convert(b_.select(large, like(result, most), result), one.type);
  }

  Id conversion(const Instruction& one) {
    const Type *from = type_of(one[0]), *to = one.type;
    if (one.op == OpConvertFToS || one.op == OpConvertFToU) return to_integer(one);
    if (one.op == OpQuantizeToF16) {
      return b_.intrinsic(Intrinsic::unpack_half, to,
                          {b_.intrinsic(Intrinsic::pack_half, types_.u32, {one[0]})});
    }
    if (!to->is_floating()) return 0;
    if (from->is_integer()) {
      if (to->bits > 16) return 0;
      const bool rounds_twice = to->is_bfloat16() && from->bits > 16;
      const Id x = rounds_twice ? integer_to_odd(one[0], one.op == OpConvertSToF) : one[0];
      return resize(b_.op(one.op, types_.f32, {x}), to);
    }
    if (from == to) return one[0];
    if (from->bits == 8) return resize(widen_small_float(b_, one[0]), to);
    if (from->bits == 16) return resize(widen_short_float(one[0]), to);
    if (to->bits > 16) return 0;
    if (from->bits == 64) return resize(double_to_odd_float(one[0]), to);
    if (to->bits == 8) return round_to_small_float(b_, one[0], to);
    return to->is_bfloat16() ? to_bfloat16(one[0], to) : 0;
  }

  // Floats.

  static bool works_on_halves(const Instruction& one) {
    if (one.op != OpExtInst) return one.op != OpFRem && one.op != OpFMod;
    return one.is(GLSLstd450FAbs) || one.is(GLSLstd450Fma) || one.is(GLSLstd450NMin) ||
           one.is(GLSLstd450NMax) || one.is(GLSLstd450FMin) || one.is(GLSLstd450FMax);
  }

  Id in_single_precision(Instruction one) {
    const Type* result = one.type;
    for (Id& operand : one.operands) {
      if (type_of(operand)->is_floating()) operand = resize(operand, types_.f32);
    }
    if (!result->is_floating()) return make(std::move(one));
    one.type = types_.f32;
    return resize(make(std::move(one)), result);
  }

  Id negation(Op ordered, const Instruction& one) {
    return b_.op(OpLogicalNot, one.type, {test(ordered, one[0], one[1])});
  }

  // Three steps reach from the least subnormal number to infinity. The first two are exact
  // wherever the result is not zero.
  Id scale_by_power_of_two(Id x, Id exponent) {
    const Word width = type_of(x)->bits;
    const std::int32_t bias = width == 32 ? 127 : 1023;
    const auto number = [&](std::int32_t value) { return form_.constant(types_.i32, value); };
    Id left = b_.convert(exponent, types_.i32);
    Ids factors;
    for (int step = 0; step < 3; ++step) {
      const Id part = math(GLSLstd450SClamp, {left, number(1 - bias), number(bias)});
      const Id biased = b_.convert(b_.binary(OpIAdd, part, number(bias)), types_.integer(width));
      const Id bits = b_.binary(OpShiftLeftLogical, biased, form_.u32(width == 32 ? 23 : 52));
      factors.insert(factors.begin(), b_.bitcast(bits, type_of(x)));
      left = b_.binary(OpISub, left, part);
    }
    for (const Id factor : factors)
      x = b_.emit({.op = OpFMul, .type = type_of(x), .operands = {x, factor}, .exact = true});
    return x;
  }

  Id float_function(Instruction& one) {
    const Id x = one[0];
    switch (one.math) {
      case GLSLstd450Round:
        return one.math = GLSLstd450RoundEven, 0;
      case GLSLstd450FMin:
        return one.math = GLSLstd450NMin, 0;
      case GLSLstd450FMax:
        return one.math = GLSLstd450NMax, 0;
      case GLSLstd450FClamp:
      case GLSLstd450NClamp:
        return math(GLSLstd450NMin, {math(GLSLstd450NMax, {x, one[1]}), one[2]});
      case GLSLstd450FSign: {
        const Id negative = b_.select(test(OpFOrdLessThan, x, real(x, 0)), real(x, -1), real(x, 0));
        return b_.select(test(OpFOrdGreaterThan, x, real(x, 0)), real(x, 1), negative);
      }
      case GLSLstd450Fract:
        return binary(OpFSub, x, math(GLSLstd450Floor, {x}));
      case GLSLstd450Radians:
        return binary(OpFMul, x, real(x, std::numbers::pi / 180));
      case GLSLstd450Degrees:
        return binary(OpFMul, x, real(x, 180 / std::numbers::pi));
      case GLSLstd450FMix: {
        const Id first = binary(OpFMul, x, binary(OpFSub, real(x, 1), one[2]));
        return binary(OpFAdd, first, binary(OpFMul, one[1], one[2]));
      }
      case GLSLstd450Step:
        return b_.select(test(OpFOrdLessThan, one[1], x), real(x, 0), real(x, 1));
      case GLSLstd450SmoothStep: {
        const Id past = binary(OpFSub, one[2], x);
        const Id t = math(GLSLstd450NClamp, {binary(OpFDiv, past, binary(OpFSub, one[1], x)),
                                             real(x, 0), real(x, 1)});
        const Id square = binary(OpFMul, t, t);
        return binary(OpFMul, square, binary(OpFSub, real(x, 3), binary(OpFMul, real(x, 2), t)));
      }
      case GLSLstd450Ldexp:
        return scale_by_power_of_two(x, one[1]);
      default:
        return 0;
    }
  }

  Id floating(Instruction& one) {
    const Type* type = type_of(one[0]);
    if (type->bits == 8 || type->is_bfloat16() || (type->bits == 16 && !works_on_halves(one)))
      return in_single_precision(one);
    switch (one.op) {
      case OpFMod:
        return binary(
            OpFSub, one[0],
            binary(OpFMul, one[1], math(GLSLstd450Floor, {binary(OpFDiv, one[0], one[1])})));
      case OpFOrdNotEqual:  // Slang means `!=` by it, which holds for NaN.
        return one.op = OpFUnordNotEqual, 0;
      case OpFUnordEqual: {
        const Id less = test(OpFOrdLessThan, one[0], one[1]);
        return b_.op(OpLogicalNot, one.type,
                     {b_.binary(OpLogicalOr, less, test(OpFOrdGreaterThan, one[0], one[1]))});
      }
      case OpFUnordLessThan:
        return negation(OpFOrdGreaterThanEqual, one);
      case OpFUnordGreaterThan:
        return negation(OpFOrdLessThanEqual, one);
      case OpFUnordLessThanEqual:
        return negation(OpFOrdGreaterThan, one);
      case OpFUnordGreaterThanEqual:
        return negation(OpFOrdLessThan, one);
      default:
        return float_function(one);
    }
  }

  Builder& b_;
  Form& form_;
  Types& types_;
  const Profile& profile_;
  bool exact_;
};

}  // namespace

Id emit_defined(Builder& builder, Instruction operation, const Profile& profile) {
  Arithmetic arithmetic(builder, profile, operation.exact);
  return arithmetic.make(std::move(operation));
}

void define_arithmetic(Form& form, const Profile& profile) {
  rewrite(form, [&](Builder& builder, Id id, Instruction& one) {
    const Id reduced = Arithmetic(builder, profile, one.exact).reduce(one);
    return reduced != 0 ? reduced : id;
  });
}

}  // namespace plait::shader

#include "shader/passes/two_results.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

// By halves, since a target may have no wider integer.
Id high_product(Builder& b, Id x, Id y, bool is_signed) {
  const Word width = b.form.type_of(x)->bits;
  const Id half = b.like(x, width / 2), mask = b.like(x, ~std::uint64_t{0} >> (64 - width / 2));
  const auto low = [&](Id value) { return b.binary(OpBitwiseAnd, value, mask); };
  const auto high = [&](Id value) { return b.binary(OpShiftRightLogical, value, half); };
  const auto times_plus = [&](Id p, Id q, Id r) {
    return b.binary(OpIAdd, b.binary(OpIMul, p, q), r);
  };
  const Id x0 = low(x), x1 = high(x), y0 = low(y), y1 = high(y);
  const Id first = times_plus(x1, y0, high(b.binary(OpIMul, x0, y0)));
  const Id carry = high(times_plus(x0, y1, low(first)));
  Id result = b.binary(OpIAdd, times_plus(x1, y1, high(first)), carry);
  for (int side = 0; is_signed && side < 2; ++side, std::swap(x, y)) {
    const Id negative = b.binary(OpShiftRightArithmetic, x, b.like(x, width - 1));
    result = b.binary(OpISub, result, b.binary(OpBitwiseAnd, negative, y));
  }
  return result;
}

std::array<Id, 2> fraction_and_exponent(Builder& b, Id x, const Type* exponent_type) {
  const Type* type = b.form.type_of(x);
  if (type->bits == 16) {
    const auto wide = fraction_and_exponent(b, b.convert(x, b.form.types.f32), exponent_type);
    return {b.convert(wide[0], type), wide[1]};
  }
  const Word fraction = type->bits == 32 ? 23 : 52;
  const std::uint64_t all = type->bits == 32 ? 0xff : 0x7ff, bias = all / 2;
  const Type* integer = b.form.types.integer(type->bits);
  const auto number = [&](std::uint64_t bits) { return b.form.constant(integer, bits); };
  const auto field = [&](Id value) {
    const Id shifted = b.binary(OpShiftRightLogical, b.bitcast(value, integer), number(fraction));
    return b.binary(OpBitwiseAnd, shifted, number(all));
  };
  const Id subnormal = b.compare(OpIEqual, field(x), number(0));
  const Id normal = b.select(subnormal, b.binary(OpFMul, x, b.real_like(x, 0x1p64)), x);
  const Id stored = field(normal);
  const Id special =
      b.compare(OpUGreaterThanEqual, b.binary(OpISub, stored, number(1)), number(all - 1));
  const Id rest = b.binary(OpBitwiseAnd, b.bitcast(normal, integer), number(~(all << fraction)));
  const Id scaled = b.bitcast(b.binary(OpBitwiseOr, rest, number((bias - 1) << fraction)), type);
  const Id exponent =
      b.binary(OpISub, stored, b.select(subnormal, number(bias + 63), number(bias - 1)));
  return {b.select(special, x, scaled),
          b.convert(b.select(special, number(0), exponent), exponent_type)};
}

}  // namespace

bool has_two_results(const Instruction& instruction) {
  return (instruction.op >= OpIAddCarry && instruction.op <= OpSMulExtended) ||
         instruction.is(GLSLstd450Modf) || instruction.is(GLSLstd450ModfStruct) ||
         instruction.is(GLSLstd450Frexp) || instruction.is(GLSLstd450FrexpStruct);
}

std::array<Id, 2> expand_two_results(Builder& builder, const Instruction& instruction, Id a, Id b,
                                     const Type* second) {
  const auto one_if_less = [&](Id left, Id right) {
    return builder.select(builder.compare(OpULessThan, left, right), builder.like(a, 1),
                          builder.like(a, 0));
  };
  if (instruction.op == OpIAddCarry) {
    const Id sum = builder.binary(OpIAdd, a, b);
    return {sum, one_if_less(sum, a)};
  }
  if (instruction.op == OpISubBorrow) return {builder.binary(OpISub, a, b), one_if_less(a, b)};
  if (instruction.op != OpExtInst) {
    return {builder.binary(OpIMul, a, b),
            high_product(builder, a, b, instruction.op == OpSMulExtended)};
  }
  if (instruction.is(GLSLstd450Frexp) || instruction.is(GLSLstd450FrexpStruct)) {
    return fraction_and_exponent(builder, a, second);
  }
  const Id whole = builder.math(GLSLstd450Trunc, {a});
  const Id infinite = builder.op(OpIsInf, builder.form.types.boolean, {a});
  return {builder.select(infinite, builder.real_like(a, 0), builder.binary(OpFSub, a, whole)),
          whole};
}

}  // namespace plait::shader

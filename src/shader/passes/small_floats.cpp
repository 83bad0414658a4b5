// Floats of 8 bits, FloatE4M3 and FloatE5M2. They have no arithmetic, so they are converted by
// their bits, and moved as bytes.
#include "shader/passes/small_floats.hpp"

#include <cmath>

#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

constexpr Word kSingleFraction = 23, kSingleBias = 127, kSingleInfinity = 0x7f800000;
constexpr Word kSign = 0x80, kNan = 0x7f;

struct Encoding {
  explicit Encoding(const Type* type)
      : has_infinity(type->words.at(0) == word(spv::FPEncoding::Float8E5M2EXT)),
        fraction(has_infinity ? 2 : 3),
        bias(has_infinity ? 15 : 7),
        past_finite(has_infinity ? 0x7c : kNan) {}

  Word shift() const { return kSingleFraction - fraction; }
  double least_positive() const { return std::ldexp(1.0, 1 - static_cast<int>(bias + fraction)); }

  bool has_infinity;
  Word fraction, bias;
  Word past_finite;  ///< The bits that follow those of the largest number.
};

bool is_small_float(const Type* type) { return type->is_floating() && type->bits == 8; }

const Type* with_bytes(Types& types, const Type* type) {
  if (type == nullptr) return type;
  if (is_small_float(type)) return types.integer(8);
  const bool holds =
      type->kind == Type::Kind::vector || type->kind == Type::Kind::array ||
      (type->kind == Type::Kind::pointer && type->storage != StorageClass::PhysicalStorageBuffer);
  if (!holds) return type;
  Type changed = *type;
  changed.element = with_bytes(types, type->element);
  return changed.element == type->element ? type : types.intern(std::move(changed));
}

}  // namespace

Id widen_small_float(Builder& b, Id value) {
  Form& form = b.form;
  const Encoding encoding(form.type_of(value));
  const auto with = [&](Op op, Id left, Word right) { return b.binary(op, left, form.u32(right)); };
  const auto below = [&](Id left, Word right) {
    return b.compare(OpULessThan, left, form.u32(right));
  };
  const Id bits = b.convert(b.bitcast(value, form.types.integer(8)), form.types.u32);
  const Id size = with(OpBitwiseAnd, bits, ~kSign);
  const Id placed = with(OpShiftLeftLogical, size, encoding.shift());
  const Id normal = with(OpIAdd, placed, (kSingleBias - encoding.bias) << kSingleFraction);
  const Id subnormal = b.binary(OpFMul, b.op(OpConvertUToF, form.types.f32, {size}),
                                form.real(form.types.f32, encoding.least_positive()));
  const Id finite =
      b.select(below(size, 1U << encoding.fraction), b.bitcast(subnormal, form.types.u32), normal);
  const Id special = with(OpBitwiseOr, placed, kSingleInfinity);
  const Id sign = with(OpShiftLeftLogical, with(OpBitwiseAnd, bits, kSign), 24);
  const Id magnitude = b.select(below(size, encoding.past_finite), finite, special);
  return b.bitcast(b.binary(OpBitwiseOr, magnitude, sign), form.types.f32);
}

Id round_to_small_float(Builder& b, Id single, const Type* type) {
  Form& form = b.form;
  const Encoding encoding(type);
  const auto with = [&](Op op, Id left, Word right) { return b.binary(op, left, form.u32(right)); };
  const Id bits = b.bitcast(single, form.types.u32);
  const Id size = with(OpBitwiseAnd, bits, INT32_MAX);
  const Id odd = with(OpBitwiseAnd, with(OpShiftRightLogical, size, encoding.shift()), 1);
  const Id raised = b.binary(OpIAdd, with(OpIAdd, size, (1U << (encoding.shift() - 1)) - 1), odd);
  const Id normal = with(OpISub, with(OpShiftRightLogical, raised, encoding.shift()),
                         (kSingleBias - encoding.bias) << encoding.fraction);

  const Id least_normal = form.u32((kSingleBias + 1 - encoding.bias) << kSingleFraction);
  const Id small = b.bitcast(b.math(GLSLstd450UMin, {size, least_normal}), form.types.f32);
  const Id units = b.binary(OpFMul, small, b.real_like(small, 1 / encoding.least_positive()));
  const Id subnormal = b.op(OpConvertFToU, form.types.u32, {b.math(GLSLstd450RoundEven, {units})});

  const Id number = b.select(b.compare(OpULessThan, size, least_normal), subnormal,
                             b.math(GLSLstd450UMin, {normal, form.u32(encoding.past_finite)}));
  const Id is_nan = b.compare(OpUGreaterThan, size, form.u32(kSingleInfinity));
  const Id sign = with(OpBitwiseAnd, with(OpShiftRightLogical, bits, 24), kSign);
  const Id whole = b.binary(OpBitwiseOr, b.select(is_nan, form.u32(kNan), number), sign);
  return b.bitcast(b.convert(whole, form.types.integer(8)), type);
}

void move_small_floats_as_bytes(Form& form) {
  // The elements of a matrix keep their type until a target has taken it apart.
  bool in_matrices = false;
  for_each_instruction(form, [&](Id, const Instruction& one) {
    for (const Id operand : one.operands) {
      const Type* type = form.type_of(operand);
      in_matrices |= type != nullptr && type->op == OpTypeCooperativeMatrixKHR &&
                     is_small_float(type->element);
    }
  });
  for (Id id = 1; id < form.id_bound() && !in_matrices; ++id) {
    form[id].type = with_bytes(form.types, form[id].type);
  }
}

}  // namespace plait::shader

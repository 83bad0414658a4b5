#include <map>

#include "base/error.hpp"
#include "compiler/c/parts.hpp"

namespace plait::compiler::c {
namespace {

using shader::Id;
using shader::Instruction;
using shader::Op;

// How an operation wants its operands.
enum class Reading : std::uint8_t {
  plain,
  wrapping,  // Unsigned and of at least 32 bits, since C would promote a narrow one to an int.
  with_sign,
  real,
};

// In a pattern, {0} to {2} are the operands.
struct Spelling {
  Reading reading;
  const char* pattern;
  const char* for_halves = nullptr;  // On their bits.
};

const Spelling* spelling_of(const Instruction& instruction) {
  using enum Reading;
  static const auto& operations = *new std::map<Op, Spelling>{
      {Op::OpIAdd, {wrapping, "{0} + {1}"}},
      {Op::OpISub, {wrapping, "{0} - {1}"}},
      {Op::OpIMul, {wrapping, "{0} * {1}"}},
      {Op::OpSNegate, {wrapping, "0u - {0}"}},
      {Op::OpUDiv, {wrapping, "{0} / {1}"}},
      {Op::OpSDiv, {with_sign, "{0} / {1}"}},
      {Op::OpUMod, {wrapping, "{0} % {1}"}},
      {Op::OpShiftLeftLogical, {wrapping, "{0} << {1}"}},
      {Op::OpShiftRightLogical, {wrapping, "{0} >> {1}"}},
      {Op::OpShiftRightArithmetic, {with_sign, "{0} >> {1}"}},
      {Op::OpNot, {wrapping, "~{0}"}},
      {Op::OpBitwiseAnd, {wrapping, "{0} & {1}"}},
      {Op::OpBitwiseOr, {wrapping, "{0} | {1}"}},
      {Op::OpBitwiseXor, {wrapping, "{0} ^ {1}"}},
      {Op::OpIEqual, {plain, "{0} == {1}"}},
      {Op::OpINotEqual, {plain, "{0} != {1}"}},
      {Op::OpULessThan, {plain, "{0} < {1}"}},
      {Op::OpULessThanEqual, {plain, "{0} <= {1}"}},
      {Op::OpUGreaterThan, {plain, "{0} > {1}"}},
      {Op::OpUGreaterThanEqual, {plain, "{0} >= {1}"}},
      {Op::OpSLessThan, {with_sign, "{0} < {1}"}},
      {Op::OpSLessThanEqual, {with_sign, "{0} <= {1}"}},
      {Op::OpSGreaterThan, {with_sign, "{0} > {1}"}},
      {Op::OpSGreaterThanEqual, {with_sign, "{0} >= {1}"}},
      {Op::OpBitCount, {plain, "plait_count_bits({0})"}},
      {Op::OpBitReverse, {plain, "plait_reverse_bits({0})"}},
      // Both sides are already computed, and a branch would keep a loop from being vectorised.
      {Op::OpLogicalAnd, {plain, "{0} & {1}"}},
      {Op::OpLogicalOr, {plain, "{0} | {1}"}},
      {Op::OpLogicalNot, {plain, "!{0}"}},
      {Op::OpLogicalEqual, {plain, "{0} == {1}"}},
      {Op::OpLogicalNotEqual, {plain, "{0} != {1}"}},
      {Op::OpFAdd, {real, "{0} + {1}", "plait_half_add({0}, {1})"}},
      {Op::OpFSub, {real, "{0} - {1}", "plait_half_sub({0}, {1})"}},
      {Op::OpFMul, {real, "{0} * {1}", "plait_half_mul({0}, {1})"}},
      {Op::OpFDiv, {real, "{0} / {1}"}},
      {Op::OpFRem, {real, "plait_fmod({0}, {1})"}},
      {Op::OpFNegate, {real, "-{0}", "u16({0} ^ 0x8000u)"}},
      {Op::OpFOrdEqual, {real, "{0} == {1}"}},
      {Op::OpFUnordNotEqual, {real, "{0} != {1}"}},
      {Op::OpFOrdLessThan, {real, "{0} < {1}"}},
      {Op::OpFOrdLessThanEqual, {real, "{0} <= {1}"}},
      {Op::OpFOrdGreaterThan, {real, "{0} > {1}"}},
      {Op::OpFOrdGreaterThanEqual, {real, "{0} >= {1}"}},
      {Op::OpIsNan, {real, "{0} != {0}"}},
      {Op::OpIsInf, {real, "plait_abs({0}) == __builtin_bit_cast(f32, 0x7f800000u)"}},
      {Op::OpUConvert, {plain, "{0}"}},
      {Op::OpSConvert, {with_sign, "{0}"}},
      {Op::OpFConvert, {real, "{0}"}},
      {Op::OpConvertUToF, {plain, "{0}"}},
      {Op::OpConvertSToF, {with_sign, "{0}"}},
      {Op::OpConvertPtrToU, {plain, "u64({0})"}},
      {Op::OpConvertUToPtr, {plain, "u64({0})"}},
  };
  static const auto& functions = *new std::map<GLSLstd450, Spelling>{
      {GLSLstd450SAbs, {with_sign, "{0} < 0 ? 0u - plait_unsigned({0}) : plait_unsigned({0})"}},
      {GLSLstd450SMin, {with_sign, "{1} < {0} ? {1} : {0}"}},
      {GLSLstd450SMax, {with_sign, "{1} > {0} ? {1} : {0}"}},
      {GLSLstd450UMin, {plain, "{1} < {0} ? {1} : {0}"}},
      {GLSLstd450UMax, {plain, "{1} > {0} ? {1} : {0}"}},
      {GLSLstd450FindILsb, {plain, "plait_lowest_bit({0})"}},
      {GLSLstd450FindUMsb, {plain, "plait_highest_bit({0})"}},
      {GLSLstd450FAbs, {real, "plait_abs({0})", "u16({0} & 0x7fffu)"}},
      {GLSLstd450NMin, {real, "plait_min({0}, {1})"}},
      {GLSLstd450NMax, {real, "plait_max({0}, {1})"}},
      {GLSLstd450Fma, {real, "plait_fma({0}, {1}, {2})", "plait_half_fma({0}, {1}, {2})"}},
      {GLSLstd450RoundEven, {real, "plait_rint({0})"}},
      {GLSLstd450Trunc, {real, "plait_trunc({0})"}},
      {GLSLstd450Floor, {real, "plait_floor({0})"}},
      {GLSLstd450Ceil, {real, "plait_ceil({0})"}},
      {GLSLstd450Sqrt, {real, "plait_sqrt({0})"}},
      {GLSLstd450InverseSqrt, {real, "plait_rsqrt({0})"}},
      {GLSLstd450Pow, {real, "plait_pow({0}, {1})"}},
      {GLSLstd450Exp, {real, "plait_exp({0})"}},
      {GLSLstd450Exp2, {real, "plait_exp2({0})"}},
      {GLSLstd450Log, {real, "plait_log({0})"}},
      {GLSLstd450Log2, {real, "plait_log2({0})"}},
      {GLSLstd450Sin, {real, "plait_sin({0})"}},
      {GLSLstd450Cos, {real, "plait_cos({0})"}},
      {GLSLstd450Tan, {real, "plait_tan({0})"}},
      {GLSLstd450Asin, {real, "plait_asin({0})"}},
      {GLSLstd450Acos, {real, "plait_acos({0})"}},
      {GLSLstd450Atan, {real, "plait_atan({0})"}},
      {GLSLstd450Atan2, {real, "plait_atan2({0}, {1})"}},
      {GLSLstd450Sinh, {real, "plait_sinh({0})"}},
      {GLSLstd450Cosh, {real, "plait_cosh({0})"}},
      {GLSLstd450Tanh, {real, "plait_tanh({0})"}},
      {GLSLstd450Asinh, {real, "plait_asinh({0})"}},
      {GLSLstd450Acosh, {real, "plait_acosh({0})"}},
      {GLSLstd450Atanh, {real, "plait_atanh({0})"}},
  };
  const auto find = [](const auto& table, auto key) {
    const auto found = table.find(key);
    return found != table.end() ? &found->second : nullptr;
  };
  return instruction.op == Op::OpExtInst ? find(functions, instruction.math)
                                         : find(operations, instruction.op);
}

bool is_half(const shader::Type* type) { return type->is_floating() && type->bits == 16; }

std::string read_operand(Printer& printer, Id value, Reading reading) {
  const shader::Type* type = printer.form.type_of(value);
  if (reading == Reading::real) return widened(printer, value);
  if (reading == Reading::with_sign) return text("{}({})", signed_name(type), printer.name(value));
  if (reading == Reading::wrapping && type->bits < 32) return text("u32({})", printer.name(value));
  return printer.name(value);
}

std::string fill_pattern(Printer& printer, const Instruction& instruction, const char* pattern,
                         Reading reading) {
  std::array<std::string, 3> operands;
  for (std::size_t index = 0; index < instruction.operands.size(); ++index) {
    operands.at(index) = read_operand(printer, instruction[index], reading);
  }
  return vformat_text(pattern, fmt::make_format_args(operands[0], operands[1], operands[2]));
}

}  // namespace

std::string widened(Printer& printer, Id value) {
  return is_half(printer.form.type_of(value)) ? text("plait_from_half({})", printer.name(value))
                                              : printer.name(value);
}

std::string scalar_expression(Printer& printer, const Instruction& instruction) {
  const shader::Type* type = instruction.type;
  if (instruction.op == Op::OpBitcast) {
    const Id value = instruction[0];
    if (type_name(type) == type_name(printer.form.type_of(value))) return printer.name(value);
    return text("plait_bits<{}>({})", type_name(type), printer.name(value));
  }
  if (instruction.op == Op::OpConvertFToS || instruction.op == Op::OpConvertFToU) {
    return text("{}(plait_to_integer<{}>({}))", type_name(type),
                instruction.op == Op::OpConvertFToS ? signed_name(type) : type_name(type),
                widened(printer, instruction[0]));
  }
  const Spelling* spelling = spelling_of(instruction);
  if (spelling == nullptr) return {};
  if (is_half(type) && spelling->for_halves != nullptr) {
    return fill_pattern(printer, instruction, spelling->for_halves, Reading::plain);
  }
  return text("{}({})", is_half(type) ? "plait_to_half" : type_name(type),
              fill_pattern(printer, instruction, spelling->pattern, spelling->reading));
}

}  // namespace plait::compiler::c

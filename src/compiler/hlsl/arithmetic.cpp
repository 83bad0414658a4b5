// Operations on values alone. Unless Form::fast_math is set the code is compiled with IEEE
// strictness, which forbids compilers and drivers to rewrite them.
#include "compiler/hlsl/printer.hpp"

namespace plait::compiler::hlsl {
namespace {

// In a pattern {0}, {1} and {2} are the operands, and {3} and {4} the first two with a sign.
struct Pattern {
  const char* format;
  bool rounds = false;  ///< Its result may be no half, though its operands are.
};

const std::map<Op, Pattern> kOperations = {
    {Op::OpIAdd, {"{0} + {1}"}},
    {Op::OpISub, {"{0} - {1}"}},
    {Op::OpIMul, {"{0} * {1}"}},
    {Op::OpSNegate, {"0u - {0}"}},
    {Op::OpUDiv, {"{0} / {1}"}},
    {Op::OpSDiv, {"{3} / {4}"}},
    {Op::OpUMod, {"{0} % {1}"}},
    {Op::OpShiftLeftLogical, {"{0} << uint({1})"}},
    {Op::OpShiftRightLogical, {"{0} >> uint({1})"}},
    {Op::OpShiftRightArithmetic, {"{3} >> int({1})"}},
    {Op::OpNot, {"~{0}"}},
    {Op::OpBitwiseAnd, {"{0} & {1}"}},
    {Op::OpBitwiseOr, {"{0} | {1}"}},
    {Op::OpBitwiseXor, {"{0} ^ {1}"}},
    {Op::OpBitCount, {"countbits({0})"}},
    {Op::OpBitReverse, {"reversebits({0})"}},
    {Op::OpIEqual, {"{0} == {1}"}},
    {Op::OpINotEqual, {"{0} != {1}"}},
    {Op::OpULessThan, {"{0} < {1}"}},
    {Op::OpULessThanEqual, {"{0} <= {1}"}},
    {Op::OpUGreaterThan, {"{0} > {1}"}},
    {Op::OpUGreaterThanEqual, {"{0} >= {1}"}},
    {Op::OpSLessThan, {"{3} < {4}"}},
    {Op::OpSLessThanEqual, {"{3} <= {4}"}},
    {Op::OpSGreaterThan, {"{3} > {4}"}},
    {Op::OpSGreaterThanEqual, {"{3} >= {4}"}},
    {Op::OpLogicalAnd, {"{0} && {1}"}},
    {Op::OpLogicalOr, {"{0} || {1}"}},
    {Op::OpLogicalNot, {"!{0}"}},
    {Op::OpLogicalEqual, {"{0} == {1}"}},
    {Op::OpLogicalNotEqual, {"{0} != {1}"}},
    {Op::OpSelect, {"{0} ? {1} : {2}"}},
    {Op::OpFAdd, {"{0} + {1}", true}},
    {Op::OpFSub, {"{0} - {1}", true}},
    {Op::OpFMul, {"{0} * {1}", true}},
    {Op::OpFDiv, {"{0} / {1}", true}},
    {Op::OpFRem, {"fmod({0}, {1})"}},
    {Op::OpFNegate, {"-{0}"}},
    {Op::OpFOrdEqual, {"{0} == {1}"}},
    {Op::OpFUnordNotEqual, {"{0} != {1}"}},
    {Op::OpFOrdLessThan, {"{0} < {1}"}},
    {Op::OpFOrdLessThanEqual, {"{0} <= {1}"}},
    {Op::OpFOrdGreaterThan, {"{0} > {1}"}},
    {Op::OpFOrdGreaterThanEqual, {"{0} >= {1}"}},
    {Op::OpIsNan, {"plait_is_nan({0})"}},
    {Op::OpIsInf, {"plait_is_infinite({0})"}},
};

// Direct3D's min and max of a number and NaN give the number.
const std::map<GLSLstd450, Pattern> kMathFunctions = {
    {GLSLstd450SAbs, {"{3} < 0 ? 0u - {0} : {0}"}},
    {GLSLstd450SMin, {"min({3}, {4})"}},
    {GLSLstd450SMax, {"max({3}, {4})"}},
    {GLSLstd450UMin, {"min({0}, {1})"}},
    {GLSLstd450UMax, {"max({0}, {1})"}},
    {GLSLstd450FindILsb, {"firstbitlow({0})"}},
    {GLSLstd450FindUMsb, {"firstbithigh({0})"}},
    {GLSLstd450FAbs, {"abs({0})"}},
    {GLSLstd450NMin, {"min({0}, {1})"}},
    {GLSLstd450NMax, {"max({0}, {1})"}},
    {GLSLstd450Fma, {"mad({0}, {1}, {2})", true}},
    {GLSLstd450RoundEven, {"round({0})"}},
    {GLSLstd450Trunc, {"trunc({0})"}},
    {GLSLstd450Floor, {"floor({0})"}},
    {GLSLstd450Ceil, {"ceil({0})"}},
    {GLSLstd450Sqrt, {"sqrt({0})"}},
    {GLSLstd450InverseSqrt, {"rsqrt({0})"}},
    {GLSLstd450Pow, {"pow({0}, {1})"}},
    {GLSLstd450Exp, {"exp({0})"}},
    {GLSLstd450Exp2, {"exp2({0})"}},
    {GLSLstd450Log, {"log({0})"}},
    {GLSLstd450Log2, {"log2({0})"}},
    {GLSLstd450Sin, {"sin({0})"}},
    {GLSLstd450Cos, {"cos({0})"}},
    {GLSLstd450Tan, {"tan({0})"}},
    {GLSLstd450Asin, {"asin({0})"}},
    {GLSLstd450Acos, {"acos({0})"}},
    {GLSLstd450Atan, {"atan({0})"}},
    {GLSLstd450Atan2, {"atan2({0}, {1})"}},
    {GLSLstd450Sinh, {"sinh({0})"}},
    {GLSLstd450Cosh, {"cosh({0})"}},
    {GLSLstd450Tanh, {"tanh({0})"}},
    {GLSLstd450Asinh, {"plait_asinh({0})"}},
    {GLSLstd450Acosh, {"plait_acosh({0})"}},
    {GLSLstd450Atanh, {"plait_atanh({0})"}},
};

// HLSL would compute these on floats. define_functions has replaced the rest.
const std::map<GLSLstd450, Pattern> kFunctionsOfDoubles = {
    {GLSLstd450Fma, {"fma({0}, {1}, {2})"}},
    {GLSLstd450Floor, {"plait_floor({0})"}},
    {GLSLstd450Sqrt, {"plait_sqrt({0})"}},
    {GLSLstd450InverseSqrt, {"plait_rsqrt({0})"}},
};

template <class Key>
const Pattern* pattern_in(const std::map<Key, Pattern>& table, Key key) {
  const auto found = table.find(key);
  return found != table.end() ? &found->second : nullptr;
}

const Pattern* pattern_of(const Instruction& instruction) {
  if (instruction.op != Op::OpExtInst) return pattern_in(kOperations, instruction.op);
  const Pattern* wide = pattern_in(kFunctionsOfDoubles, instruction.math);
  return wide != nullptr && instruction.type->bits == 64
             ? wide
             : pattern_in(kMathFunctions, instruction.math);
}

}  // namespace

std::string Printer::conversion(const Instruction& instruction) {
  const Id from = instruction[0];
  const Type* to = instruction.type;
  switch (instruction.op) {
    case Op::OpBitcast:
      return from_bits(to, to_bits(form_.type_of(from), value(from)));
    case Op::OpConvertSToF:
      return text("{}({})", type(to), signed_value(from));
    case Op::OpConvertFToS:
      return text("{}({}({}))", type(to), to->bits == 64 ? "int64_t" : "int", value(from));
    case Op::OpSConvert:
      if (to->bits == 64) return text("uint64_t(int64_t({}))", signed_value(from));
      [[fallthrough]];
    case Op::OpUConvert:
      if (to->bits < 32) return text("{} & {}u", u32_value(from), (1U << to->bits) - 1);
      [[fallthrough]];
    default:
      return rounded(to, text("{}({})", type(to), value(from)));
  }
}

std::string Printer::function_call(const Instruction& instruction) {
  const bool calls = instruction.op == Op::OpFunctionCall;
  std::vector<std::string> arguments;
  for (const Id id : std::span(instruction.operands).subspan(calls ? 1 : 0)) {
    arguments.push_back(value(id));
  }
  if (!calls) return text("{}({})", type(instruction.type), comma_separated(arguments));
  gauge_.call(form_.literal_at(instruction[0]));
  return text("function{}({})", form_.literal_at(instruction[0]), comma_separated(arguments));
}

std::string Printer::arithmetic(const Instruction& instruction) {
  const Op op = instruction.op;
  if ((op == Op::OpFOrdEqual || op == Op::OpFUnordNotEqual) && instruction[0] == instruction[1]) {
    return text("{}plait_is_nan({})", op == Op::OpFOrdEqual ? "!" : "", value(instruction[0]));
  }
  if (const Pattern* pattern = pattern_of(instruction)) {
    std::array<std::string, 5> at;
    for (std::size_t index = 0; index < instruction.operands.size(); ++index) {
      at.at(index) = value(instruction[index]);
      if (index < 2) at[3 + index] = signed_value(instruction[index]);
    }
    const std::string result =
        vformat_text(pattern->format, fmt::make_format_args(at[0], at[1], at[2], at[3], at[4]));
    return pattern->rounds ? rounded(instruction.type, result) : result;
  }
  if (instruction.is(Intrinsic::unpack_half)) return text("f16tof32({})", value(instruction[0]));
  switch (op) {
    case Op::OpCompositeExtract:
      return lane_of(form_.type_of(instruction[0]), value(instruction[0]),
                     form_.literal_at(instruction[1]));
    case Op::OpCompositeConstruct:
    case Op::OpFunctionCall:
      return instruction.type != nullptr ? function_call(instruction) : "";
    case Op::OpBitcast:
    case Op::OpUConvert:
    case Op::OpSConvert:
    case Op::OpFConvert:
    case Op::OpConvertSToF:
    case Op::OpConvertUToF:
    case Op::OpConvertFToS:
    case Op::OpConvertFToU:
      return conversion(instruction);
    default:
      return {};
  }
}

}  // namespace plait::compiler::hlsl

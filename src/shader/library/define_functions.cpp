#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "shader/library/functions.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using library::Value;

struct Replacement {
  const char* name;
  GLSLstd450 math;
  Value (*unary)(Value) = nullptr;
  Value (*binary)(Value, Value) = nullptr;
  bool only_doubles = false;
};

constexpr Replacement kRemainder = {"fmod", GLSLstd450Bad, nullptr, library::fmod};
constexpr Replacement kPackHalf = {"pack_half", GLSLstd450Bad, library::pack_half};
constexpr auto kReplacements = std::to_array<Replacement>({
    {"round", GLSLstd450RoundEven, library::round_even, nullptr, true},
    {"trunc", GLSLstd450Trunc, library::trunc, nullptr, true},
    {"ceil", GLSLstd450Ceil, library::ceil, nullptr, true},
    {"exp", GLSLstd450Exp, library::exp, nullptr, true},
    {"exp2", GLSLstd450Exp2, library::exp2, nullptr, true},
    {"log", GLSLstd450Log, library::log},
    {"log2", GLSLstd450Log2, library::log2},
    {"pow", GLSLstd450Pow, nullptr, library::pow},
    {"sinh", GLSLstd450Sinh, library::sinh},
    {"cosh", GLSLstd450Cosh, library::cosh},
    {"tanh", GLSLstd450Tanh, library::tanh},
    {"asinh", GLSLstd450Asinh, library::asinh},
    {"acosh", GLSLstd450Acosh, library::acosh},
    {"atanh", GLSLstd450Atanh, library::atanh},
    {"sin", GLSLstd450Sin, library::sin},
    {"cos", GLSLstd450Cos, library::cos},
    {"tan", GLSLstd450Tan, library::tan},
    {"asin", GLSLstd450Asin, library::asin},
    {"acos", GLSLstd450Acos, library::acos},
    {"atan", GLSLstd450Atan, library::atan},
    {"atan2", GLSLstd450Atan2, nullptr, library::atan2},
});

const Replacement* replacement_for(const Form& form, const Instruction& instruction) {
  if (instruction.is(Intrinsic::pack_half)) return &kPackHalf;
  if (instruction.type == nullptr || !instruction.type->is_floating()) return nullptr;
  const bool is_double = instruction.type->bits == 64;
  if (form.fast_math && !is_double) return nullptr;
  if (instruction.op == Op::OpFRem) return &kRemainder;
  const auto found = std::find_if(kReplacements.begin(), kReplacements.end(),
                                  [&](const Replacement& one) { return instruction.is(one.math); });
  return found != kReplacements.end() && (is_double || !found->only_doubles) ? &*found : nullptr;
}

Word add_library_function(Form& form, const Replacement& replacement, const Type* type) {
  Function function = {.name = text("plait_{}_f{}", replacement.name, type->bits)};
  Builder start(form, function.body);
  Builder* builder = &start;
  const auto parameter = [&] {
    return Value{&builder, function.parameters.emplace_back(
                               form.add({.op = Op::OpFunctionParameter, .type = type}))};
  };
  const Value first = parameter();
  function.result = replacement.unary != nullptr ? replacement.unary(first).id
                                                 : replacement.binary(first, parameter()).id;
  form.functions.push_back(std::move(function));
  return word(form.functions.size() - 1);
}

// Products are quicker than a logarithm and an exponential, and exact where they can be.
Id small_whole_power(Builder& builder, const Instruction& power) {
  if (!power.is(GLSLstd450Pow) || !builder.form.constant_at(power[1])) return 0;
  const double exponent = builder.form.real_at(power[1]);
  if (exponent < 1 || exponent > 8 || exponent != std::floor(exponent)) return 0;
  Id result = power[0];
  for (int done = 1; done < exponent; ++done) result = builder.binary(Op::OpFMul, result, power[0]);
  return result;
}

}  // namespace

void define_functions(Form& form) {
  std::map<std::pair<const Replacement*, const Type*>, Word> added;
  const auto rule = [&](Builder& builder, Id id, Instruction& instruction) {
    const Replacement* replacement = replacement_for(form, instruction);
    if (replacement == nullptr) return id;
    if (const Id product = small_whole_power(builder, instruction)) return product;
    const Type* type = form.type_of(instruction[0]);
    Word& index = added[{replacement, type}];
    if (index == 0) index = add_library_function(form, *replacement, type);
    Ids operands = instruction.operands;
    operands.insert(operands.begin(), form.literal(index));
    return builder.op(Op::OpFunctionCall, instruction.type, std::move(operands));
  };
  const std::size_t own = form.functions.size();
  for (std::size_t index = 0; index < own; ++index) rewrite(form, form.functions[index], rule);
}

}  // namespace plait::shader

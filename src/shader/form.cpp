#include "shader/form.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "base/error.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

bool between(Op op, Op first, Op last) { return op >= first && op <= last; }

// The bits of the nearest 16-bit float that has this many bits of fraction.
std::uint64_t short_float_bits(double value, int fraction) {
  const int bias = (1 << (14 - fraction)) - 1;
  const std::uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  const std::uint64_t infinity = 0x7fff >> fraction << fraction;
  if (std::isnan(value)) return sign | infinity | 1U << (fraction - 1);
  if (std::isinf(value)) return sign | infinity;
  const int exponent = value == 0 ? 1 - bias : std::max(std::ilogb(value), 1 - bias);
  const auto units = std::llrint(std::ldexp(std::abs(value), fraction - exponent));
  return sign | std::min<std::uint64_t>(((exponent + bias - 1) << fraction) + units, infinity);
}

double short_float_value(std::uint64_t bits, int fraction) {
  const int bias = (1 << (14 - fraction)) - 1;
  const int exponent = static_cast<int>(bits & 0x7fff) >> fraction;
  const int units = static_cast<int>(bits) & ((1 << fraction) - 1);
  const double special = units == 0 ? INFINITY : NAN;
  const double size = exponent > 2 * bias ? special
                                          : std::ldexp(units + (exponent == 0 ? 0 : 1 << fraction),
                                                       std::max(exponent, 1) - bias - fraction);
  return (bits & 0x8000) != 0 ? -size : size;
}

int fraction_bits(const Type& short_float) { return short_float.is_bfloat16() ? 7 : 10; }

}  // namespace

Form::Form() : table_(1) {}

Id Form::add(Instruction instruction) {
  if (table_.size() >= kMostInstructions) {
    fail(Errc::unsupported, "with its calls inlined it has more than {} instructions",
         kMostInstructions);
  }
  table_.push_back(std::move(instruction));
  return id_bound() - 1;
}

Id Form::constant(const Type* scalar, std::uint64_t bits) {
  if (scalar->bits != 0 && scalar->bits < 64) bits &= (std::uint64_t{1} << scalar->bits) - 1;
  Id& known = constants_[{scalar, bits}];
  if (known == 0) known = add({.op = OpConstant, .type = scalar, .bits = bits});
  return known;
}

Id Form::real(const Type* floating, double value) {
  if (floating->bits == 64) return constant(floating, std::bit_cast<std::uint64_t>(value));
  if (floating->bits == 32) return constant(floating, std::bit_cast<Word>(float(value)));
  return constant(floating, short_float_bits(value, fraction_bits(*floating)));
}

Id Form::literal(Word value) {
  Id& known = constants_[{nullptr, value}];
  if (known == 0) known = add({.op = OpIntrinsic, .intrinsic = Intrinsic::literal, .bits = value});
  return known;
}

Id Form::string(std::string_view text) {
  const auto index = word(std::find(strings.begin(), strings.end(), text) - strings.begin());
  if (index == strings.size()) strings.emplace_back(text);
  return literal(index);
}

Id Form::variable(const Type* pointee, StorageClass storage) {
  return add({.op = OpVariable, .type = types.pointer(pointee, storage)});
}

std::optional<std::uint64_t> Form::constant_at(Id id) const {
  const Instruction& made = (*this)[id];
  return made.op == OpConstant ? std::optional(made.bits) : std::nullopt;
}

double Form::real_at(Id id) const {
  const Instruction& made = (*this)[id];
  if (made.type->bits == 64) return std::bit_cast<double>(made.bits);
  if (made.type->bits == 32) return std::bit_cast<float>(word(made.bits));
  return short_float_value(made.bits, fraction_bits(*made.type));
}

bool is_atomic(Op op) {
  return between(op, OpAtomicLoad, OpAtomicXor) || op == OpAtomicFAddEXT || op == OpAtomicFMinEXT ||
         op == OpAtomicFMaxEXT;
}

bool is_subgroup_operation(Op op) {
  return between(op, OpGroupNonUniformElect, OpGroupNonUniformQuadSwap) ||
         op == OpGroupNonUniformRotateKHR || op == OpGroupNonUniformPartitionNV ||
         op == OpGroupNonUniformQuadAllKHR || op == OpGroupNonUniformQuadAnyKHR;
}

Effect effect_of(const Instruction& instruction) {
  const Op op = instruction.op;
  if (op == OpIntrinsic || op == OpExtInst || op == OpFunctionCall) {
    return instruction.type != nullptr ? Effect::none : Effect::action;
  }
  if (between(op, OpVectorExtractDynamic, OpSampledImage) ||
      between(op, OpConvertFToU, OpBitCount) || op == OpAccessChain || op == OpImage ||
      op == OpCopyLogical || op == OpArrayLength) {
    return Effect::none;
  }
  if (op == OpLoad) return instruction.coherent ? Effect::action : Effect::reads;
  const bool image =
      between(op, OpImageSampleImplicitLod, OpImageQuerySamples) && op != OpImageWrite;
  return image || between(op, OpDPdx, OpFwidthCoarse) || is_subgroup_operation(op) ? Effect::reads
                                                                                   : Effect::action;
}

Id root_of(const Form& form, Id pointer) {
  for (;;) {
    const Instruction& made = form[pointer];
    if (made.op != OpAccessChain && made.op != OpPtrAccessChain && made.op != OpCopyObject &&
        !made.is(Intrinsic::step) && !made.is(Intrinsic::only_if)) {
      return pointer;
    }
    pointer = made[0];
  }
}

Word alignment_of(const Form& form, Id address, Word root_alignment) {
  std::uint64_t bits = root_alignment | 16;
  for (; form[address].is(Intrinsic::step); address = form[address][0]) {
    const Instruction& step = form[address];
    bits |= form.constant_at(step[1]).value_or(1) * form.literal_at(step[2]);
  }
  return Word{1} << std::countr_zero(bits);
}

Ids variables_in(const Form& form, const Nodes& nodes) {
  std::set<Id> found;
  for_each_instruction(form, nodes, [&](Id, const Instruction& instruction) {
    for (const Id operand : instruction.operands) {
      // A target may have taken the chains out of the tree.
      const Id root = form[operand].op == OpAccessChain ? root_of(form, operand) : operand;
      if (form[root].op == OpVariable) found.insert(root);
    }
  });
  return {found.begin(), found.end()};
}

}  // namespace plait::shader

// SPIR-V's subgroup operations, in terms of the four that the prelude has. A set of lanes is a u32.
#include <bit>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "compiler/cpu/program.hpp"

namespace plait::compiler::host {
namespace {

// How a reduction or a scan combines two values.
struct Combination {
  Op op;
  GLSLstd450 math = GLSLstd450Bad;
  Id identity = 0;
};

Combination combination_of(Form& form, const Instruction& instruction) {
  using enum spv::Op;
  const shader::Type* type = instruction.type;
  const auto plain = [&](Op op, std::uint64_t bits) {
    return Combination{op, GLSLstd450Bad, form.constant(type, bits)};
  };
  const std::uint64_t sign = type->is_integer() ? std::uint64_t{1} << (type->bits - 1) : 0;
  switch (instruction.op) {
    case OpGroupNonUniformIAdd:
      return plain(OpIAdd, 0);
    case OpGroupNonUniformIMul:
      return plain(OpIMul, 1);
    case OpGroupNonUniformFAdd:
      return plain(OpFAdd, 0);
    case OpGroupNonUniformFMul:
      return {OpFMul, GLSLstd450Bad, form.real(type, 1)};
    case OpGroupNonUniformSMin:
      return {OpExtInst, GLSLstd450SMin, form.constant(type, sign - 1)};
    case OpGroupNonUniformSMax:
      return {OpExtInst, GLSLstd450SMax, form.constant(type, sign)};
    case OpGroupNonUniformUMin:
      return {OpExtInst, GLSLstd450UMin, form.constant(type, ~0ULL)};
    case OpGroupNonUniformUMax:
      return {OpExtInst, GLSLstd450UMax, form.constant(type, 0)};
    case OpGroupNonUniformFMin:
      return {OpExtInst, GLSLstd450NMin, form.real(type, INFINITY)};
    case OpGroupNonUniformFMax:
      return {OpExtInst, GLSLstd450NMax, form.real(type, -INFINITY)};
    case OpGroupNonUniformBitwiseAnd:
      return plain(OpBitwiseAnd, ~0ULL);
    case OpGroupNonUniformBitwiseOr:
      return plain(OpBitwiseOr, 0);
    case OpGroupNonUniformBitwiseXor:
      return plain(OpBitwiseXor, 0);
    case OpGroupNonUniformLogicalAnd:
      return plain(OpLogicalAnd, 1);
    case OpGroupNonUniformLogicalOr:
      return plain(OpLogicalOr, 0);
    case OpGroupNonUniformLogicalXor:
      return plain(OpLogicalNotEqual, 0);
    default:
      fail(Errc::unsupported, "the CPU has no {}", name_of(instruction));
  }
}

// The index in Form::functions of each combination that has been made, by its opcode and type.
using Combiners = std::map<std::pair<Op, const shader::Type*>, Word>;

class SubgroupOperation {
 public:
  SubgroupOperation(Builder& builder, const Instruction& instruction, Combiners& combiners)
      : build_(builder), form_(builder.form), in_(instruction), combiners_(combiners) {}

  // The first operand of most is a scope.
  Id reduce() {
    using enum spv::Op;
    switch (in_.op) {
      case OpGroupNonUniformElect:
        return build_.compare(OpIEqual, lane(), first_lane());
      case OpGroupNonUniformAny:
        return any_of(ballot(in_[1]));
      case OpGroupNonUniformAll:
        return negated(any_of(ballot(negated(in_[1]))));
      case OpGroupNonUniformQuadAnyKHR:
        return any_of(both(ballot(in_[0]), cluster(4)));
      case OpGroupNonUniformQuadAllKHR:
        return negated(any_of(both(ballot(negated(in_[0])), cluster(4))));
      case OpGroupNonUniformAllEqual: {
        const Id equal = match(in_[1]);
        return build_.compare(OpIEqual, equal, ballot(form_.boolean(true)));
      }
      case OpGroupNonUniformBallot:
        return as_vector(ballot(in_[1]));
      case OpGroupNonUniformPartitionNV:
        return as_vector(match(in_[0]));
      case OpGroupNonUniformInverseBallot:
        return any_of(both(lanes_in(in_[1]), bit(lane())));
      case OpGroupNonUniformBallotBitExtract:
        return any_of(both(lanes_in(in_[1]), bit(number(2))));
      case OpGroupNonUniformBallotBitCount:
        return build_.op(OpBitCount, in_.type, {both(lanes_in(in_[2]), range())});
      case OpGroupNonUniformBallotFindLSB:
        return build_.bitcast(build_.math(GLSLstd450FindILsb, {lanes_in(in_[1])}), in_.type);
      case OpGroupNonUniformBallotFindMSB:
        return build_.bitcast(build_.math(GLSLstd450FindUMsb, {lanes_in(in_[1])}), in_.type);
      default:
        const Id source = source_lane();
        return source != 0 ? exchange(Hook::shuffle, in_.type, in_[1], source) : fold();
    }
  }

 private:
  // Zero if the operation is no kind of shuffle.
  Id source_lane() {
    using enum spv::Op;
    switch (in_.op) {
      case OpGroupNonUniformBroadcastFirst:
        return first_lane();
      case OpGroupNonUniformBroadcast:
      case OpGroupNonUniformShuffle:
        return number(2);
      case OpGroupNonUniformShuffleXor:
        return build_.binary(OpBitwiseXor, lane(), number(2));
      case OpGroupNonUniformShuffleUp:
        return build_.binary(OpISub, lane(), number(2));
      case OpGroupNonUniformShuffleDown:
        return build_.binary(OpIAdd, lane(), number(2));
      case OpGroupNonUniformQuadBroadcast:
        return in_own_cluster(4, number(2));
      case OpGroupNonUniformQuadSwap:
        return build_.binary(OpBitwiseXor, lane(), build_.binary(OpIAdd, number(2), form_.u32(1)));
      case OpGroupNonUniformRotateKHR:
        return in_own_cluster(in_.operands.size() > 3 ? cluster_size() : kSubgroupSize,
                              build_.binary(OpIAdd, lane(), number(2)));
      default:
        return 0;
    }
  }

  Id fold() {
    const Combination combination = combination_of(form_, in_);
    const auto [known, is_new] =
        combiners_.try_emplace({in_.op, in_.type}, shader::word(form_.functions.size()));
    if (is_new) {
      shader::Function& function = form_.functions.emplace_back();
      const Instruction parameter = {.op = Op::OpFunctionParameter, .type = in_.type};
      function.parameters = {form_.add(parameter), form_.add(parameter)};
      function.result = Builder(form_, function.body)
                            .emit({.op = combination.op,
                                   .type = in_.type,
                                   .operands = function.parameters,
                                   .math = combination.math});
    }
    const bool partitioned = operation() >= spv::GroupOperation::PartitionedReduceNV;
    build_hook(build_, Hook::offer, nullptr,
               {in_[2], partitioned ? both(lanes_in(in_[3]), range()) : range()});
    build_hook(build_, Hook::fold, nullptr, {combination.identity, form_.literal(known->second)});
    return build_hook(build_, Hook::result, in_.type);
  }

  spv::GroupOperation operation() const {
    return static_cast<spv::GroupOperation>(form_.literal_at(in_[1]));
  }

  // The lanes that a reduction or a scan covers.
  Id range() {
    using enum spv::GroupOperation;
    switch (operation()) {
      case InclusiveScan:
      case PartitionedInclusiveScanNV:
        return build_.built_in(spv::BuiltIn::SubgroupLeMask);
      case ExclusiveScan:
      case PartitionedExclusiveScanNV:
        return build_.built_in(spv::BuiltIn::SubgroupLtMask);
      case ClusteredReduce:
        return cluster(cluster_size());
      default:
        return form_.u32(~0U);
    }
  }

  Word cluster_size() const {
    const std::uint64_t size = form_.constant_at(in_[3]).value_or(0);
    if (!std::has_single_bit(size) || size > kSubgroupSize) {
      fail(Errc::unsupported, "the cluster size of {} must be a constant power of two up to {}",
           name_of(in_), kSubgroupSize);
    }
    return shader::word(size);
  }
  Id cluster(Word size) {
    return build_.binary(Op::OpShiftLeftLogical, form_.u32(~0U >> (kSubgroupSize - size)),
                         both(lane(), form_.u32(~(size - 1))));
  }
  Id in_own_cluster(Word size, Id place) {
    const Id first = both(lane(), form_.u32(~(size - 1)));
    return build_.binary(Op::OpBitwiseOr, first, both(place, form_.u32(size - 1)));
  }

  Id exchange(Hook hook, const shader::Type* result, Id value, Id word = 0) {
    build_hook(build_, Hook::offer, nullptr, {value, word != 0 ? word : form_.u32(0)});
    build_hook(build_, hook, nullptr, {build_.like(value, 0)});
    return build_hook(build_, Hook::result, result);
  }
  Id ballot(Id condition) { return exchange(Hook::ballot, form_.types.u32, condition); }
  Id match(Id value) {
    const shader::Type* type = form_.type_of(value);
    if (type->is_composite()) {
      Id lanes = form_.u32(~0U);
      for (Word i = 0; i < type->parts(); ++i) lanes = both(lanes, match(build_.extract(value, i)));
      return lanes;
    }
    // Halves are held as their bits, in which the two zeros would differ.
    if (type == form_.types.floating(16)) value = build_.convert(value, form_.types.f32);
    return exchange(Hook::match, form_.types.u32, value);
  }

  Id lane() { return build_.built_in(spv::BuiltIn::SubgroupLocalInvocationId); }
  Id first_lane() { return build_.math(GLSLstd450FindILsb, {ballot(form_.boolean(true))}); }
  Id number(std::size_t operand) { return build_.convert(in_[operand], form_.types.u32); }
  // No bit for a lane past the last.
  Id bit(Id index) {
    const Id inside = build_.compare(Op::OpULessThan, index, form_.u32(kSubgroupSize));
    const Id first = build_.select(inside, form_.u32(1), form_.u32(0));
    return build_.binary(Op::OpShiftLeftLogical, first, both(index, form_.u32(kSubgroupSize - 1)));
  }
  Id both(Id a, Id b) { return build_.binary(Op::OpBitwiseAnd, a, b); }
  Id any_of(Id lanes) { return build_.compare(Op::OpINotEqual, lanes, form_.u32(0)); }
  Id negated(Id condition) { return build_.op(Op::OpLogicalNot, form_.types.boolean, {condition}); }
  Id lanes_in(Id vector) { return build_.extract(vector, 0); }
  Id as_vector(Id lanes) {
    const Id none = form_.u32(0);
    return build_.op(Op::OpCompositeConstruct, in_.type, {lanes, none, none, none});
  }

  Builder& build_;
  Form& form_;
  const Instruction& in_;
  Combiners& combiners_;
};

}  // namespace

void reduce_subgroup_operations(Form& form) {
  Combiners combiners;
  rewrite(form, form.entry(), [&](Builder& builder, Id id, const Instruction& instruction) {
    if (!shader::is_subgroup_operation(instruction.op)) return id;
    return SubgroupOperation(builder, instruction, combiners).reduce();
  });
}

}  // namespace plait::compiler::host

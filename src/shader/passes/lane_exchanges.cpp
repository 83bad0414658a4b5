#include "shader/passes/lane_exchanges.hpp"

#include <array>
#include <cmath>

#include "shader/builder.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;
using spv::GroupOperation;

/// How two lanes' values are combined, and what is the result of none.
struct Combination {
  enum class Identity : std::uint8_t { zero, one, all_ones, greatest, least };

  Op group, pair;
  Identity identity = Identity::zero;
  GLSLstd450 math = GLSLstd450Bad;
};

const Combination* combination_of(Op op) {
  using enum Combination::Identity;
  static constexpr auto kAll = std::to_array<Combination>({
      {OpGroupNonUniformIAdd, OpIAdd},
      {OpGroupNonUniformFAdd, OpFAdd},
      {OpGroupNonUniformIMul, OpIMul, one},
      {OpGroupNonUniformFMul, OpFMul, one},
      {OpGroupNonUniformSMin, OpExtInst, greatest, GLSLstd450SMin},
      {OpGroupNonUniformUMin, OpExtInst, all_ones, GLSLstd450UMin},
      {OpGroupNonUniformFMin, OpExtInst, greatest, GLSLstd450NMin},
      {OpGroupNonUniformSMax, OpExtInst, least, GLSLstd450SMax},
      {OpGroupNonUniformUMax, OpExtInst, zero, GLSLstd450UMax},
      {OpGroupNonUniformFMax, OpExtInst, least, GLSLstd450NMax},
      {OpGroupNonUniformBitwiseAnd, OpBitwiseAnd, all_ones},
      {OpGroupNonUniformBitwiseOr, OpBitwiseOr},
      {OpGroupNonUniformBitwiseXor, OpBitwiseXor},
      {OpGroupNonUniformLogicalAnd, OpLogicalAnd, one},
      {OpGroupNonUniformLogicalOr, OpLogicalOr},
      {OpGroupNonUniformLogicalXor, OpLogicalNotEqual},
  });
  for (const Combination& combination : kAll) {
    if (combination.group == op) return &combination;
  }
  return nullptr;
}

Id identity_of(Form& form, const Combination& combination, const Type* type) {
  using enum Combination::Identity;
  const auto identity = combination.identity;
  if (identity == zero || identity == all_ones) {
    return form.constant(type, identity == zero ? 0 : ~std::uint64_t{0});
  }
  if (identity == one) return type->is_floating() ? form.real(type, 1) : form.constant(type, 1);
  if (type->is_floating()) return form.real(type, identity == greatest ? INFINITY : -INFINITY);
  const std::uint64_t sign = std::uint64_t{1} << (type->bits - 1);
  return form.constant(type, identity == greatest ? sign - 1 : sign);
}

class LaneExchange {
 public:
  LaneExchange(Builder& builder, const Instruction& operation)
      : b_(builder),
        form_(builder.form),
        it_(operation),
        scope_(form_.u32(word(spv::Scope::Subgroup))),
        lane_(b_.built_in(spv::BuiltIn::SubgroupLocalInvocationId)) {}

  Id rotate() {
    const Id size =
        it_.operands.size() > 3 ? as_u32(it_[3]) : b_.built_in(spv::BuiltIn::SubgroupSize);
    const Id moved = b_.binary(OpBitwiseXor, lane_, b_.binary(OpIAdd, lane_, as_u32(it_[2])));
    const Id within = b_.binary(OpBitwiseAnd, moved, b_.binary(OpISub, size, form_.u32(1)));
    return shuffle(b_, it_[1], b_.binary(OpBitwiseXor, lane_, within));
  }

  Id vote_in_quad() {
    const auto negated_for_all = [&](Id value) {
      return it_.op == OpGroupNonUniformQuadAllKHR ? b_.op(OpLogicalNot, it_.type, {value}) : value;
    };
    const Id votes = ballot(negated_for_all(it_[0]));
    Id any = form_.boolean(false);
    for (Word other = 0; other < 4; ++other) {
      const Id voter = b_.binary(OpBitwiseXor, lane_, form_.u32(other));
      any = b_.binary(OpLogicalOr, any, has_lane(b_, votes, voter));
    }
    return negated_for_all(any);
  }

  Id partition() {
    const Type* type = form_.type_of(it_[0]);
    const Op equal = type->is_floating()  ? OpFOrdEqual
                     : type->is_integer() ? OpIEqual
                                          : OpLogicalEqual;
    Ids words;
    while (words.size() < 4) {
      b_.store(words.emplace_back(form_.variable(form_.types.u32)), form_.u32(0));
    }
    for_each_active_lane(it_[0], [&](Builder& b, Id lane, Id value) {
      const Id same =
          b.binary(OpLogicalOr, b.compare(equal, value, it_[0]), b.compare(OpIEqual, lane, lane_));
      const Id bit = b.binary(OpShiftLeftLogical, b.select(same, form_.u32(1), form_.u32(0)),
                              b.binary(OpBitwiseAnd, lane, form_.u32(31)));
      for (Word at = 0; at < words.size(); ++at) {
        const Id here =
            b.compare(OpIEqual, b.binary(OpShiftRightLogical, lane, form_.u32(5)), form_.u32(at));
        b.store(words[at],
                b.binary(OpBitwiseOr, b.load(words[at]), b.select(here, bit, form_.u32(0))));
      }
    });
    for (Id& each : words) each = b_.load(each);
    return b_.op(OpCompositeConstruct, it_.type, std::move(words));
  }

  Id combine(const Combination& combination, GroupOperation kind) {
    using enum GroupOperation;
    const Id total = form_.variable(it_.type);
    b_.store(total, identity_of(form_, combination, it_.type));
    for_each_active_lane(b_.bitcast(it_[2], it_.type), [&](Builder& b, Id lane, Id value) {
      Id counts = kind >= PartitionedReduceNV ? has_lane(b, it_[3], lane) : form_.boolean(true);
      if (kind == ClusteredReduce) {
        counts = b.compare(OpULessThan, b.binary(OpBitwiseXor, lane, lane_), it_[3]);
      } else if (kind != Reduce && kind != PartitionedReduceNV) {
        const bool inclusive = kind == InclusiveScan || kind == PartitionedInclusiveScanNV;
        counts = b.binary(OpLogicalAnd, counts,
                          b.compare(inclusive ? OpULessThanEqual : OpULessThan, lane, lane_));
      }
      const Id before = b.load(total);
      const Id after = b.emit({combination.pair, it_.type, {before, value}, combination.math});
      b.store(total, b.select(counts, after, before));
    });
    return b_.load(total);
  }

 private:
  Id as_u32(Id value) { return b_.convert(value, form_.types.u32); }
  Id ballot(Id condition) {
    return b_.op(OpGroupNonUniformBallot, form_.types.vector(form_.types.u32, 4),
                 {scope_, condition});
  }
  Id has_lane(Builder& b, Id lanes, Id lane) const {
    return b.op(OpGroupNonUniformBallotBitExtract, form_.types.boolean, {scope_, lanes, lane});
  }
  Id shuffle(Builder& b, Id value, Id lane) const {
    return b.op(OpGroupNonUniformShuffle, form_.type_of(value), {scope_, value, lane});
  }

  // All active lanes take the same turns. `body` gets a lane's number, and its `value`.
  void for_each_active_lane(Id value, const std::function<void(Builder&, Id, Id)>& body) {
    const Id active = ballot(form_.boolean(true)), size = b_.built_in(spv::BuiltIn::SubgroupSize);
    const Id counter = form_.variable(form_.types.u32);
    b_.store(counter, form_.u32(0));
    b_.loop([&](Builder& turn, Label done) {
      const Id lane = turn.load(counter);
      turn.branch(turn.compare(OpULessThan, lane, size), {},
                  [&](Builder& last) { last.exit(done); });
      turn.branch(has_lane(turn, active, lane),
                  [&](Builder& in) { body(in, lane, shuffle(in, value, lane)); });
      turn.store(counter, turn.binary(OpIAdd, lane, form_.u32(1)));
    });
  }

  Builder& b_;
  Form& form_;
  const Instruction& it_;
  Id scope_, lane_;
};

}  // namespace

void define_lane_exchanges(Form& form, bool (*target_lacks)(const Instruction&, GroupOperation)) {
  rewrite(form, form.entry(), [&](Builder& b, Id id, Instruction& one) {
    if (one.op == OpGroupNonUniformRotateKHR) return LaneExchange(b, one).rotate();
    if (one.op == OpGroupNonUniformPartitionNV) return LaneExchange(b, one).partition();
    if (one.op == OpGroupNonUniformQuadAllKHR || one.op == OpGroupNonUniformQuadAnyKHR) {
      return LaneExchange(b, one).vote_in_quad();
    }
    const Combination* combination = combination_of(one.op);
    if (combination == nullptr) return id;
    const GroupOperation kind{form.literal_at(one[1])};
    const bool lacked = kind >= GroupOperation::PartitionedReduceNV ||
                        (target_lacks != nullptr && target_lacks(one, kind));
    return lacked ? LaneExchange(b, one).combine(*combination, kind) : id;
  });
}

}  // namespace plait::shader

#include "compiler/cuda_like/subgroups.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/error.hpp"

namespace plait::compiler {
namespace {

using shader::Id;
using shader::Op;

// What the subgroup operations from OpGroupNonUniformIAdd on do to two values, in SPIR-V's order.
struct Combination {
  enum class Identity : std::uint8_t { zero, one, all_bits, most, least };
  Op op;
  GLSLstd450 math;
  Identity identity;
  const char* in_hardware = nullptr;  // For 32 bits, from sm_80 on.
};

Combination combination_of(Op operation) {
  using enum Combination::Identity;
  constexpr auto kCombinations = std::to_array<Combination>({
      {Op::OpIAdd, GLSLstd450Bad, zero, "add"},
      {Op::OpFAdd, GLSLstd450Bad, zero},
      {Op::OpIMul, GLSLstd450Bad, one},
      {Op::OpFMul, GLSLstd450Bad, one},
      {Op::OpExtInst, GLSLstd450SMin, most, "min"},
      {Op::OpExtInst, GLSLstd450UMin, all_bits, "min"},
      {Op::OpExtInst, GLSLstd450NMin, most},
      {Op::OpExtInst, GLSLstd450SMax, least, "max"},
      {Op::OpExtInst, GLSLstd450UMax, zero, "max"},
      {Op::OpExtInst, GLSLstd450NMax, least},
      {Op::OpBitwiseAnd, GLSLstd450Bad, all_bits, "and"},
      {Op::OpBitwiseOr, GLSLstd450Bad, zero, "or"},
      {Op::OpBitwiseXor, GLSLstd450Bad, zero, "xor"},
      {Op::OpLogicalAnd, GLSLstd450Bad, one},
      {Op::OpLogicalOr, GLSLstd450Bad, zero},
      {Op::OpLogicalNotEqual, GLSLstd450Bad, zero},
  });
  return kCombinations.at(shader::word(operation) - shader::word(Op::OpGroupNonUniformIAdd));
}

Id identity_of(shader::Form& form, const shader::Type* type, Combination::Identity identity) {
  using enum Combination::Identity;
  if (identity == zero) return form.constant(type, 0);
  if (type->is_floating()) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return form.real(type, identity == one ? 1 : identity == most ? kInfinity : -kInfinity);
  }
  if (identity == one) return form.constant(type, 1);
  const std::uint64_t all = ~std::uint64_t{0} >> (64 - type->bits);
  return form.constant(type, identity == all_bits ? all : all / 2 + (identity == least ? 1 : 0));
}

class SubgroupCall {
 public:
  SubgroupCall(c::Printer& printer, shader::Form& form, Id id)
      : printer_(printer),
        form_(form),
        call_(form[id]),
        lanes_(text("plait_lanes({})", printer.name(call_.operands.back()))) {}

  std::string expression() {
    const Op op = call_.op;
    if (op >= Op::OpGroupNonUniformIAdd && op <= Op::OpGroupNonUniformLogicalXor) return combined();
    switch (op) {
      case Op::OpGroupNonUniformElect:
        return text("plait_lane() == {}", first_lane());
      case Op::OpGroupNonUniformAll:
        return text("__all_sync({}, {})", lanes_, operand(1));
      case Op::OpGroupNonUniformAny:
        return text("__any_sync({}, {})", lanes_, operand(1));
      case Op::OpGroupNonUniformAllEqual:
        return all_equal();
      case Op::OpGroupNonUniformBroadcastFirst:
        return shuffle("", first_lane());
      case Op::OpGroupNonUniformBroadcast:
      case Op::OpGroupNonUniformShuffle:
        return shuffle("", operand(2));
      case Op::OpGroupNonUniformShuffleXor:
        return shuffle("_xor", operand(2));
      case Op::OpGroupNonUniformShuffleUp:
        return shuffle("_up", operand(2));
      case Op::OpGroupNonUniformShuffleDown:
        return shuffle("_down", operand(2));
      case Op::OpGroupNonUniformQuadSwap:
        return shuffle("_xor", operand(2) + " + 1");
      case Op::OpGroupNonUniformQuadBroadcast:
        return shuffle("", text("(plait_lane() & (PLAIT_WAVE - 4)) | ({} & 3)", operand(2)));
      case Op::OpGroupNonUniformRotateKHR:
        return shuffle("", text("(plait_lane() & ~({0} - 1)) | ((plait_lane() + {1}) & ({0} - 1))",
                                call_.operands.size() > 4 ? operand(3) : "PLAIT_WAVE", operand(2)));
      case Op::OpGroupNonUniformQuadAllKHR:
        return in_quad("!" + operand(0)) + " == 0";
      case Op::OpGroupNonUniformQuadAnyKHR:
        return in_quad(operand(0)) + " != 0";
      case Op::OpGroupNonUniformBallot:
        return as_ballot(text("__ballot_sync({}, {})", lanes_, operand(1)));
      case Op::OpGroupNonUniformPartitionNV:
        return as_ballot(text("plait_match({}, {})", lanes_, operand(0)));
      case Op::OpGroupNonUniformInverseBallot:
        return text("{} >> plait_lane() & 1", ballot(1));
      case Op::OpGroupNonUniformBallotBitExtract:
        return text("{1} < PLAIT_WAVE && ({0} >> {1} & 1)", ballot(1), operand(2));
      case Op::OpGroupNonUniformBallotBitCount:
        return text("plait_count_bits({} & {})", ballot(2), scanned_lanes());
      case Op::OpGroupNonUniformBallotFindLSB:
        return text("plait_lowest_bit({})", ballot(1));
      case Op::OpGroupNonUniformBallotFindMSB:
        return text("plait_highest_bit({})", ballot(1));
      default:
        fail(Errc::unsupported, "this back end has no {}", name_of(call_));
    }
  }

 private:
  std::string operand(std::size_t index) { return printer_.name(call_[index]); }
  std::string ballot(std::size_t index) {
    return text("plait_native_lanes_of({})", operand(index));
  }
  std::string first_lane() const { return text("plait_lowest_bit({})", lanes_); }
  spv::GroupOperation extent() const {
    return static_cast<spv::GroupOperation>(form_.literal_at(call_[1]));
  }

  static std::string as_ballot(const std::string& mask) { return text("plait_votes_of({})", mask); }
  std::string shuffle(const char* kind, const std::string& other) {
    return text("plait_shuffle{}({}, {}, {})", kind, lanes_, operand(1), other);
  }
  std::string in_quad(const std::string& condition) const {
    return text("(__ballot_sync({}, {}) >> (plait_lane() & (PLAIT_WAVE - 4)) & 15)", lanes_,
                condition);
  }

  // The lanes that a reduction or a scan may take in.
  const char* scanned_lanes() const {
    using enum spv::GroupOperation;
    const spv::GroupOperation kind = extent();
    if (kind == InclusiveScan || kind == PartitionedInclusiveScanNV) {
      return "((plait_lanes(2) << plait_lane()) - 1)";
    }
    const bool exclusive = kind == ExclusiveScan || kind == PartitionedExclusiveScanNV;
    return exclusive ? "((plait_lanes(1) << plait_lane()) - 1)" : "plait_all_lanes";
  }

  // A function of two values of `type`.
  std::string lambda(const shader::Type* type, Op op, GLSLstd450 math, const shader::Type* result) {
    const Id left = form_.add({.op = Op::OpFunctionParameter, .type = type});
    const Id right = form_.add({.op = Op::OpFunctionParameter, .type = type});
    const Id both = form_.add({.op = op, .type = result, .operands = {left, right}, .math = math});
    return text("[]({0} {1}, {0} {2}) {{ return {3}; }}", c::type_name(type), printer_.name(left),
                printer_.name(right), printer_.expression(both));
  }

  std::string all_equal() {
    const shader::Type* type = form_.type_of(call_[1]);
    if (!type->is_floating()) return text("plait_match({0}, {1}) == {0}", lanes_, operand(1));
    return text("__all_sync({}, {}({}, {}))", lanes_,
                lambda(type, Op::OpFOrdEqual, GLSLstd450Bad, form_.types.boolean), operand(1),
                shuffle("", first_lane()));
  }

  std::string combined() {
    using enum spv::GroupOperation;
    const Combination how = combination_of(call_.op);
    const shader::Type* type = call_.type;
    const spv::GroupOperation kind = extent();
    const std::string combine = lambda(type, how.op, how.math, type);
    if (kind == Reduce && how.in_hardware != nullptr && type->bits == 32) {
      const bool with_sign = how.math == GLSLstd450SMin || how.math == GLSLstd450SMax;
      return text("plait_reduce_word(__reduce_{}_sync, {}, {}, {}, {})", how.in_hardware,
                  with_sign ? "i32" : "u32", lanes_, operand(2), combine);
    }
    if (kind == Reduce || kind == ClusteredReduce) {
      const std::uint64_t cluster = kind == Reduce ? 64 : form_.constant_at(call_[3]).value_or(0);
      if (!std::has_single_bit(cluster)) {
        fail(Errc::unsupported, "the size of a cluster must be a constant power of two");
      }
      return text("plait_reduce<{}>({}, {}, {})", std::min<std::uint64_t>(cluster, 64), lanes_,
                  operand(2), combine);
    }
    const std::string identity = printer_.name(identity_of(form_, type, how.identity));
    if (kind == InclusiveScan || kind == ExclusiveScan) {
      return text("plait_scan<{}>({}, {}, {}, {})", kind == InclusiveScan, lanes_, operand(2),
                  identity, combine);
    }
    return text("plait_gather({}, {} & {}, {}, {}, {})", lanes_, ballot(3), scanned_lanes(),
                operand(2), identity, combine);
  }

  c::Printer& printer_;
  shader::Form& form_;
  const shader::Instruction& call_;
  const std::string lanes_;
};

}  // namespace

std::string subgroup_expression(c::Printer& printer, shader::Form& form, Id id) {
  return SubgroupCall(printer, form, id).expression();
}

}  // namespace plait::compiler

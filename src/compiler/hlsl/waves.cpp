// Subgroup operations, as the wave functions of shader model 6.0.
#include "compiler/hlsl/printer.hpp"

namespace plait::compiler::hlsl {
namespace {

using spv::BuiltIn;
using spv::GroupOperation;

struct WaveFunction {
  const char* name;
  const char* scan_operator = nullptr;  ///< Null if HLSL has no such scan.
  bool is_signed = false;
};

const std::map<Op, WaveFunction> kWaveFunctions = {
    {Op::OpGroupNonUniformIAdd, {"Sum", "+"}},
    {Op::OpGroupNonUniformFAdd, {"Sum", "+"}},
    {Op::OpGroupNonUniformIMul, {"Product", "*"}},
    {Op::OpGroupNonUniformFMul, {"Product", "*"}},
    {Op::OpGroupNonUniformSMin, {"Min", nullptr, true}},
    {Op::OpGroupNonUniformUMin, {"Min"}},
    {Op::OpGroupNonUniformFMin, {"Min"}},
    {Op::OpGroupNonUniformSMax, {"Max", nullptr, true}},
    {Op::OpGroupNonUniformUMax, {"Max"}},
    {Op::OpGroupNonUniformFMax, {"Max"}},
    {Op::OpGroupNonUniformBitwiseAnd, {"BitAnd"}},
    {Op::OpGroupNonUniformBitwiseOr, {"BitOr"}},
    {Op::OpGroupNonUniformBitwiseXor, {"BitXor"}},
    {Op::OpGroupNonUniformLogicalAnd, {"BitAnd"}},
    {Op::OpGroupNonUniformLogicalOr, {"BitOr"}},
    {Op::OpGroupNonUniformLogicalXor, {"BitXor"}},
};

// The lane that each reads from, given its last operand.
const std::map<Op, const char*> kSourceLanes = {
    {Op::OpGroupNonUniformBroadcast, "{}"},
    {Op::OpGroupNonUniformShuffle, "{}"},
    {Op::OpGroupNonUniformShuffleXor, "WaveGetLaneIndex() ^ {}"},
    {Op::OpGroupNonUniformShuffleUp, "WaveGetLaneIndex() - {}"},
    {Op::OpGroupNonUniformShuffleDown, "WaveGetLaneIndex() + {}"},
    {Op::OpGroupNonUniformQuadBroadcast, "(WaveGetLaneIndex() & ~3u) | {}"},
    {Op::OpGroupNonUniformQuadSwap, "WaveGetLaneIndex() ^ ({} + 1u)"},
};

// Of the operands that follow the scope.
const std::map<Op, const char*> kVotes = {
    {Op::OpGroupNonUniformElect, "WaveIsFirstLane()"},
    {Op::OpGroupNonUniformAll, "WaveActiveAllTrue({})"},
    {Op::OpGroupNonUniformAny, "WaveActiveAnyTrue({})"},
    {Op::OpGroupNonUniformBallot, "WaveActiveBallot({})"},
    {Op::OpGroupNonUniformInverseBallot, "plait_has_lane({}, WaveGetLaneIndex())"},
    {Op::OpGroupNonUniformBallotBitExtract, "plait_has_lane({}, {})"},
    {Op::OpGroupNonUniformBallotFindLSB, "plait_first_lane({} & plait_all_lanes())"},
    {Op::OpGroupNonUniformBallotFindMSB, "plait_last_lane({} & plait_all_lanes())"},
};

constexpr const char* kLanesBefore = "plait_lanes_below(WaveGetLaneIndex())";
constexpr const char* kLanesUpToOwn = "plait_lanes_below(WaveGetLaneIndex() + 1u)";

}  // namespace

// Lanes exchange only words, which every device can do.
bool lacks_wave_function(const Instruction& operation, GroupOperation kind) {
  if (operation.type->bits == 64 || kind == GroupOperation::ClusteredReduce) return true;
  return kind != GroupOperation::Reduce && kWaveFunctions.at(operation.op).scan_operator == nullptr;
}

std::string Printer::exchange(Id operand, const char* function, const std::string& lane) {
  const Type* scalar = form_.type_of(operand);
  if (!scalar->is_scalar()) lacks(text("{} of {}", function, to_text(*scalar)));
  const std::string bits = to_bits(scalar, value(operand));
  const auto moved = [&](const std::string& word) {
    return text("{}({}{}{})", function, word, lane.empty() ? "" : ", ", lane);
  };
  if (scalar->bits != 64) return from_bits(scalar, moved(bits));
  return from_bits(scalar, text("plait_join({}, {})", moved(text("uint({})", bits)),
                                moved(text("uint({} >> 32)", bits))));
}

std::string Printer::combination(const Instruction& operation) {
  const WaveFunction& function = kWaveFunctions.at(operation.op);
  const GroupOperation kind{form_.literal_at(operation[1])};
  std::string own = function.is_signed ? signed_value(operation[2]) : value(operation[2]);
  if (operation.type == form_.types.boolean) own = to_bits(operation.type, own);
  std::string result = text("Wave{}{}({})", kind == GroupOperation::Reduce ? "Active" : "Prefix",
                            function.name, own);
  if (kind == GroupOperation::InclusiveScan) result += text(" {} {}", function.scan_operator, own);
  return rounded(operation.type, text("{}({})", type(operation.type), result));
}

std::string Printer::wave_operation(const Instruction& operation) {
  const Op op = operation.op;
  const auto at = [&](std::size_t index) {
    return index < operation.operands.size() ? value(operation[index]) : "";
  };
  if (kWaveFunctions.contains(op)) return combination(operation);
  if (const auto found = kSourceLanes.find(op); found != kSourceLanes.end()) {
    const std::string given = u32_value(operation[2]);
    return exchange(operation[1], "WaveReadLaneAt",
                    vformat_text(found->second, fmt::make_format_args(given)));
  }
  if (const auto found = kVotes.find(op); found != kVotes.end()) {
    const std::string first = at(1), second = at(2);
    return vformat_text(found->second, fmt::make_format_args(first, second));
  }
  if (op == Op::OpGroupNonUniformBroadcastFirst) return exchange(operation[1], "WaveReadLaneFirst");
  if (op == Op::OpGroupNonUniformAllEqual) {
    return text("WaveActiveAllTrue({} == {})", at(1), exchange(operation[1], "WaveReadLaneFirst"));
  }
  if (op != Op::OpGroupNonUniformBallotBitCount) lacks(name_of(operation));
  const GroupOperation kind{form_.literal_at(operation[1])};
  return text("plait_count_lanes({} & {})", at(2),
              kind == GroupOperation::Reduce          ? "plait_all_lanes()"
              : kind == GroupOperation::InclusiveScan ? kLanesUpToOwn
                                                      : kLanesBefore);
}

std::string Printer::wave_value(BuiltIn which, Word lane) {
  const auto word_of = [&](const std::string& lanes) {
    return text("({}).{}", lanes, "xyzw"[lane % 4]);
  };
  const auto [x, y, z] = signature_.group_size;
  switch (which) {
    case BuiltIn::SubgroupSize:
      return "WaveGetLaneCount()";
    case BuiltIn::SubgroupLocalInvocationId:
      return "WaveGetLaneIndex()";
    // Shader model 6.0 does not number waves. Devices fill them in order from a group of one row.
    case BuiltIn::SubgroupId:
      return system_value(BuiltIn::LocalInvocationId) + ".x / WaveGetLaneCount()";
    case BuiltIn::NumSubgroups:
      return text("{}u / WaveGetLaneCount() + 1u", x * y * z - 1);
    case BuiltIn::SubgroupEqMask:
      return word_of(text("{} ^ {}", kLanesBefore, kLanesUpToOwn));
    case BuiltIn::SubgroupLtMask:
      return word_of(kLanesBefore);
    case BuiltIn::SubgroupLeMask:
      return word_of(kLanesUpToOwn);
    case BuiltIn::SubgroupGeMask:
      return word_of(text("plait_all_lanes() & ~{}", kLanesBefore));
    case BuiltIn::SubgroupGtMask:
      return word_of(text("plait_all_lanes() & ~{}", kLanesUpToOwn));
    default:
      return {};
  }
}

}  // namespace plait::compiler::hlsl

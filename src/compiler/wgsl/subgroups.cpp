#include "compiler/wgsl/subgroups.hpp"

#include <array>

#include "compiler/wgsl/atomics.hpp"

namespace plait::compiler::wgsl_text {
namespace {

using spv::GroupOperation;

struct Combination {
  std::string_view name;  ///< In WGSL's functions.
  const char* formula;
  enum class Identity : std::uint8_t { zero, one, greatest, least } identity = Identity::zero;
  bool is_signed = false;
};
using Identity = Combination::Identity;

const std::map<Op, Combination> kCombinations = {
    {Op::OpGroupNonUniformIAdd, {"Add", "{} + {}"}},
    {Op::OpGroupNonUniformFAdd, {"Add", "{} + {}"}},
    {Op::OpGroupNonUniformIMul, {"Mul", "{} * {}", Identity::one}},
    {Op::OpGroupNonUniformFMul, {"Mul", "{} * {}", Identity::one}},
    {Op::OpGroupNonUniformSMin, {"Min", "min({}, {})", Identity::greatest, true}},
    {Op::OpGroupNonUniformUMin, {"Min", "min({}, {})", Identity::greatest}},
    {Op::OpGroupNonUniformFMin, {"Min", "min({}, {})", Identity::greatest}},
    {Op::OpGroupNonUniformSMax, {"Max", "max({}, {})", Identity::least, true}},
    {Op::OpGroupNonUniformUMax, {"Max", "max({}, {})", Identity::least}},
    {Op::OpGroupNonUniformFMax, {"Max", "max({}, {})", Identity::least}},
    {Op::OpGroupNonUniformBitwiseAnd, {"And", "{} & {}", Identity::greatest}},
    {Op::OpGroupNonUniformBitwiseOr, {"Or", "{} | {}"}},
    {Op::OpGroupNonUniformBitwiseXor, {"Xor", "{} ^ {}"}},
    {Op::OpGroupNonUniformLogicalAnd, {"And", "{} & {}", Identity::one}},
    {Op::OpGroupNonUniformLogicalOr, {"Or", "{} | {}"}},
    {Op::OpGroupNonUniformLogicalXor, {"Xor", "{} ^ {}"}},
};

const std::map<Op, const char*> kShuffles = {
    {Op::OpGroupNonUniformBroadcast, "subgroupShuffle"},
    {Op::OpGroupNonUniformShuffle, "subgroupShuffle"},
    {Op::OpGroupNonUniformShuffleXor, "subgroupShuffleXor"},
    {Op::OpGroupNonUniformShuffleUp, "subgroupShuffleUp"},
    {Op::OpGroupNonUniformShuffleDown, "subgroupShuffleDown"},
};

constexpr const char* kBallots = R"(fn plait_lanes_below(lane: u32) -> vec4<u32> {
  let starts = vec4(0u, 32u, 64u, 96u);
  let count = max(vec4(lane), starts) - starts;
  return select((vec4(1u) << (count % 32u)) - 1u, vec4(0xffffffffu), count >= vec4(32u));
}
fn plait_has_lane(lanes: vec4<u32>, lane: u32) -> bool {
  return ((lanes[lane / 32u % 4u] >> (lane % 32u)) & 1u) != 0u;
}
fn plait_count_lanes(lanes: vec4<u32>) -> u32 { return dot(countOneBits(lanes), vec4(1u)); }
fn plait_first_lane(lanes: vec4<u32>) -> u32 {
  let first = firstTrailingBit(lanes) | vec4(0u, 32u, 64u, 96u);
  return min(min(first.x, first.y), min(first.z, first.w));
}
fn plait_last_lane(lanes: vec4<u32>) -> u32 {
  let last = bitcast<vec4<i32>>(firstLeadingBit(lanes) | vec4(0u, 32u, 64u, 96u));
  return bitcast<u32>(max(max(last.x, last.y), max(last.z, last.w)));
})";

std::uint64_t identity_bits(const Combination& combination, const Type* type) {
  const bool wide = type->bits == 64;
  const std::uint64_t sign = std::uint64_t{1} << (wide ? 63 : 31);
  const std::uint64_t infinity = wide ? 0x7ff0000000000000 : 0x7f800000;
  switch (combination.identity) {
    case Identity::one:
      if (!type->is_floating()) return 1;
      return wide ? 0x3ff0000000000000 : 0x3f800000;
    case Identity::greatest:
      if (type->is_floating()) return infinity;
      return combination.is_signed ? sign - 1 : sign | (sign - 1);
    case Identity::least:
      if (type->is_floating()) return sign | infinity;
      return combination.is_signed ? sign : 0;
    default:
      return 0;
  }
}

class SubgroupOperation {
 public:
  SubgroupOperation(Code& code, Entry& entry, Id id)
      : code_(code), form_(code.form), entry_(entry), id_(id), instruction_(form_[id]) {}

  std::string expression() {
    const Op op = instruction_.op;
    if (const auto found = kCombinations.find(op); found != kCombinations.end()) {
      return combine(found->second);
    }
    if (const auto found = kShuffles.find(op); found != kShuffles.end()) {
      return move(found->second, code_.u32_value(instruction_[2]));
    }
    switch (op) {
      case Op::OpGroupNonUniformElect:
        return "subgroupExclusiveAdd(1u) == 0u";
      case Op::OpGroupNonUniformAll:
        return text("subgroupAll({})", at(1));
      case Op::OpGroupNonUniformAny:
        return text("subgroupAny({})", at(1));
      case Op::OpGroupNonUniformAllEqual:
        return text("subgroupAll({} == {})", at(1), move("subgroupBroadcastFirst", ""));
      case Op::OpGroupNonUniformBroadcastFirst:
        return move("subgroupBroadcastFirst", "");
      case Op::OpGroupNonUniformBallot:
        return text("subgroupBallot({})", at(1));
      case Op::OpGroupNonUniformQuadBroadcast:
        return move("subgroupShuffle", text("({} & ~3u) | {}", lane(), at(2)));
      case Op::OpGroupNonUniformQuadSwap:
        return move("subgroupShuffleXor", at(2) + " + 1u");
      default:
        code_.add_global(kBallots);
        return on_ballot();
    }
  }

  // Nothing, unless the system value is a mask.
  std::string mask() {
    const auto below = [&](const char* more) {
      code_.add_global(kBallots);
      return text("plait_lanes_below({}{})", lane(), more);
    };
    const auto from = [&](const char* more) {
      return text("(plait_lanes_below({}) & ~{})", size(), below(more));
    };
    const std::string word = text("[{}]", form_.literal_at(instruction_[1]));
    switch (static_cast<spv::BuiltIn>(form_.literal_at(instruction_[0]))) {
      case spv::BuiltIn::SubgroupEqMask:
        return text("({} ^ {}){}", below(""), below(" + 1u"), word);
      case spv::BuiltIn::SubgroupLtMask:
        return below("") + word;
      case spv::BuiltIn::SubgroupLeMask:
        return below(" + 1u") + word;
      case spv::BuiltIn::SubgroupGeMask:
        return from("") + word;
      case spv::BuiltIn::SubgroupGtMask:
        return from(" + 1u") + word;
      default:
        return {};
    }
  }

 private:
  std::string at(std::size_t index) { return code_.value(instruction_[index]); }
  std::string lane() { return entry_.built_in(spv::BuiltIn::SubgroupLocalInvocationId); }
  std::string size() { return entry_.built_in(spv::BuiltIn::SubgroupSize); }
  GroupOperation operation() const {
    return static_cast<GroupOperation>(form_.literal_at(instruction_[1]));
  }

  // Lanes exchange only 32-bit words, which every device can do.
  std::string move(const char* function, const std::string& argument, std::size_t operand = 1) {
    const Type* type = form_.type_of(instruction_[operand]);
    if (!type->is_scalar()) lacks(text("{} of {}", name_of(instruction_), to_text(*type)));
    const std::string bits = code_.to_bits(type, at(operand));
    const auto moved = [&](const std::string& word) {
      return text("{}({}, {})", function, word, argument);
    };
    if (type->bits != 64) return code_.from_bits(type, moved(bits));
    return code_.from_bits(type,
                           text("((u64({}) << 32u) | u64({}))", moved(text("u32({} >> 32u)", bits)),
                                moved(text("u32({})", bits))));
  }

  // Runs `statement` in all active lanes for each active `lane`, whose operand is `other`.
  void for_each_lane(std::size_t operand, const std::string& statement) {
    code_.add_global(kBallots);
    code_.line("let lanes{} = subgroupBallot(true);", id_);
    code_.line("for (var lane = 0u; lane < {}; lane++) {{", size());
    code_.line("if plait_has_lane(lanes{}, lane) {{", id_);
    code_.line("let other = {};", move("subgroupShuffle", "lane", operand));
    code_.line("{}", statement);
    code_.line("}}");
    code_.line("}}");
  }

  // Whether `lane` takes part in this lane's result.
  std::string takes_part() {
    switch (operation()) {
      case GroupOperation::Reduce:
        return "true";
      case GroupOperation::InclusiveScan:
        return "lane <= " + lane();
      case GroupOperation::ExclusiveScan:
        return "lane < " + lane();
      default:
        return text("lane / {0} == {1} / {0}", at(3), lane());
    }
  }

  // Bools are combined as u32, and halves as f32.
  std::string combine(const Combination& combination) {
    const Type* own = instruction_.type;
    const Type* type = own;
    if (own->bits < 32) type = own->is_floating() ? form_.types.f32 : form_.types.u32;
    const Cell view = {type->bits, combination.is_signed};
    const auto widened = [&](const std::string& value) {
      return view.wrap(text("{}({})", code_.type(type), value));
    };
    const GroupOperation kind = operation();
    const bool scans =
        kind == GroupOperation::InclusiveScan || kind == GroupOperation::ExclusiveScan;
    std::string result = text("total{}", id_);
    const bool has_scan = combination.name == "Add" || combination.name == "Mul";
    // wgpu does not ask Vulkan for subgroup operations on 64 bits.
    if (type->bits == 32 && (kind == GroupOperation::Reduce || (scans && has_scan))) {
      constexpr std::array kKinds = {"", "Inclusive", "Exclusive"};
      result =
          text("subgroup{}{}({})", kKinds.at(shader::word(kind)), combination.name, widened(at(2)));
    } else {
      code_.line("let start{} = {};", id_,
                 integer_literal(type->bits, identity_bits(combination, type)));
      code_.line("var {} = {};", result, view.wrap(code_.from_bits(type, text("start{}", id_))));
      const std::string other = widened("other");
      for_each_lane(2,
                    text("if {} {{ {} = {}; }}", takes_part(), result,
                         vformat_text(combination.formula, fmt::make_format_args(result, other))));
    }
    return text("{}({})", code_.type(own), view.unwrap(result));
  }

  std::string on_ballot() {
    const auto below = [&](std::size_t index, const std::string& end) {
      return text("{} & plait_lanes_below({})", at(index), end);
    };
    switch (instruction_.op) {
      case Op::OpGroupNonUniformInverseBallot:
        return text("plait_has_lane({}, {})", at(1), lane());
      case Op::OpGroupNonUniformBallotBitExtract:
        return text("plait_has_lane({}, {})", at(1), at(2));
      case Op::OpGroupNonUniformBallotFindLSB:
        return text("plait_first_lane({})", below(1, size()));
      case Op::OpGroupNonUniformBallotFindMSB:
        return text("plait_last_lane({})", below(1, size()));
      case Op::OpGroupNonUniformBallotBitCount: {
        const char* more = operation() == GroupOperation::InclusiveScan ? " + 1u" : "";
        return text("plait_count_lanes({})",
                    below(2, operation() == GroupOperation::Reduce ? size() : lane() + more));
      }
      default:
        lacks(name_of(instruction_));
    }
  }

  Code& code_;
  const Form& form_;
  Entry& entry_;
  Id id_;
  const Instruction& instruction_;
};

}  // namespace

bool print_subgroup_operation(Code& code, Entry& entry, Id id) {
  const Instruction& instruction = code.form[id];
  SubgroupOperation operation(code, entry, id);
  std::string expression;
  if (instruction.is(Intrinsic::built_in)) expression = operation.mask();
  if (shader::is_subgroup_operation(instruction.op)) expression = operation.expression();
  if (!expression.empty()) code.define(id, expression);
  return !expression.empty();
}

}  // namespace plait::compiler::wgsl_text

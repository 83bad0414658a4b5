#include "shader/precondition_writer.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <unordered_map>

#include "shader/integers.hpp"
#include "shader/precondition.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

// For a minimum or a maximum, the comparison that holds if it is the first operand.
std::optional<Op> comparison_of_extreme(const Instruction& one) {
  if (one.is(GLSLstd450UMin)) return OpULessThan;
  if (one.is(GLSLstd450UMax)) return OpUGreaterThan;
  if (one.is(GLSLstd450SMin)) return OpSLessThan;
  if (one.is(GLSLstd450SMax)) return OpSGreaterThan;
  return std::nullopt;
}

class PreconditionWriter {
 public:
  explicit PreconditionWriter(const Form& form) : form_(form) {}

  Word step_of(Id id) {
    if (const auto found = written_.find(id); found != written_.end()) return found->second;
    const Word step = write(form_[id]);
    return written_[id] = step;
  }

  std::vector<PreconditionStep> steps;
  bool is_complete = true;

 private:
  static std::uint8_t width(const Type& type) { return std::max<std::uint8_t>(type.bits, 1); }

  Word add(Op op, std::uint8_t from, std::uint8_t to, Word a, Word b = 0, Word c = 0) {
    const auto [found, is_new] =
        added_.try_emplace({word(op), from, to, a, b, c}, word(steps.size()));
    if (is_new) steps.push_back({static_cast<std::uint16_t>(op), from, to, a, b, c});
    return found->second;
  }

  Word write(const Instruction& one) {
    const std::uint8_t to = width(*one.type);
    if (one.op == OpConstant) return add(OpConstant, to, to, word(one.bits), word(one.bits >> 32));
    if (!runs_on_host(form_, one)) {
      is_complete = false;
      return 0;
    }
    if (one.is(Intrinsic::argument)) {
      const Word parameter = form_.literal_at(one[0]);
      const Word start = parameter != kHeader ? form_.signature.placements.at(parameter).offset : 0;
      return add(OpLoad, to, to, start + word(form_[one[1]].bits));
    }
    const Word first = step_of(one[0]), last = step_of(one.operands.back());
    if (one.op == OpBitcast) return first;
    if (one.op == OpSelect) return add(OpSelect, to, to, first, step_of(one[1]), last);
    if (const auto comparison = comparison_of_extreme(one)) {
      return add(OpSelect, to, to, add(*comparison, to, 1, first, last), first, last);
    }
    return add(one.op, width(*form_.type_of(one[0])), to, first, last);
  }

  const Form& form_;
  std::unordered_map<Id, Word> written_;
  std::map<std::array<Word, 6>, Word> added_;  ///< Equal steps are written once.
};

}  // namespace

bool runs_on_host(const Form& form, const Instruction& one) {
  const auto is_whole = [&](const Type* type) {
    return type != nullptr && (type->is_integer() || type == form.types.boolean);
  };
  if (!is_whole(one.type)) return false;
  if (one.is(Intrinsic::argument)) return form.constant_at(one[1]).has_value();
  return std::ranges::all_of(one.operands, [&](Id id) { return is_whole(form.type_of(id)); }) &&
         (one.op == OpBitcast || one.op == OpSelect || comparison_of_extreme(one) ||
          integer_result(one.op, 0, 0, 32));
}

Words write_precondition(const Form& form, Id holds) {
  PreconditionWriter writer(form);
  // Each step follows its operands, so this one is the last.
  writer.step_of(holds);
  if (!writer.is_complete || writer.steps.size() > kMostPreconditionSteps) return {};
  Words words(writer.steps.size() * kWordsInStep);
  std::memcpy(words.data(), writer.steps.data(), words.size() * sizeof(Word));
  return words;
}

}  // namespace plait::shader

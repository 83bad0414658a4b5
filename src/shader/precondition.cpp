#include "shader/precondition.hpp"

#include <array>
#include <cstring>

#include "shader/integers.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

PreconditionStep step_at(const hal::Signature& signature, std::size_t index) {
  PreconditionStep step;
  std::memcpy(&step, &signature.precondition[index * kWordsInStep], sizeof step);
  return step;
}

bool is_valid_step(const PreconditionStep& step, std::size_t index, std::uint32_t block_bytes) {
  const auto is_width = [](Word bits) { return bits >= 1 && bits <= 64; };
  const auto op = static_cast<Op>(step.op);
  if (!is_width(step.operand_bits) || !is_width(step.result_bits)) return false;
  if (op == OpConstant) return true;
  if (op == OpLoad) return std::uint64_t{step.a} + step.result_bits / 8 <= block_bytes;
  return step.a < index && step.b < index && step.c < index &&
         (op == OpSelect || integer_result(op, 0, 0, step.operand_bits).has_value());
}

}  // namespace

bool has_valid_precondition(const hal::Signature& signature) {
  const std::size_t words = signature.precondition.size();
  if (words % kWordsInStep != 0 || words / kWordsInStep > kMostPreconditionSteps) return false;
  for (std::size_t index = 0; index < words / kWordsInStep; ++index) {
    if (!is_valid_step(step_at(signature, index), index, signature.report)) return false;
  }
  return true;
}

bool meets_precondition(const hal::Signature& signature, const std::byte* block) {
  std::array<std::uint64_t, kMostPreconditionSteps> results;
  std::uint64_t result = 0;
  for (std::size_t index = 0; index < signature.precondition.size() / kWordsInStep; ++index) {
    const PreconditionStep step = step_at(signature, index);
    const auto op = static_cast<Op>(step.op);
    if (op == OpConstant) {
      result = std::uint64_t{step.b} << 32 | step.a;
    } else if (op == OpLoad) {
      std::memcpy(&result, block + step.a, step.result_bits / 8);
    } else if (op == OpSelect) {
      result = results[results[step.a] != 0 ? step.b : step.c];
    } else {
      result = integer_result(op, results[step.a], results[step.b], step.operand_bits).value_or(0);
    }
    results[index] = result &= ~std::uint64_t{0} >> (64 - step.result_bits);
  }
  return result != 0;
}

std::size_t precondition_inputs(const hal::Signature& signature, std::span<std::uint32_t> offsets) {
  std::size_t count = 0;
  for (std::size_t index = 0; index < signature.precondition.size() / kWordsInStep; ++index) {
    const PreconditionStep step = step_at(signature, index);
    if (static_cast<Op>(step.op) != OpLoad) continue;
    for (Word at = step.a & ~3U; at < step.a + step.result_bits / 8U; at += 4, ++count) {
      if (count < offsets.size()) offsets[count] = at;
    }
  }
  return count;
}

}  // namespace plait::shader

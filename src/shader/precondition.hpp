// A test of a dispatch's sizes that the host runs once, so that a GPU's threads need not each
// compare their indices. The compiler writes it, bundles hold it, and the core runs it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <plait/hal/kernel.hpp>

namespace plait::shader {

/// Four words of hal::Signature::precondition. The result of the last step is that of the test.
struct PreconditionStep {
  /// SPIR-V's opcode. OpConstant has its low and high bits in `a` and `b`, and OpLoad an offset
  /// into the block in `a`. The operands of the others are the numbers of earlier steps.
  std::uint16_t op;
  std::uint8_t operand_bits, result_bits;  ///< A bool has one.
  std::uint32_t a, b, c;
};
inline constexpr std::size_t kWordsInStep = sizeof(PreconditionStep) / sizeof(std::uint32_t);
inline constexpr std::size_t kMostPreconditionSteps = 512;

/// Whether each step is an operation on earlier ones, or a load from inside the block.
bool has_valid_precondition(const hal::Signature& signature);
/// The precondition must be valid, and not empty.
bool meets_precondition(const hal::Signature& signature, const std::byte* block);
/// Writes the offsets of the block's aligned words on which a valid precondition depends, as far as
/// they fit, and returns their number.
std::size_t precondition_inputs(const hal::Signature& signature, std::span<std::uint32_t> offsets);

}  // namespace plait::shader

// SPIRV-Tools, which is loaded at the first use. Running a bundle never needs it. Each function
// throws backend_unavailable if it cannot be loaded.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shader/type.hpp"

namespace plait::shader {

struct ParsedInstruction {
  Op op = Op::OpNop;
  Id type = 0, result = 0;
  Words operands = {};           ///< Without those two.
  std::vector<bool> is_id = {};  ///< For each of `operands`.

  Word operator[](std::size_t index) const { return operands.at(index); }
  std::string string_at(std::size_t index) const;
};

/// Throws compile_failed if `code` is not a sequence of SPIR-V's instructions.
std::vector<ParsedInstruction> parse_spirv(std::span<const Word> code);

/// What is wrong with `code` as a Vulkan shader with scalar block layout, or nothing.
std::string find_fault(std::span<const Word> code);

/// From SPIR-V's assembly language. Throws compile_failed.
Words assemble_spirv(std::string_view source);

}  // namespace plait::shader

// The SPIR-V that Slang emits, as a list of instructions to inspect and edit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <spirv/unified1/spirv.hpp11>
#include <string_view>
#include <vector>

namespace plait::compiler {

class SpirvCode {
 public:
  using Word = std::uint32_t;

  struct Instruction {
    spv::Op op;
    std::vector<Word> operands;

    /// All ones past the end.
    Word operator[](std::size_t at) const { return at < operands.size() ? operands[at] : ~0U; }
    template <class Enum>
    bool has(std::size_t at, Enum value) const {
      return (*this)[at] == static_cast<Word>(value);
    }
  };

  /// Throws io if it is cut short.
  explicit SpirvCode(std::string_view bytes);
  std::vector<std::byte> assemble() const;

  Word fresh_id() { return header_[3]++; }
  bool contains(spv::Op op) const;
  /// The variables in `storage` that have a location, by their ids, with that decoration.
  std::map<Word, Instruction*> locations(spv::StorageClass storage);
  /// The decorations that place the members of the push-constant block.
  std::vector<Instruction*> block_offsets();

  std::vector<Instruction> instructions;

 private:
  std::array<Word, 5> header_ = {};
};

}  // namespace plait::compiler

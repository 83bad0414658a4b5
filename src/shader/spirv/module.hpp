// A SPIR-V module as lists of instructions that can be inspected and edited. Debug information is
// dropped on the way in. Malformed code makes any of this throw std::out_of_range.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "shader/type.hpp"

namespace plait::shader::spirv {

using spv::Decoration;

constexpr Word version(Word major, Word minor) { return major << 16 | minor << 8; }

struct Instruction {
  Op op = Op::OpNop;
  Words operands;  ///< Every word after the first, the type and the result included.

  Word operator[](std::size_t index) const { return operands.at(index); }
  Id type() const;    ///< Zero if it has none.
  Id result() const;  ///< Likewise.
  std::string string_at(std::size_t index) const;
  /// Those of `operands` where a logical pointer may stand.
  std::vector<std::size_t> pointer_positions() const;
  bool is_access_chain() const {
    return op == Op::OpAccessChain || op == Op::OpInBoundsAccessChain;
  }
};
using Instructions = std::vector<Instruction>;

Words string_words(std::string_view value);
Words joined(Words first, const Words& second);
Words to_words(std::span<const std::byte> bytes);  ///< Without a last word that is cut short.
std::vector<std::byte> to_bytes(std::span<const Word> words);

class Module {
 public:
  Module() = default;
  explicit Module(std::span<const Word> code);
  Words assemble() const;

  Id fresh_id() { return bound_++; }
  /// The type, constant or global variable with this id, or null. Adding one may move the rest.
  const Instruction* find(Id id) const;
  const Instruction& at(Id id) const { return globals.at(global_index_.at(id)); }
  Instruction& at(Id id) { return globals.at(global_index_.at(id)); }
  /// Of any value that the module came with.
  Id type_of(Id value) const { return types_.at(value); }
  Id pointee(Id pointer_type) const { return at(pointer_type)[2]; }
  /// A small integer constant, with specialisation constants at their defaults.
  std::optional<Word> value_of(Id constant) const;
  /// The decoration's first operand, or zero if it has none.
  std::optional<Word> decoration(Id target, Decoration kind) const;
  std::optional<Word> decoration(Id structure, Word member, Decoration kind) const;
  Word member_count(Id structure) const;

  /// By the type's explicit layout, or packed if it has none. Padding at the end is not counted.
  std::uint64_t bytes(Id type) const;
  std::uint64_t member_bytes(Id structure, Word member) const;
  Word scalar_alignment(Id type) const;  ///< The size of its widest scalar.

  /// Appends a type, constant or variable. It replaces one with the same id.
  void add_global(Instruction instruction);
  /// These find an equal one, or add it.
  Id declare_type(Op op, const Words& operands);
  Id declare_pointer(StorageClass storage, Id type);
  Id declare_constant(Id type, const Words& value, Op op = Op::OpConstant);
  void decorate(Id target, Decoration kind, const Words& operands = {});
  void decorate_member(Id structure, Word member, Decoration kind, const Words& operands = {});

  Word version = 0;
  std::vector<spv::Capability> capabilities;
  std::vector<std::string> extensions;
  Instructions imports;
  Instruction memory_model;
  Instructions entry_points, execution_modes, annotations;
  Instructions globals;  ///< Remove one by making it an OpNop.
  std::vector<Instructions> functions;

 private:
  void take(Instruction instruction);

  Id bound_ = 1;
  std::unordered_map<Id, std::size_t> global_index_;
  std::unordered_map<Id, Id> types_;
  std::vector<Id> debug_imports_;
};

}  // namespace plait::shader::spirv

// The state of write_spirv. Its parts are in the files write*.cpp, in the order given here.
//
// Ids are of two kinds. A parameter named `id` is the form's, and so are an Instruction's operands.
// Every other, and every Id that is returned, is the printed module's.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "shader/form.hpp"
#include "shader/spirv/module.hpp"

namespace plait::shader {

class SpirvWriter {
 public:
  explicit SpirvWriter(const Form& form);
  Words write() &&;

 private:
  // write.cpp: functions, control flow and arithmetic.
  Id emit(Op op, Id result_type, const Words& operands);
  void emit_statement(Op op, Words operands);
  /// With or without a result, as `instruction` is.
  Id emit_like(const Instruction& instruction, const Words& operands);
  Id emit_math(GLSLstd450 function, Id result_type, const Words& arguments);
  void start_block(Id label);
  void end_block(Op terminator, Words operands);
  Id function_at(Word index);
  void write_function(Word index);
  void write_nodes(const Nodes& nodes);
  void write_arm(Id label, const Nodes& nodes, Id next);
  void write_construct(const Node& node, Id merge);
  void write_choice(const Node& node, Id merge);
  Id write_instruction(Id id);
  Id write_intrinsic(const Instruction& instruction);
  Id write_unsigned(const Instruction& instruction);
  Id write_construction(const Instruction& instruction);
  Id write_subgroup_operation(const Instruction& instruction);
  Id write_as_it_is(const Instruction& instruction);
  /// Any integer or address as one of type `to`.
  Id resize(Id id, const Type* to, bool extends_sign);

  // write_declarations.cpp: types, constants and variables.
  Id declare(Op op, const Words& operands, Id result_type = 0);
  Id unsigned_type(Word bits);
  Id vector_type(Id scalar, Word lanes);
  Id pointer_type(StorageClass storage, Id pointee);
  /// With a stride. A `count` of zero leaves its length open.
  Id laid_out_array(Id element, Word stride, Word count);
  /// The type of a value. That of an address or an object is an integer's.
  Id type(const Type* of);
  Id opaque_type(const Type* of);
  Id u32(Word number);
  Id u64(std::uint64_t number);
  Id constant(const Type* of, std::uint64_t bits);
  Id global_variable(StorageClass storage, Id pointee, const Words& initial = {});
  Id variable(Id id);
  Id value(Id id);
  /// The value in a type that differs from its own at most in being signed.
  Id value_as(Id id, const Type* wanted);
  void decorate(Id target, spv::Decoration kind, const Words& operands = {});

  // write_memory.cpp: loads, stores, atomics and barriers.
  Id write_step(const Instruction& step);
  Id device_pointer(Id id, Id pointee);
  /// For an operation on cooperative vectors, whose offsets count bytes. `vector` may be null.
  Id array_pointer(Id id, const Type* vector);
  Words memory_operands(const Instruction& access, Word alignment);
  Id write_access(const Instruction& access);
  Id write_cooperative_access(const Instruction& access);
  Id scope(Id id);
  Id semantics(Id id, spv::MemorySemanticsMask strongest);
  Id write_atomic(const Instruction& atomic);
  void write_barrier(const Instruction& barrier);

  // write_interface.cpp: arguments, objects, system values, inputs and outputs.
  struct Member {
    Word index, unit;  ///< It is an array of unsigned integers of `unit` bytes.
  };
  struct Port {
    Id variable = 0;
    const Type* scalar = nullptr;
    Word lanes = 1;
    bool is_array = false;
  };
  void declare_block();
  Id load_unit(Word parameter, Id index);
  Id write_argument(const Instruction& argument);
  Id write_object(const Instruction& instruction);
  Id heap_element(const Type* of, Id index, bool divergent, bool coherent);
  /// The texture, sampler or structure itself, where `value` gives its index or address.
  Id look_up(Id id, bool coherent);
  Id write_texel_pointer(const Instruction& instruction);
  Port declare_port(StorageClass storage, Port port);
  void declare_varyings();
  const Port& built_in(spv::BuiltIn which, StorageClass storage, const Type* scalar);
  Id read_port(const Port& port, const Instruction& instruction);
  void write_port(const Port& port, const Instruction& instruction);
  void write_entry_point();

  // write_capabilities.cpp
  void survey();
  void require(spv::Capability capability) { capabilities_.insert(capability); }
  void require_for(const Instruction& instruction);
  void write_capabilities();

  const Form& form_;
  Types types_;
  spirv::Module module_;
  std::set<spv::Capability> capabilities_;
  std::set<std::string> extensions_;
  bool vulkan_model_ = false;  ///< Cooperative types need Vulkan's memory model.
  bool joins_lanes_ = false;   ///< It has a subgroup operation.
  Id math_ = 0;

  std::map<Words, Id> declared_;
  std::unordered_map<const Type*, Id> printed_types_;
  std::unordered_set<Id> constants_;
  Ids values_;  ///< By the form's id.
  Ids interface_;

  std::map<Word, Id> functions_;
  std::vector<Word> unwritten_;
  spirv::Instructions code_, locals_;
  std::unordered_map<Label, Id> merges_;
  bool in_block_ = false;

  Id block_ = 0;
  std::map<Word, Member> members_;  ///< By parameter.
  std::map<std::pair<Id, bool>, Id> heaps_;
  std::map<Word, Port> inputs_, outputs_;
  std::map<std::pair<spv::BuiltIn, StorageClass>, Port> built_ins_;
  std::map<spv::BuiltIn, Word> lanes_used_;
};

/// Whether values of this type are printed as a heap index, a pair of those, or an address.
bool is_object(const Type* type);

}  // namespace plait::shader

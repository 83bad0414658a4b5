// Prints a form as HLSL that both FXC and DXC take. Each file of this folder has one part of it.
//
// Every integer is a uint or a uint64_t, and is cast where an operation needs a sign. One of 8 or
// 16 bits, or a bfloat16, is a uint with zeros above. A half is a float that is rounded after each
// operation, so it needs nothing of the device. An address is its byte offset in a buffer, or a
// uint2 of the parameter and that offset if the buffer is chosen at run time. A texture or a
// sampler is the index of its parameter.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "compiler/hlsl/program.hpp"
#include "shader/bound_resources.hpp"
#include "shader/driver_limits.hpp"

namespace plait::compiler::hlsl {

using shader::Form;
using shader::Id;
using shader::Instruction;
using shader::Intrinsic;
using shader::Op;
using shader::Type;
using shader::Word;

/// Throws unsupported: "Direct3D has no `what`".
[[noreturn]] void lacks(std::string_view what);
/// Whether a wave's sum or the like must be made of shuffles before it is printed.
bool lacks_wave_function(const Instruction& operation, spv::GroupOperation kind);
bool is_half(const Type* type);
std::string comma_separated(const std::vector<std::string>& parts);

class Printer {
 public:
  /// If `flat`, a group is launched with all of its threads along x.
  Printer(const Form& form, bool flat);

  /// With its source, and no bytecode.
  Program print() &&;

 private:
  // values.cpp
  std::string type(const Type* of);
  std::string held_type(Id id);  ///< Of the variable that has its value.
  std::string value(Id id);
  std::string constant(Id id);
  std::string signed_value(Id integer);
  std::string u32_value(Id integer);  ///< Its low 32 bits.
  std::string offset(Id address);
  /// The bits of a scalar are a uint64_t if it has 64, and otherwise a uint with zeros above them.
  /// A half does not need those zeros.
  static std::string to_bits(const Type* scalar, const std::string& expression);
  static std::string from_bits(const Type* scalar, const std::string& bits);
  static std::string rounded(const Type* to, const std::string& expression);
  static std::string lane_of(const Type* type, const std::string& expression, Word lane);

  // printer.cpp
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    add_line(vformat_text(format.get(), fmt::make_format_args(args...)));
  }
  void add_line(std::string_view code);
  /// Gives `id` its value, and declares it unless declare() has.
  void define(Id id, const std::string& expression);
  void declare(Id id);
  /// Calls `print` for each parameter that `chooser` may come from, under a condition if there are
  /// several. `print` may define `result`.
  void for_each_source(Id chooser, Id result, const std::function<void(Word)>& print);
  std::string condition(const shader::Node& node);
  void print_function(std::size_t index);
  void print_under(const std::string& head, const shader::Nodes& nodes);
  void print_node(const shader::Node& node);
  void print_choice(const shader::Node& node);
  void print_loop(const shader::Node& node, const char* head, const char* tail);
  void print_barrier(const Instruction& barrier);
  void print_instruction(Id id);

  // flattening.cpp. Nodes run if `predicate` holds. If `stays` names a variable, an exit clears
  // that, and nothing runs from then on.
  using Uses = std::map<Id, std::size_t>;
  void count_uses(std::span<const shader::Node> nodes, Uses& uses) const;
  bool is_too_deep(const shader::Node& node) const;
  void print_flat_body(const shader::Nodes& body);
  void print_flat(const shader::Nodes& nodes, const std::string& predicate,
                  const std::string& stays);
  void print_flat_branch(const shader::Node& branch, const std::string& predicate,
                         const std::string& stays);
  void print_stretch(std::span<const shader::Node> nodes, const std::string& predicate,
                     const std::string& stays);

  // arithmetic.cpp
  /// Empty unless it is an operation on values alone.
  std::string arithmetic(const Instruction& instruction);
  std::string function_call(const Instruction& instruction);
  std::string conversion(const Instruction& instruction);

  // buffers.cpp. A print_ function that returns a bool says whether the instruction was its own.
  /// Gives the parameter the next free register of its kind, and returns what ends its declaration.
  std::string add_slot(Slot::Kind kind, Word parameter);
  void declare_buffers();
  std::string block_word(Word parameter, Id place, Word more);
  void load(Id id, Word parameter);
  void store(const Instruction& access, Word parameter);
  void access_buffer(Id id, Word parameter);
  bool print_buffer_operation(Id id);

  // atomics.cpp
  /// A word that atomic operations reach: `owner.InterlockedAdd(place, ...)`. Without an owner the
  /// place is in a group's variable.
  struct Cell {
    std::string owner, place;
    std::string shift = {};  ///< The bit at which a narrower number starts.
  };
  void print_atomic(Id id, const Cell& cell);
  void print_wide_atomic(Id id, const Cell& cell);

  // variables.cpp
  void declare_variables(const shader::Function& function);
  void declare_table(Id variable);
  bool holds_bits(Id variable) const;
  std::string place(Id pointer, Word lane, Word part);
  bool print_variable_operation(Id id);

  // images.cpp
  class ImageOperation;
  void declare_objects();
  bool print_image_operation(Id id);

  // waves.cpp
  std::string exchange(Id operand, const char* function, const std::string& lane = {});
  std::string combination(const Instruction& operation);
  std::string wave_operation(const Instruction& operation);
  /// Empty unless the system value is about waves.
  std::string wave_value(spv::BuiltIn which, Word lane);

  // entry.cpp
  std::string system_value(spv::BuiltIn which);
  std::string read_built_in(const Instruction& instruction);
  void set_built_in(const Instruction& instruction);
  bool print_stage_operation(Id id);
  std::string entry_inputs() const;
  std::string entry_outputs() const;
  void finish_entry();

  const Form& form_;
  const hal::Signature& signature_;
  const shader::Sources sources_;
  const bool flat_;
  Program program_;
  bool has_wide_numbers_ = false;
  std::string globals_, functions_, body_;
  std::size_t indent_ = 1;
  NestingGauge<std::size_t> gauge_;
  std::set<Id> declared_;  // Values, and the variables outside functions.
  std::set<Id> cells_;     // The group's variables that atomic operations reach.
  Uses uses_;
  std::set<const shader::Node*> deciders_;  // Of whether a barrier is reached.
  std::set<Op> wide_atomics_;               // Those that differ do not commute word by word.
  std::set<Word> nearest_samplers_;
  std::size_t predicates_ = 0;
  std::uint64_t shared_bytes_ = 0;
  std::set<spv::BuiltIn> system_inputs_, system_outputs_;
};

}  // namespace plait::compiler::hlsl

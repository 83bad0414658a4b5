// The one C dialect, for the CPU and for CUDA. It is C++17 that includes no header.
//
// Every integer is unsigned (u8, u16, u32, u64), so arithmetic wraps, and a signed operation casts
// for itself. A 16-bit float is the u16 of its bits. An `address` is a u8*, and memory has no type:
// it is only reached through plait_load<T> and plait_store<T>. Names in the code come from ids and
// never from the user. prelude.h lists the functions that a target defines.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "shader/form.hpp"

namespace plait::compiler::c {

/// The text of prelude.h. A target defines PLAIT_FUNCTION before it, as what precedes the return
/// type of an inline function, and its own functions after it.
std::string_view prelude();

/// "bool", "u32", "f32", "address", "plait_vector<f32, 4>" (its lanes are `.at[i]`), or "void" for
/// null. Throws unsupported for any other type.
std::string type_name(const shader::Type* type);
/// "i32" for any 32-bit integer.
std::string signed_name(const shader::Type* integer);
/// An expression with exactly the type and the bits of a scalar OpConstant.
std::string constant_text(const shader::Instruction& constant);
/// A string literal with these bytes.
std::string string_literal(std::string_view bytes);

/// A target derives from it, and overrides what it prints in its own way.
class Printer {
 public:
  explicit Printer(const shader::Form& source) : form(source) {}
  Printer(const Printer&) = delete;
  Printer& operator=(const Printer&) = delete;
  virtual ~Printer() = default;

  /// How code refers to a value or a variable: "v12", or a constant's text. It must bind as tightly
  /// as a postfix expression, and may be an lvalue such as "v12[lane]".
  virtual std::string name(shader::Id id);
  /// The lvalue that a pointer to a variable or to a part of one stands for. An OpAccessChain is
  /// never a value: it is printed here, from the names of its operands, wherever it is used.
  virtual std::string place(shader::Id pointer);
  /// The expression for an instruction, from the names of its operands. It has the instruction's
  /// type, and needs brackets to be an operand. This one prints:
  ///
  ///   - the scalar operations of lower.hpp, OpSelect, OpCompositeExtract and OpCompositeConstruct,
  ///     OpFunctionCall, casts between addresses and integers, step, pack_half and unpack_half;
  ///   - OpLoad and OpStore, of a place() or through plait_load<T>(address) and
  ///     plait_store<T>(address, value), with "_coherent" after the name if the access is;
  ///   - argument and buffer, as plait_load<T>(plait_block + offset), where the target has
  ///     declared `plait_block` as the address of the argument block;
  ///   - atomics, as plait_atomic_add(T* pointer, T value) and so on; see prelude.h;
  ///   - native, as plait_native_NAME(arguments), and print, as printf.
  ///
  /// It throws unsupported, naming the instruction, for the rest: built_in, barriers, subgroup
  /// operations and clocks are the target's.
  virtual std::string expression(shader::Id id);
  /// The template arguments, if any, of an atomic on this pointer or address.
  virtual std::string_view atomic_options(shader::Id /*target*/) { return {}; }
  /// Appends the line that defines `const T name = expression;`, or `expression;` if there is no
  /// result, or nothing for an OpAccessChain.
  virtual void print_instruction(shader::Id id);
  /// Appends a node as plain C for one thread. An exit is a goto, and its label follows the block.
  /// The same node may be printed more than once in a function.
  virtual void print_node(const shader::Node& node);
  void print_nodes(const shader::Nodes& nodes);

  /// "f32 v12" or "f32 v12[16]" for an OpVariable, with `name` in place of v12.
  std::string declaration(shader::Id variable, std::string_view name) const;
  /// Appends the declarations of the Function variables that `nodes` mention, with their initial
  /// values. Workgroup variables are the target's to declare.
  void print_variables(const shader::Nodes& nodes);
  /// Appends the constant tables, each after `table_prefix` (such as "static const"), and then
  /// every function but the entry point, each after `function_prefix`. They are named f1, f2 and so
  /// on.
  void print_tables_and_functions(std::string_view table_prefix, std::string_view function_prefix);

  /// Appends an indented line. open() adds " {" and indents what follows, until close().
  void line(std::string_view code);
  void open(std::string_view head);
  void close();

  /// The names of `values`, with commas between them.
  std::string names(std::span<const shader::Id> values);

  const shader::Form& form;
  std::string out;

 private:
  void print_choice(const shader::Node& node);

  std::map<shader::Label, std::size_t> labels_;  ///< The C label of each open block.
  std::size_t label_count_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace plait::compiler::c

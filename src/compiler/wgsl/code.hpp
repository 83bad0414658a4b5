// WGSL under construction: its lines, and the names and types of a form's values in it.
//
// Every integer is a u32 or a u64, and is cast where an operation needs a sign. One of 8 or 16
// bits, or a bfloat16, is a u32 with zeros above. Every value is bound by `let`, constants too, so
// WGSL evaluates nothing while it compiles: there an overflow or an infinity would be an error.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "shader/bound_resources.hpp"

namespace plait::compiler::wgsl_text {

using shader::Form;
using shader::Id;
using shader::Instruction;
using shader::Intrinsic;
using shader::Op;
using shader::Type;
using shader::Word;

/// Throws unsupported: "WGSL has no `what`".
[[noreturn]] void lacks(std::string_view what);

class Code {
 public:
  explicit Code(const Form& printed);

  std::string type(const Type* of);
  /// An address is a vec2 of its parameter and its byte offset in that binding, and a texture or a
  /// sampler is the index of its parameter.
  std::string value(Id id);
  std::string signed_value(Id integer);
  std::string u32_value(Id integer);  ///< Its low 32 bits.
  std::string offset(Id address);

  /// The bits of a scalar are a u64 if it has 64, and otherwise a u32 with zeros above them.
  /// A half does not need those zeros.
  std::string to_bits(const Type* scalar, const std::string& expression);
  std::string from_bits(const Type* scalar, const std::string& bits);

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    add_line(vformat_text(format.get(), fmt::make_format_args(args...)));
  }
  /// Gives `id` its value: by `let`, or by assignment after declare().
  void define(Id id, const std::string& expression);
  void declare(Id id);

  /// The parameters that an address or an object may come from.
  const std::set<Word>& sources(Id id) const { return sources_.of(id); }
  /// Calls `print` for each source of `chooser`, under a switch if it has several. `print` may
  /// define `result`.
  void for_each_source(Id chooser, Id result, const std::function<void(Word)>& print);

  /// Adds text to the module, once.
  void add_global(std::string source) { globals_.insert(std::move(source)); }
  void enable(std::string_view extension) { extensions_.emplace(extension); }
  /// Ends a function, whose body is the lines since the last one ended.
  void end_function(std::string_view head);
  std::string module() const;

  const Form& form;

 private:
  void add_line(std::string_view line);
  std::string constant(Id id);

  shader::Sources sources_;
  std::set<std::string> extensions_, globals_;
  std::set<Id> constants_, declared_;  // Of the current function.
  std::string functions_, body_;
  std::size_t depth_ = 1;
};

/// "u32" or "u64", or with an "i" if `is_signed`.
std::string integer_name(Word bits, bool is_signed = false);
std::string integer_literal(Word bits, std::uint64_t value);
/// How many buffers, or how many objects, stand before parameter `index`.
std::size_t binding_of(const hal::Signature& signature, std::size_t index, bool object);

}  // namespace plait::compiler::wgsl_text

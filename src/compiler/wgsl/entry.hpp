// The entry point's inputs and outputs: system values, varyings and colours.
#pragma once

#include "compiler/wgsl/code.hpp"

namespace plait::compiler::wgsl_text {

inline constexpr const char* kEntryName = "plait_main";
/// The name of an input or an output is one of these and its location.
inline constexpr std::string_view kInputPrefix = "plait_from", kOutputPrefix = "plait_to";

class Entry {
 public:
  /// If `flat`, a group is launched with all of its threads along x.
  Entry(Code& code, bool flat);

  /// The name of a system value, which becomes a parameter.
  std::string built_in(spv::BuiltIn which);
  /// Prints an instruction that reads an input or sets an output. Returns false for others.
  bool print(Id id);
  /// Ends the entry point, whose body has been printed.
  void finish();

 private:
  std::string read_built_in(const Instruction& instruction);
  void set_built_in(const Instruction& instruction);
  void set_output(const Instruction& instruction);
  std::string varying_type(DType dtype, Word lanes);
  std::string attributes();

  Code& code_;
  const Form& form_;
  bool flat_;
  std::set<std::string> parameters_, outputs_;
};

}  // namespace plait::compiler::wgsl_text

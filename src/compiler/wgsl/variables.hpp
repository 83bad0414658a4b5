// A thread's and a group's variables, and constant tables.
#pragma once

#include "compiler/wgsl/atomics.hpp"

namespace plait::compiler::wgsl_text {

class Variables {
 public:
  explicit Variables(Code& code);

  /// Declares those that `function` mentions. Call it before its first line.
  void declare(const shader::Function& function);
  /// Prints an instruction on a pointer. Returns false for others.
  bool print(Id id);

 private:
  std::string place(Id pointer);
  std::string atomic_type(const Type* type, const Cell& cell) const;
  void declare_table(Id variable);
  void print_cell_access(Id id, const Cell& cell);

  Code& code_;
  const Form& form_;
  std::map<Id, Cell> cells_;  // Of the variables that atomic operations reach.
  std::set<Id> globals_;
};

}  // namespace plait::compiler::wgsl_text

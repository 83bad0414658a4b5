// Copies the code of one form into another.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "shader/builder.hpp"

namespace plait::shader {

class Importer {
 public:
  /// Gets an instruction whose type and operands are in the new form already, and may edit it.
  /// Returns what replaces it, zero to drop it, or nothing to keep it.
  using Rule = std::function<std::optional<Id>(Builder& builder, Instruction& instruction)>;

  /// `from` is only read, and must have no struct types.
  Importer(Form& into, const Form& from) : into_(into), from_(from) {}

  /// Appends the entry point's body, with variables of its own. All copies share the functions and
  /// the constant tables.
  void copy_body(Builder& out, const Rule& rule);

 private:
  struct Scope {
    std::unordered_map<Id, Id> values;
    std::unordered_map<Label, Label> labels;
  };

  const Type* type_for(const Type* type);
  Id value_for(Id id, Scope& scope);
  Word function_for(Word index);
  Instruction translated(const Instruction& instruction, Scope& scope);
  void copy_nodes(const Nodes& nodes, Builder& out, Scope& scope, const Rule& rule);

  Form& into_;
  const Form& from_;
  std::unordered_map<const Type*, const Type*> types_;
  std::unordered_map<Id, Id> tables_;
  std::unordered_map<Word, Word> functions_;
};

}  // namespace plait::shader

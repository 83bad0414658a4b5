// What a SPIR-V module declares outside its functions, translated into a form.
#pragma once

#include <span>
#include <unordered_map>

#include "shader/builder.hpp"
#include "shader/interface.hpp"
#include "shader/spirv/tools.hpp"

namespace plait::shader {

/// The keys of its maps, and the ids that its functions take, are those of the SPIR-V.
class Declarations {
 public:
  using Values = std::unordered_map<Id, Id>;

  Declarations(Form& form, std::span<const ParsedInstruction> code,
               std::span<const SpecializationValue> constants);

  const Type* type(Id id) const { return id == 0 ? nullptr : types_.at(id); }  ///< Null for void.
  Id zero(const Type* of);
  /// The decoration's first operand, or zero if it has none.
  std::optional<Word> decoration(Id target, spv::Decoration kind) const;
  /// The OpName, OpString or OpExtInstImport with this id, or nothing.
  std::string text_of(Id id) const;
  /// Gives the form's `variable` the name of the SPIR-V's variable `id`, if it can be indexed.
  void name_variable(Id id, Id variable);
  /// What `computed` has, a constant or a variable. One that does not fold to a constant is
  /// computed by `builder`, and added to `computed`.
  Id value(Id id, Builder& builder, Values& computed);
  Values values() && { return std::move(values_); }

 private:
  void declare(const ParsedInstruction& instruction);
  void declare_type(const ParsedInstruction& instruction);
  Type::Member member(Id structure, Word index, Id of) const;
  std::uint64_t number(Id constant) const;
  Id scalar_constant(const ParsedInstruction& instruction);
  Id compute(const ParsedInstruction& instruction, Builder& builder, Values& computed);

  Form& form_;
  std::span<const SpecializationValue> constants_;
  std::unordered_multimap<Id, const ParsedInstruction*> notes_;
  std::unordered_map<Id, std::string> texts_;
  std::multimap<Id, std::pair<Word, std::string>> member_names_;
  std::unordered_map<Id, const Type*> types_;
  std::unordered_map<Id, Type*> announced_;  ///< By OpTypeForwardPointer.
  Values values_;
  Values tried_;  ///< Expressions in no function, where a part of one may still fold.
  std::unordered_map<Id, const ParsedInstruction*> expressions_;
};

}  // namespace plait::shader

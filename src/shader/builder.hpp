// Writing code into a form. Every pass is made of these two pieces.
#pragma once

#include <functional>
#include <unordered_map>

#include "shader/form.hpp"

namespace plait::shader {

/// Appends to a list of nodes. An instruction whose result is known is not appended, so any of
/// these may return a constant or an earlier value.
class Builder {
 public:
  Builder(Form& owner, Nodes& out) : form(owner), out_(out) {}

  Id emit(Instruction instruction);
  Id op(Op opcode, const Type* type, Ids operands) {
    return emit({.op = opcode, .type = type, .operands = std::move(operands)});
  }
  /// Its result has the type of `left`.
  Id binary(Op opcode, Id left, Id right) { return op(opcode, form.type_of(left), {left, right}); }
  Id compare(Op opcode, Id left, Id right) { return op(opcode, form.types.boolean, {left, right}); }
  Id select(Id condition, Id yes, Id no) {
    return op(Op::OpSelect, form.type_of(yes), {condition, yes, no});
  }
  /// Its result has the type of the first argument.
  Id math(GLSLstd450 function, Ids arguments);
  Id intrinsic(Intrinsic kind, const Type* type, Ids operands);
  /// A constant of the type of `model`.
  Id like(Id model, std::uint64_t bits) { return form.constant(form.type_of(model), bits); }
  Id real_like(Id model, double value) { return form.real(form.type_of(model), value); }
  Id bitcast(Id value, const Type* type) { return op(Op::OpBitcast, type, {value}); }
  /// From integer to integer, extending as the value's own type says, or from float to float.
  Id convert(Id value, const Type* type);
  Id extract(Id composite, Word index);
  Id argument(const Type* type, Word parameter, Word offset);
  Id built_in(spv::BuiltIn which, Word lane = 0);  ///< A u32.
  Id step(Id address, Id index, Word stride, Word count = 0);
  /// A pointer to a part of a variable.
  Id chain(Id pointer, Id index);
  Id load(Id pointer) { return op(Op::OpLoad, form.type_of(pointer)->element, {pointer}); }
  Id load(Id address, const Type* type);
  void store(Id place, Id value);  ///< To a pointer or an address.

  using Body = std::function<void(Builder&)>;
  void branch(Id condition, const Body& yes, const Body& no = {});
  /// `body` gets the label that leaves it.
  void block(const std::function<void(Builder&, Label)>& body);
  void loop(const std::function<void(Builder&, Label)>& body);
  /// `body` gets each u32 below `count`.
  void repeat(Word count, const std::function<void(Builder&, Id)>& body);
  void exit(Label label) { append({.kind = Node::Kind::exit, .label = label}); }
  void append(Node node) { out_.push_back(std::move(node)); }

  Form& form;

 private:
  Nodes& out_;
};

/// Returns what replaces the instruction `id`: `id` itself to keep it, after whatever was built;
/// another value; or zero if it goes and has no result. Its operands are already replaced, and it
/// may be edited in place. What is built is not visited.
using Rule = std::function<Id(Builder& builder, Id id, Instruction& instruction)>;

void rewrite(Form& form, Function& function, const Rule& rule);
void rewrite(Form& form, const Rule& rule);  ///< Every function.

/// The same code, with instructions and labels of its own. Of what it takes from outside, it has
/// what `replacements` gives, and otherwise the same.
Nodes copy_nodes(Form& form, Nodes nodes, std::unordered_map<Id, Id> replacements = {});

/// The value that `instruction` is known to have, or zero. It may also simplify the instruction in
/// place. It never changes what floating-point arithmetic gives.
Id fold(Builder& builder, Instruction& instruction);

}  // namespace plait::shader

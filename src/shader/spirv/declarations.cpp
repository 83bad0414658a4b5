#include "shader/spirv/declarations.hpp"

#include "base/error.hpp"

namespace plait::shader {

using enum spv::Op;
using spv::Decoration;

Declarations::Declarations(Form& form, std::span<const ParsedInstruction> code,
                           std::span<const SpecializationValue> constants)
    : form_(form), constants_(constants) {
  for (const ParsedInstruction& instruction : code) declare(instruction);
}

void Declarations::declare(const ParsedInstruction& instruction) {
  const Id id = instruction.result;
  switch (instruction.op) {
    case OpName:
      texts_.emplace(instruction[0], instruction.string_at(1));
      return;
    case OpMemberName:
      member_names_.insert({instruction[0], {instruction[1], instruction.string_at(2)}});
      return;
    case OpString:
      values_[id] = form_.string(instruction.string_at(0));  // printf can take it.
      [[fallthrough]];
    case OpExtInstImport:
      texts_[id] = instruction.string_at(0);
      return;
    case OpDecorate:
    case OpMemberDecorate:
      notes_.emplace(instruction[0], &instruction);
      return;
    case OpTypeForwardPointer:
      types_[instruction[0]] = announced_[instruction[0]] = form_.types.add_distinct({});
      return;
    case OpConstant:
    case OpConstantTrue:
    case OpConstantFalse:
    case OpSpecConstant:
    case OpSpecConstantTrue:
    case OpSpecConstantFalse:
      values_[id] = scalar_constant(instruction);
      return;
    case OpUndef:
    case OpConstantNull:
      values_[id] = zero(type(instruction.type));
      return;
    case OpVariable: {
      const Id variable = form_.add({.op = OpVariable, .type = type(instruction.type)});
      if (instruction.operands.size() > 1) form_[variable].operands = {values_.at(instruction[1])};
      for (auto [note, end] = notes_.equal_range(id); note != end; ++note) {
        const Words& words = note->second->operands;
        form_.decorations.insert(
            {variable, {Decoration{words.at(1)}, {words.begin() + 2, words.end()}}});
      }
      name_variable(id, variable);
      values_[id] = variable;
      return;
    }
    case OpExtInst:  // Debug information.
      return;
    default:
      break;
  }
  if (id == 0) return;
  if (instruction.type == 0) return declare_type(instruction);
  Nodes unfolded;
  Builder builder(form_, unfolded);
  const Id result = compute(instruction, builder, tried_);
  const Op made = form_[result].op;
  if (made == OpConstant || made == OpConstantComposite || made == OpConstantNull) {
    values_[id] = result;
  } else {
    expressions_[id] = &instruction;
  }
}

Id Declarations::scalar_constant(const ParsedInstruction& instruction) {
  std::uint64_t bits = instruction.op == OpConstantTrue || instruction.op == OpSpecConstantTrue;
  for (std::size_t at = instruction.operands.size(); at-- > 0;) bits = bits << 32 | instruction[at];
  const auto number = decoration(instruction.result, Decoration::SpecId);
  for (const SpecializationValue& given : constants_) {
    if (given.id == number) bits = given.bits;
  }
  return form_.constant(type(instruction.type), bits);
}

Id Declarations::compute(const ParsedInstruction& instruction, Builder& builder, Values& computed) {
  const bool operates = instruction.op == OpSpecConstantOp;
  Instruction made = {.op = operates ? Op{instruction[0]} : OpCompositeConstruct,
                      .type = type(instruction.type)};
  bool constant = !operates;
  for (std::size_t at = operates ? 1 : 0; at < instruction.operands.size(); ++at) {
    made.operands.push_back(instruction.is_id[at] ? value(instruction[at], builder, computed)
                                                  : form_.literal(instruction[at]));
    constant = constant && !expressions_.contains(instruction[at]);
  }
  if (instruction.op == OpConstantCompositeReplicateEXT ||
      instruction.op == OpSpecConstantCompositeReplicateEXT) {
    const bool matrix = made.type->op == OpTypeCooperativeMatrixKHR;
    const Word count = made.type->is_composite() ? made.type->parts() : made.type->words.at(0);
    made.operands.assign(matrix ? 1 : count, Id{made[0]});
  }
  if (!constant) return builder.emit(std::move(made));
  made.op = OpConstantComposite;
  return form_.add(std::move(made));
}

Id Declarations::value(Id id, Builder& builder, Values& computed) {
  if (const auto known = computed.find(id); known != computed.end()) return known->second;
  const auto expression = expressions_.find(id);
  if (expression == expressions_.end()) return values_.at(id);
  const Id result = compute(*expression->second, builder, computed);
  return computed[id] = result;
}

// Slang keeps the uniform parameters in two blocks, whose names mean nothing to a user.
void Declarations::name_variable(Id id, Id variable) {
  std::string name = text_of(id);
  for (const std::string_view block : {"entryPointParams", "globalParams"}) {
    if (name.starts_with(block)) name.erase(0, block.size() + 1);
  }
  if (name.empty() || form_.type_of(variable)->element->is_scalar()) return;
  form_.names.push_back(std::move(name));
  form_[variable].bits = form_.names.size();
}

Id Declarations::zero(const Type* of) {
  if (of->is_scalar()) return form_.constant(of, 0);
  return form_.add({.op = OpConstantNull, .type = of});
}

std::uint64_t Declarations::number(Id constant) const {
  const auto found = values_.find(constant);
  const auto bits = found != values_.end() ? form_.constant_at(found->second) : std::nullopt;
  if (!bits) fail(Errc::unsupported, "the size of one of its types is no integer constant");
  return *bits;
}

Type::Member Declarations::member(Id structure, Word index, Id of) const {
  Type::Member result = {.type = type(of)};
  for (auto [at, end] = notes_.equal_range(structure); at != end; ++at) {
    const ParsedInstruction& note = *at->second;
    if (note.op != OpMemberDecorate || note[1] != index) continue;
    const auto kind = Decoration{note[2]};
    if (kind == Decoration::Offset) result.offset = note[3];
    if (kind == Decoration::MatrixStride) result.matrix_stride = note[3];
    result.transposed |= kind == Decoration::RowMajor;
    result.coherent |= kind == Decoration::Coherent || kind == Decoration::Volatile;
  }
  return result;
}

void Declarations::declare_type(const ParsedInstruction& instruction) {
  using Kind = Type::Kind;
  const Id id = instruction.result;
  const Words& words = instruction.operands;
  Type made = {.stride = decoration(id, Decoration::ArrayStride).value_or(0)};
  switch (instruction.op) {
    case OpTypeVoid:
    case OpTypeFunction:
      types_[id] = nullptr;
      return;
    case OpTypeBool:
      break;
    case OpTypeInt:
      made = {.kind = Kind::integer, .bits = words.at(0), .is_signed = words.at(1) != 0};
      break;
    case OpTypeFloat:
      made = {
          .kind = Kind::floating, .bits = words.at(0), .words = {words.begin() + 1, words.end()}};
      break;
    case OpTypeVector:
    case OpTypeMatrix:
      made = {.kind = instruction.op == OpTypeVector ? Kind::vector : Kind::matrix,
              .element = type(words.at(0)),
              .count = words.at(1)};
      break;
    case OpTypeArray:
    case OpTypeRuntimeArray:
      made.kind = Kind::array;
      made.element = type(words.at(0));
      made.count = words.size() > 1 ? word(number(words[1])) : 0;
      break;
    case OpTypeStruct:
      made.kind = Kind::structure;
      for (Word at = 0; at < words.size(); ++at) made.members.push_back(member(id, at, words[at]));
      types_[id] = form_.types.add_distinct(std::move(made));
      // Slang wraps an array or a matrix in a struct of its own, to give it a layout.
      if (text_of(id).starts_with("_Array_") || text_of(id).starts_with("_MatrixStorage_")) return;
      for (auto [name, end] = member_names_.equal_range(id); name != end; ++name) {
        form_.member_names[{types_[id], name->second.first}] = name->second.second;
      }
      return;
    case OpTypePointer:
      made.kind = Kind::pointer;
      made.storage = StorageClass{words.at(0)};
      made.element = type(words.at(1));
      if (made.element == nullptr) made.element = form_.types.integer(8);
      if (!announced_.contains(id)) break;
      *announced_[id] = std::move(made);
      return;
    default:
      made = {.kind = Kind::opaque, .op = instruction.op};
      for (std::size_t at = 0; at < words.size(); ++at) {
        if (at == 0 && instruction.is_id[0] && types_.contains(words[0])) {
          made.element = type(words[0]);
        } else {
          made.words.push_back(instruction.is_id[at] ? word(number(words[at])) : words[at]);
        }
      }
  }
  types_[id] = form_.types.intern(std::move(made));
}

std::optional<Word> Declarations::decoration(Id target, Decoration kind) const {
  for (auto [at, end] = notes_.equal_range(target); at != end; ++at) {
    const ParsedInstruction& note = *at->second;
    if (note.op == OpDecorate && note[1] == word(kind))
      return note.operands.size() > 2 ? note[2] : 0;
  }
  return std::nullopt;
}

std::string Declarations::text_of(Id id) const {
  const auto found = texts_.find(id);
  return found != texts_.end() ? found->second : std::string();
}

}  // namespace plait::shader

#include "shader/fuse/import.hpp"

namespace plait::shader {

const Type* Importer::type_for(const Type* type) {
  if (type == nullptr) return nullptr;
  if (const auto found = types_.find(type); found != types_.end()) return found->second;
  Type copy = *type;
  copy.element = type_for(type->element);
  return types_[type] = into_.types.intern(std::move(copy));
}

// What is not known yet is in no tree: a literal, a constant or a variable.
Id Importer::value_for(Id id, Scope& scope) {
  if (id == 0) return 0;
  const Instruction& made = from_[id];
  if (made.is(Intrinsic::literal)) return into_.literal(from_.literal_at(id));
  if (made.op == Op::OpConstant) return into_.constant(type_for(made.type), made.bits);
  const bool is_table = made.op == Op::OpVariable && made.type->storage == StorageClass::Private;
  auto& known = is_table ? tables_ : scope.values;
  if (const auto found = known.find(id); found != known.end()) return found->second;
  const Id copy = into_.add(translated(made, scope));
  for (auto [note, end] = from_.decorations.equal_range(id); note != end; ++note) {
    into_.decorations.emplace(copy, note->second);
  }
  return known[id] = copy;
}

Word Importer::function_for(Word index) {
  if (const auto found = functions_.find(index); found != functions_.end()) return found->second;
  const Function& original = from_.functions.at(index);
  Function copy = {original.name};
  Scope scope;
  for (const Id parameter : original.parameters) {
    copy.parameters.push_back(value_for(parameter, scope));
  }
  Builder out(into_, copy.body);
  copy_nodes(original.body, out, scope, {});
  copy.result = value_for(original.result, scope);
  into_.functions.push_back(std::move(copy));
  return functions_[index] = word(into_.functions.size() - 1);
}

Instruction Importer::translated(const Instruction& instruction, Scope& scope) {
  Instruction copy = instruction;
  copy.type = type_for(instruction.type);
  for (Id& operand : copy.operands) operand = value_for(operand, scope);
  if (instruction.op == Op::OpFunctionCall) {
    copy.operands[0] = into_.literal(function_for(from_.literal_at(instruction[0])));
  } else if (instruction.is(Intrinsic::native) || instruction.is(Intrinsic::print)) {
    copy.operands[0] = into_.string(from_.strings.at(from_.literal_at(instruction[0])));
  }
  return copy;
}

void Importer::copy_nodes(const Nodes& nodes, Builder& out, Scope& scope, const Rule& rule) {
  for (const Node& node : nodes) {
    if (node.kind == Node::Kind::instruction) {
      Instruction copy = translated(from_[node.value], scope);
      std::optional<Id> result = rule ? rule(out, copy) : std::nullopt;
      if (!result) {
        result = into_.add(std::move(copy));
        out.append({.value = *result});
      }
      scope.values[node.value] = *result;
      continue;
    }
    Node copy = {.kind = node.kind,
                 .value = value_for(node.value, scope),
                 .arms = std::vector<Nodes>(node.arms.size()),
                 .cases = node.cases,
                 .unroll = node.unroll};
    if (node.kind == Node::Kind::block) scope.labels[node.label] = into_.add_label();
    if (node.kind == Node::Kind::block || node.kind == Node::Kind::exit) {
      copy.label = scope.labels.at(node.label);
    }
    for (std::size_t arm = 0; arm < node.arms.size(); ++arm) {
      Builder inner(into_, copy.arms[arm]);
      copy_nodes(node.arms[arm], inner, scope, rule);
    }
    out.append(std::move(copy));
  }
}

void Importer::copy_body(Builder& out, const Rule& rule) {
  Scope scope;
  copy_nodes(from_.entry().body, out, scope, rule);
}

}  // namespace plait::shader

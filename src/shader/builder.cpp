#include "shader/builder.hpp"

#include <unordered_map>

namespace plait::shader {
namespace {

using enum spv::Op;
using Replacements = std::unordered_map<Id, Id>;

void replace(Id& id, const Replacements& replacements) {
  if (const auto found = replacements.find(id); found != replacements.end()) id = found->second;
}

void rewrite_nodes(Form& form, Nodes& nodes, const Rule& rule, Replacements& replacements) {
  Nodes out;
  out.reserve(nodes.size());
  Builder builder(form, out);
  for (Node& node : nodes) {
    if (node.kind == Node::Kind::instruction) {
      Instruction& instruction = form[node.value];
      for (Id& operand : instruction.operands) replace(operand, replacements);
      const Id result = rule(builder, node.value, instruction);
      if (result != node.value) {
        if (result != 0) replacements[node.value] = result;
        continue;
      }
    } else {
      replace(node.value, replacements);
      for (Nodes& arm : node.arms) rewrite_nodes(form, arm, rule, replacements);
    }
    out.push_back(std::move(node));
  }
  nodes = std::move(out);
}

}  // namespace

Id Builder::emit(Instruction instruction) {
  if (const Id known = fold(*this, instruction)) return known;
  const Id id = form.add(std::move(instruction));
  out_.push_back({.value = id});
  return id;
}

Id Builder::math(GLSLstd450 function, Ids arguments) {
  const Type* type = form.type_of(arguments.at(0));
  return emit({.op = OpExtInst, .type = type, .operands = std::move(arguments), .math = function});
}

Id Builder::intrinsic(Intrinsic kind, const Type* type, Ids operands) {
  return emit(
      {.op = OpIntrinsic, .type = type, .operands = std::move(operands), .intrinsic = kind});
}

Id Builder::convert(Id value, const Type* type) {
  const Type* from = form.type_of(value);
  if (from == type) return value;
  if (from->is_floating()) return op(OpFConvert, type, {value});
  if (from->bits == type->bits) return bitcast(value, type);
  if (from->is_signed) return op(OpSConvert, type, {value});
  // SPIR-V wants the result of OpUConvert to be unsigned.
  return bitcast(op(OpUConvert, form.types.integer(type->bits), {value}), type);
}

Id Builder::extract(Id composite, Word index) {
  return op(OpCompositeExtract, form.type_of(composite)->part(index),
            {composite, form.literal(index)});
}

Id Builder::argument(const Type* type, Word parameter, Word offset) {
  return intrinsic(Intrinsic::argument, type, {form.literal(parameter), form.u32(offset)});
}

Id Builder::built_in(spv::BuiltIn which, Word lane) {
  return intrinsic(Intrinsic::built_in, form.types.u32,
                   {form.literal(word(which)), form.literal(lane)});
}

Id Builder::step(Id address, Id index, Word stride, Word count) {
  return intrinsic(Intrinsic::step, form.types.address,
                   {address, index, form.literal(stride), form.literal(count)});
}

Id Builder::chain(Id pointer, Id index) {
  const Type* type = form.type_of(pointer);
  const Type* part = type->element->part(word(form.constant_at(index).value_or(0)));
  return op(OpAccessChain, form.types.pointer(part, type->storage), {pointer, index});
}

Id Builder::load(Id address, const Type* type) {
  return emit(
      {.op = OpLoad, .type = type, .operands = {address}, .alignment = type->scalar()->bytes()});
}

void Builder::store(Id place, Id value) {
  const bool device = form.type_of(place) == form.types.address;
  emit({.op = OpStore,
        .operands = {place, value},
        .alignment = device ? form.type_of(value)->scalar()->bytes() : 0});
}

void Builder::branch(Id condition, const Body& yes, const Body& no) {
  Node node = {.kind = Node::Kind::branch, .value = condition, .arms = std::vector<Nodes>(2)};
  Builder first(form, node.arms[0]), second(form, node.arms[1]);
  if (yes) yes(first);
  if (no) no(second);
  append(std::move(node));
}

void Builder::block(const std::function<void(Builder&, Label)>& body) {
  Node node = {.kind = Node::Kind::block, .label = form.add_label(), .arms = std::vector<Nodes>(1)};
  Builder inner(form, node.arms[0]);
  body(inner, node.label);
  append(std::move(node));
}

void Builder::loop(const std::function<void(Builder&, Label)>& body) {
  block([&](Builder& outer, Label done) {
    Node node = {.kind = Node::Kind::loop, .arms = std::vector<Nodes>(1)};
    Builder inner(form, node.arms[0]);
    body(inner, done);
    outer.append(std::move(node));
  });
}

void Builder::repeat(Word count, const std::function<void(Builder&, Id)>& body) {
  const Id counter = form.variable(form.types.u32);
  store(counter, form.u32(0));
  loop([&](Builder& turn, Label done) {
    const Id index = turn.load(counter);
    turn.branch(turn.compare(OpULessThan, index, form.u32(count)), {},
                [&](Builder& last) { last.exit(done); });
    body(turn, index);
    turn.store(counter, turn.binary(OpIAdd, index, form.u32(1)));
  });
}

Nodes copy_nodes(Form& form, Nodes nodes, Replacements replacements) {
  Replacements labels;
  for_each_node(nodes, [&](Node& node) {
    if (node.kind == Node::Kind::instruction) {
      Instruction copy = form[node.value];
      for (Id& operand : copy.operands) replace(operand, replacements);
      replacements[node.value] = form.add(std::move(copy));
    }
    if (node.kind == Node::Kind::block) labels[node.label] = form.add_label();
    replace(node.value, replacements);
    replace(node.label, labels);
  });
  return nodes;
}

void rewrite(Form& form, Function& function, const Rule& rule) {
  Replacements replacements;
  rewrite_nodes(form, function.body, rule, replacements);
  replace(function.result, replacements);
}

void rewrite(Form& form, const Rule& rule) {
  // A rule may add functions, which are not visited.
  const std::size_t count = form.functions.size();
  for (std::size_t index = 0; index < count; ++index) rewrite(form, form.functions[index], rule);
}

}  // namespace plait::shader

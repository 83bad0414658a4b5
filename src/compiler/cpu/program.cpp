#include "compiler/cpu/program.hpp"

#include <array>

#include "shader/lower.hpp"

namespace plait::compiler::host {
namespace {

constexpr std::array<std::string_view, 12> kHookNames = {"",
                                                         "row_start",
                                                         "general",
                                                         shader::kDispatchFits,
                                                         shader::kFirstGroup,
                                                         shader::kLastGroup,
                                                         "offer",
                                                         "result",
                                                         "ballot",
                                                         "match",
                                                         "shuffle",
                                                         "fold"};

void add_reads(const Form& form, Id operand, Ids& reads) {
  const Instruction& made = form[operand];
  if (made.op == Op::OpAccessChain) {
    for (const Id part : made.operands) add_reads(form, part, reads);
  } else if (made.op == Op::OpVariable ? is_function_variable(form, operand)
                                       : made.op != Op::OpConstant && made.type != nullptr) {
    reads.push_back(operand);
  }
}

}  // namespace

std::string_view name_of(Hook hook) { return kHookNames.at(static_cast<std::size_t>(hook)); }

Id build_hook(Builder& builder, Hook hook, const shader::Type* type, Ids operands) {
  operands.insert(operands.begin(), builder.form.string(name_of(hook)));
  return builder.intrinsic(Intrinsic::native, type, std::move(operands));
}

Hook hook_of(const Form& form, const Instruction& instruction) {
  if (!instruction.is(Intrinsic::native)) return Hook::none;
  const auto found = std::find(kHookNames.begin(), kHookNames.end(),
                               form.strings.at(form.literal_at(instruction[0])));
  return static_cast<Hook>(found - kHookNames.begin());
}

bool is_position_in_row(const Form& form, const Instruction& instruction) {
  if (!instruction.is(Intrinsic::built_in) || form.literal_at(instruction[1]) != 0) return false;
  const auto which = static_cast<spv::BuiltIn>(form.literal_at(instruction[0]));
  return which == spv::BuiltIn::LocalInvocationId || which == spv::BuiltIn::GlobalInvocationId;
}

bool is_function_variable(const Form& form, Id id) {
  return form[id].op == Op::OpVariable &&
         form.type_of(id)->storage == shader::StorageClass::Function;
}

bool is_barrier(const Form& form, const Node& node) {
  if (node.kind != Kind::instruction) return false;
  const Instruction& instruction = form[node.value];
  return instruction.op == Op::OpControlBarrier || hook_of(form, instruction) >= Hook::ballot;
}

Ids reads_of(const Form& form, const Node& node) {
  Ids reads;
  if (node.kind == Kind::branch || node.kind == Kind::choice) add_reads(form, node.value, reads);
  if (node.kind != Kind::instruction) return reads;
  for (const Id operand : form[node.value].operands) add_reads(form, operand, reads);
  std::erase(reads, written_by(form, node));
  return reads;
}

Id written_by(const Form& form, const Node& node) {
  if (node.kind != Kind::instruction) return 0;
  const Instruction& instruction = form[node.value];
  if (instruction.type != nullptr) return node.value;
  const Id root = instruction.op == Op::OpStore ? shader::root_of(form, instruction[0]) : 0;
  return is_function_variable(form, root) ? root : 0;
}

std::set<Id> mentioned_in(const Form& form, const Node& node) {
  std::set<Id> found;
  for_each_node_in(node, [&](const Node& inner) {
    for (const Id read : reads_of(form, inner)) found.insert(read);
    found.insert(written_by(form, inner));
  });
  found.erase(0);
  return found;
}

bool has_exit_from(const Node& node, const std::function<bool(Label)>& counts) {
  std::set<Label> inside;
  return any_node(node, [&](const Node& inner) {
    if (inner.kind == Kind::block) inside.insert(inner.label);
    return inner.kind == Kind::exit && !inside.contains(inner.label) &&
           (!counts || counts(inner.label));
  });
}

}  // namespace plait::compiler::host

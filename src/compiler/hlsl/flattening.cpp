// DXBC nests 64 deep, and FXC counts one more level for all that follows an exit. Where code would
// come near that, its branches and exits become predicates, so that each stretch of other nodes
// stands under a single condition.
#include <algorithm>

#include "compiler/hlsl/printer.hpp"

namespace plait::compiler::hlsl {
namespace {

using shader::Node;

constexpr std::size_t kDeepestPlain = 48;  // The loops in flat code need the rest.

bool is_branch(const Node& node) { return node.kind == Node::Kind::branch; }

// Those that leave the block around these nodes.
std::size_t own_exits(const shader::Nodes& nodes) {
  std::size_t count = 0;
  for (const Node& node : nodes) {
    if (node.kind == Node::Kind::exit) ++count;
    if (is_branch(node)) count += own_exits(node.arms[0]) + own_exits(node.arms[1]);
  }
  return count;
}

bool is_spelt_where_used(const Instruction& instruction) {
  const Op op = instruction.op;
  return op == Op::OpAccessChain || op == Op::OpSampledImage || op == Op::OpImage;
}

}  // namespace

void Printer::count_uses(std::span<const Node> nodes, Uses& uses) const {
  const std::function<void(Id)> count_operands = [&](Id user) {
    for (const Id operand : form_[user].operands) {
      ++uses[operand];
      if (is_spelt_where_used(form_[operand])) count_operands(operand);
    }
  };
  for_each_node(nodes, [&](const Node& node) {
    node.kind == Node::Kind::instruction ? count_operands(node.value) : void(++uses[node.value]);
  });
}

bool Printer::is_too_deep(const Node& node) const {
  return indent_ + (is_branch(node) ? 0 : own_exits(node.arms[0])) >= kDeepestPlain;
}

void Printer::print_flat_body(const shader::Nodes& body) {
  const std::string stays = text("stays{}", predicates_++);
  line("bool {} = true;", stays);
  print_flat(body, "true", stays);
  line("if (!{}) break;", stays);
}

void Printer::print_flat(const shader::Nodes& nodes, const std::string& predicate,
                         const std::string& stays) {
  for (auto next = nodes.begin(); next != nodes.end();) {
    const auto branch = std::find_if(next, nodes.end(), is_branch);
    if (branch != next) print_stretch({next, branch}, predicate, stays);
    if (branch == nodes.end()) break;
    print_flat_branch(*branch, predicate, stays);
    next = branch + 1;
  }
}

void Printer::print_flat_branch(const Node& branch, const std::string& predicate,
                                const std::string& stays) {
  gauge_.open(NestingGauge<std::size_t>::Construct::branch);  // A compiler may nest it again.
  const std::string holds = text("holds{}", predicates_++);
  line("bool {} = {};", holds, condition(branch));
  for (const shader::Nodes& arm : branch.arms) {
    gauge_.start_arm();
    if (arm.empty()) continue;
    const std::string own = text("runs{}", predicates_++);
    line("bool {} = {} && {}{};", own, predicate, &arm == branch.arms.data() ? "" : "!", holds);
    print_flat(arm, own, stays);
  }
  gauge_.close();
}

void Printer::print_stretch(std::span<const Node> nodes, const std::string& predicate,
                            const std::string& stays) {
  Uses inside;
  count_uses(nodes, inside);
  for (const Node& node : nodes) {
    if (node.kind != Node::Kind::instruction || is_spelt_where_used(form_[node.value])) continue;
    const auto all = uses_.find(node.value);
    if (all != uses_.end() && all->second > inside[node.value]) declare(node.value);
  }
  line("[branch] if ({}{}{}) {{", predicate, stays.empty() ? "" : " && ", stays);
  for (const Node& node : nodes) {
    if (node.kind == Node::Kind::exit && !stays.empty()) {
      gauge_.leave();
      line("{} = false;", stays);
    } else {
      print_node(node);
    }
  }
  line("}}");
}

}  // namespace plait::compiler::hlsl

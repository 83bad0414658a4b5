#include "shader/barrier_conditions.hpp"

#include <ranges>

namespace plait::shader {
namespace {

bool is_barrier(const Form& form, const Node& node) {
  if (node.kind != Node::Kind::instruction) return false;
  return form[node.value].op == Op::OpControlBarrier || form[node.value].op == Op::OpMemoryBarrier;
}

bool holds_barrier(const Form& form, const Nodes& nodes) {
  bool found = false;
  for_each_node(nodes, [&](const Node& node) { found |= is_barrier(form, node); });
  return found;
}

// Returns whether `nodes` hold a barrier, or an exit that skips one. `ahead` says that the block
// around them has a barrier still to come.
bool add_deciders(const Form& form, const Nodes& nodes, bool ahead, std::set<const Node*>& found) {
  bool decides = false;
  for (const Node& node : std::views::reverse(nodes)) {
    bool inner = is_barrier(form, node) || (node.kind == Node::Kind::exit && ahead);
    for (const Nodes& arm : node.arms) {
      const bool is_loop = node.kind == Node::Kind::loop;
      inner |= add_deciders(
          form, arm, is_loop ? holds_barrier(form, arm) : ahead && node.kind != Node::Kind::block,
          found);
    }
    if (inner && !node.arms.empty()) found.insert(&node);
    decides |= inner;
    ahead |= inner;
  }
  return decides;
}

}  // namespace

std::set<const Node*> find_barrier_deciders(const Form& form) {
  std::set<const Node*> found;
  add_deciders(form, form.entry().body, false, found);
  return found;
}

}  // namespace plait::shader

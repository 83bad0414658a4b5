#include "compiler/cuda_like/divergence.hpp"

#include <algorithm>
#include <set>

namespace plait::compiler {
namespace {

using shader::Id;
using shader::Node;
using shader::Op;

class DivergenceFinder {
 public:
  explicit DivergenceFinder(const shader::Form& form) : form_(form) {}

  Divergence run() {
    for (std::size_t known = ~std::size_t{0}; known != facts();) {
      known = facts();
      walk(form_.entry().body, false);
    }
    return std::move(found_);
  }

 private:
  std::size_t facts() const { return found_.varying.size() + uneven_loops_.size(); }

  // Whether equal operands give every lane that runs it the same result.
  bool follows_operands(const shader::Instruction& instruction) const {
    if (instruction.is(shader::Intrinsic::built_in)) {
      using enum spv::BuiltIn;
      const auto which = static_cast<spv::BuiltIn>(form_.literal_at(instruction[0]));
      return which == WorkgroupId || which == NumWorkgroups || which == SubgroupSize ||
             which == NumSubgroups || which == SubgroupId;
    }
    if (instruction.op != Op::OpLoad) return effect_of(instruction) == shader::Effect::none;
    // Lanes do not run in step, so memory that the kernel writes may change between their loads.
    const shader::Instruction& root = form_[root_of(form_, instruction[0])];
    if (root.op == Op::OpVariable) return root.type->storage != shader::StorageClass::Workgroup;
    return root.is(shader::Intrinsic::buffer) && !instruction.coherent &&
           form_.signature.parameters.at(form_.literal_at(root[0])).access == Access::read;
  }

  bool is_shared_by_lanes(const shader::Instruction& instruction) const {
    const Op op = instruction.op;
    if (op >= Op::OpGroupNonUniformIAdd && op <= Op::OpGroupNonUniformLogicalXor) {
      // Lanes may combine floats in different orders, which shows in the bits of a NaN.
      return form_.literal_at(instruction[1]) == shader::word(spv::GroupOperation::Reduce) &&
             !instruction.type->is_floating();
    }
    return op == Op::OpGroupNonUniformAll || op == Op::OpGroupNonUniformAny ||
           op == Op::OpGroupNonUniformAllEqual || op == Op::OpGroupNonUniformBallot ||
           op == Op::OpGroupNonUniformBroadcastFirst;
  }

  void visit(Id id, bool parted) {
    const shader::Instruction& instruction = form_[id];
    const bool operands_vary = std::ranges::any_of(
        instruction.operands, [&](Id at) { return found_.varying.contains(at); });
    if (parted && crosses_lanes(form_, instruction)) found_.apart.insert(id);
    if (instruction.op == Op::OpStore) {
      const Id root = root_of(form_, instruction[0]);
      if (form_[root].op == Op::OpVariable && (parted || operands_vary))
        found_.varying.insert(root);
    } else if (instruction.type != nullptr && !is_shared_by_lanes(instruction) &&
               (operands_vary || !follows_operands(instruction))) {
      found_.varying.insert(id);
    }
  }

  // `nested` says that a branch or a loop around `nodes` has parted the lanes.
  void walk(const shader::Nodes& nodes, bool nested) {
    for (const Node& node : nodes) {
      const bool parted = nested || !awaited_.empty();
      if (node.kind == Node::Kind::instruction) {
        visit(node.value, parted);
      } else if (node.kind == Node::Kind::exit) {
        if (parted) awaited_.insert(node.label);
      } else if (node.kind == Node::Kind::loop) {
        walk(node.arms[0], nested || uneven_loops_.contains(&node));
        if (!awaited_.empty()) uneven_loops_.insert(&node);
      } else {
        const bool splits = node.kind != Node::Kind::block && found_.varying.contains(node.value);
        for (const shader::Nodes& arm : node.arms) walk(arm, nested || splits);
        if (node.kind == Node::Kind::block) awaited_.erase(node.label);
      }
    }
  }

  const shader::Form& form_;
  Divergence found_;
  std::set<shader::Label> awaited_;     // The blocks that some lanes have left, and not all.
  std::set<const Node*> uneven_loops_;  // Those that some lanes leave before others.
};

}  // namespace

bool crosses_lanes(const shader::Form& form, const shader::Instruction& instruction) {
  return shader::is_subgroup_operation(instruction.op) ||
         (instruction.op == Op::OpControlBarrier &&
          form[instruction[0]].bits == shader::word(spv::Scope::Subgroup));
}

Divergence find_divergence(const shader::Form& form) { return DivergenceFinder(form).run(); }

}  // namespace plait::compiler

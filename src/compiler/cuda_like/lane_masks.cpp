// Where lanes may be apart, a variable holds the mask. A ballot divides it at a branch, and it is
// restored at the end. Lanes that take an exit must also vanish from the mask of those that stay.
// So they first go to a join at the end of the node, where a ballot finds who stays, and leave from
// there.
#include "compiler/cuda_like/lane_masks.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/cuda_like/divergence.hpp"
#include "shader/builder.hpp"

namespace plait::compiler {
namespace {

using shader::Builder;
using shader::Id;
using shader::Label;
using shader::Node;
using shader::Nodes;
using shader::Op;

Id mask_of_whole_subgroup(Builder& code, LaneMasks masks) {
  shader::Form& form = code.form;
  const auto [x, y, z] = form.signature.group_size;
  const shader::Word threads = x * y * z;
  if (masks == LaneMasks::any_size) {
    return code.intrinsic(shader::Intrinsic::native, form.types.u64,
                          {form.string("whole_subgroup"), form.u32(threads),
                           code.built_in(spv::BuiltIn::SubgroupId)});
  }
  const Id all = form.u32(~0U);
  if (threads % 32 == 0) return all;
  const Id last = form.u32((1U << threads % 32) - 1);
  if (threads < 32) return last;
  const Id subgroup = code.built_in(spv::BuiltIn::SubgroupId);
  return code.select(code.compare(Op::OpIEqual, subgroup, form.u32(threads / 32)), last, all);
}

class MaskTracker {
 public:
  MaskTracker(shader::Form& form, LaneMasks masks)
      : form_(form), masks_(masks), divergence_(find_divergence(form)) {}

  void run() {
    Nodes body = std::exchange(form_.entry().body, {});
    Builder code(form_, form_.entry().body);
    whole_ = mask_of_whole_subgroup(code, masks_);
    find_users(body);
    if (!users_.empty()) {
      mask_ = form_.variable(form_.type_of(whole_));
      code.store(mask_, whole_);
    }
    copy(code, body, true, false);
  }

 private:
  // A block that is open, or a join.
  struct Scope {
    Label label;
    Id leaving = 0;                // Of a join: the label that this lane is on its way to, or zero.
    std::set<Label> targets = {};  // The values that it can have.
  };

  bool find_users(const Nodes& nodes) {
    bool any = false;
    for (const Node& node : nodes) {
      bool uses = node.kind == Node::Kind::instruction && divergence_.apart.contains(node.value);
      for (const Nodes& arm : node.arms) uses |= find_users(arm);
      if (uses) users_.insert(&node);
      any |= uses;
    }
    return any;
  }

  Id ballot(Builder& code, Id lanes, Id condition) {
    const Id scope = form_.u32(shader::word(spv::Scope::Subgroup));
    const Id votes = code.op(Op::OpGroupNonUniformBallot, form_.types.vector(form_.types.u32, 4),
                             {scope, condition, lanes});
    if (masks_ == LaneMasks::of_32) return code.extract(votes, 0);
    return code.intrinsic(shader::Intrinsic::native, form_.types.u64,
                          {form_.string("lanes_of"), votes});
  }

  void leave(Builder& code, Label target) {
    auto scope = scopes_.rbegin();
    while (scope->label != target && scope->leaving == 0) ++scope;
    if (scope->leaving != 0) {
      code.store(scope->leaving, form_.u32(target));
      scope->targets.insert(target);
    }
    code.exit(scope->label);
  }

  // The mask of each arm of a branch or a choice that `lanes` enter.
  shader::Ids divide(Builder& code, const Node& node, Id lanes) {
    shader::Ids masks;
    Id rest = lanes;
    for (std::size_t arm = 0; arm + 1 < node.arms.size(); ++arm) {
      Id taken = node.value;
      if (node.kind == Node::Kind::choice) {
        taken = form_.boolean(false);
        for (const std::uint64_t bits : node.cases[arm]) {
          const Id equal = code.compare(Op::OpIEqual, node.value, code.like(node.value, bits));
          taken = code.binary(Op::OpLogicalOr, taken, equal);
        }
      }
      masks.push_back(ballot(code, lanes, taken));
      rest = code.binary(Op::OpBitwiseXor, rest, masks.back());
    }
    masks.push_back(rest);
    return masks;
  }

  void copy_compound(Builder& code, const Node& node) {
    const bool tracked = users_.contains(&node);
    const bool chooses = node.kind == Node::Kind::branch || node.kind == Node::Kind::choice;
    shader::Ids masks;
    if (tracked && chooses && divergence_.varying.contains(node.value)) {
      masks = divide(code, node, code.load(mask_));
    }
    Node made = {node.kind,  node.value, node.label, std::vector<Nodes>(node.arms.size()),
                 node.cases, node.unroll};
    if (node.kind == Node::Kind::block) scopes_.push_back({node.label});
    for (std::size_t arm = 0; arm < node.arms.size(); ++arm) {
      Builder inner(form_, made.arms[arm]);
      if (!masks.empty()) inner.store(mask_, masks[arm]);
      copy(inner, node.arms[arm], tracked, node.kind == Node::Kind::loop);
    }
    if (node.kind == Node::Kind::block) scopes_.pop_back();
    code.append(std::move(made));
  }

  // Afterwards the mask holds the lanes that entered the node and took no exit out of it.
  void copy_and_join(Builder& code, const Node& node) {
    const Id entered = code.load(mask_);
    const Id leaving = form_.variable(form_.types.u32);
    code.store(leaving, form_.u32(0));
    std::set<Label> targets;
    code.block([&](Builder& inner, Label join) {
      scopes_.push_back({join, leaving});
      copy_compound(inner, node);
      targets = std::move(scopes_.back().targets);
      scopes_.pop_back();
    });
    const Id heading = code.load(leaving);
    const auto heads_for = [&](Label target) {
      return code.compare(Op::OpIEqual, heading, form_.u32(target));
    };
    code.store(mask_, targets.empty() ? entered : ballot(code, entered, heads_for(0)));
    for (const Label target : targets) {
      code.branch(heads_for(target), [&](Builder& away) { leave(away, target); });
    }
  }

  // If `tracked`, the mask is right at the start, and is kept right as long as something uses it.
  void copy(Builder& code, const Nodes& nodes, bool tracked, bool repeats) {
    auto uses_left =
        std::ranges::count_if(nodes, [&](auto& node) { return users_.contains(&node); });
    for (const Node& node : nodes) {
      const bool uses = users_.contains(&node);
      uses_left -= uses ? 1 : 0;
      if (node.kind == Node::Kind::exit) {
        leave(code, node.label);
      } else if (node.kind == Node::Kind::instruction) {
        shader::Instruction& instruction = form_[node.value];
        if (crosses_lanes(form_, instruction)) {
          instruction.operands.push_back(uses ? code.load(mask_) : whole_);
        }
        code.append(node);
      } else if (tracked && (uses_left > 0 || repeats)) {
        copy_and_join(code, node);
      } else {
        copy_compound(code, node);
      }
    }
  }

  shader::Form& form_;
  const LaneMasks masks_;
  const Divergence divergence_;
  std::set<const Node*> users_;  // The nodes that have an operation among lanes that may be apart.
  std::vector<Scope> scopes_;
  Id whole_ = 0;
  Id mask_ = 0;
};

}  // namespace

void add_lane_masks(shader::Form& form, LaneMasks masks) {
  bool needed = false;
  for_each_instruction(form, form.entry().body, [&](Id, const shader::Instruction& instruction) {
    needed |= crosses_lanes(form, instruction);
  });
  if (needed) MaskTracker(form, masks).run();
}

}  // namespace plait::compiler

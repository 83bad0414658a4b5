// Deciding what the group does once and what each lane does, and cutting the kernel accordingly.
#include <iterator>
#include <map>
#include <unordered_set>
#include <utility>

#include "compiler/cpu/loops.hpp"
#include "compiler/cpu/program.hpp"
#include "compiler/cpu/uniformity.hpp"

namespace plait::compiler::host {
namespace {

// In instructions. Without a limit, every loop over lanes could repeat the whole kernel.
constexpr Word kMostRecomputed = 400;

bool overlap(const std::set<Id>& few, const std::set<Id>& many) {
  return std::any_of(few.begin(), few.end(), [&](Id id) { return many.contains(id); });
}

// Whether it may run where the source would not have run it.
bool is_harmless(const Form& form, const Instruction& instruction) {
  if (instruction.op == Op::OpLoad) return is_function_variable(form, instruction[0]);
  return effect_of(instruction) == shader::Effect::none && instruction.op != Op::OpFunctionCall &&
         !instruction.is(Intrinsic::argument) && hook_of(form, instruction) != Hook::result;
}

class Planner {
 public:
  explicit Planner(Program& program)
      : program_(program), form_(program.form), costs_(form_.id_bound()) {}

  void run() {
    program_.residences.resize(form_.id_bound());
    settle_uniformity(program_);
    choose_loops(program_);
    // A chain is printed where it is used.
    rewrite(form_, form_.entry(), [](Builder&, Id id, const Instruction& instruction) {
      return instruction.op == Op::OpAccessChain ? 0 : id;
    });
    do {
      settle_uniformity(program_);
      spread_.clear();
      while (mark_spread(program_.body(), true)) {
      }
    } while (mask_forks(program_.body()) || give_to_lanes());
    cut(program_.body());
    choose_stored(program_.body(), false);
  }

 private:
  bool is_ragged(const Node& node) const { return program_.ragged.contains(node.label); }
  bool is_spread(const Node& node) const { return spread_.contains(&node); }

  bool is_lane_work(const Node& node) const {
    if (node.kind == Kind::instruction) {
      if (form_[node.value].is(Intrinsic::report)) return differs(program_, node);
      const Id written = written_by(form_, node);
      return written == 0 || program_.residences[written].varying;
    }
    return node.kind == Kind::exit ? is_ragged(node) : differs(program_, node);
  }

  // It involves no lane, and control comes out at its end.
  bool is_group_work(const Node& node) const {
    return !any_node(node, [&](const Node& inner) { return is_lane_work(inner); }) &&
           !has_exit_from(node);
  }

  // One round, which says whether it marked anything new.
  bool mark_spread(const Nodes& nodes, bool in_spread) {
    bool changed = false;
    const auto mark = [&](const Node& node) { changed |= spread_.insert(&node).second; };
    for (const Node& node : nodes) {
      if (node.kind == Kind::block) blocks_[node.label] = &node;
      if (!is_spread(node) &&
          (is_barrier(form_, node) || (node.kind == Kind::loop && node.label != 0) ||
           (node.kind == Kind::exit && !is_ragged(node) && is_spread(*blocks_.at(node.label))) ||
           (in_spread && is_group_work(node)))) {
        mark(node);
      }
      for (const Nodes& arm : node.arms) {
        changed |= mark_spread(arm, is_spread(node));
        if (std::any_of(arm.begin(), arm.end(),
                        [&](const Node& inner) { return is_spread(inner); })) {
          mark(node);
        }
      }
    }
    return changed;
  }

  // Blocks and exits can mask lanes, so a spread branch or choice on which lanes disagree becomes
  // one block for each arm. Says whether any did.
  bool mask_forks(Nodes& nodes) {
    bool changed = false;
    for (Node& node : nodes) {
      if (node.arms.empty() || !is_spread(node)) continue;
      for (Nodes& arm : node.arms) changed |= mask_forks(arm);
      if (!differs(program_, node)) continue;
      node = as_blocks(std::move(node));
      changed = true;
    }
    return changed;
  }

  Node as_blocks(Node fork) {
    const Label end = form_.add_label();
    std::vector<std::pair<Label, Nodes>> arms;  // Each with the block that ends where it starts.
    for (Nodes& arm : fork.arms) {
      const Label start = arm.empty() ? end : arms.empty() ? 0 : form_.add_label();
      if (!arm.empty()) arms.emplace_back(start, std::exchange(arm, {}));
      if (start != 0) arm.push_back({.kind = Kind::exit, .label = start});
    }
    const auto in_block = [](Label label, Nodes body) {
      Node block = {.kind = Kind::block, .label = label};
      block.arms.push_back(std::move(body));
      return block;
    };
    Nodes body;
    body.push_back(std::move(fork));
    for (auto& [start, arm] : arms) {
      if (start != 0) {
        if (body.back().kind != Kind::exit) body.push_back({.kind = Kind::exit, .label = end});
        Node before = in_block(start, std::exchange(body, {}));
        body.push_back(std::move(before));
      }
      std::move(arm.begin(), arm.end(), std::back_inserter(body));
    }
    return in_block(end, std::move(body));
  }

  // What is written inside a loop over lanes cannot be the group's. Says whether any was.
  bool give_to_lanes() {
    bool changed = false;
    for_each_node(program_.body(), [&](const Node& node) {
      const Id written = is_spread(node) ? 0 : written_by(form_, node);
      if (written != 0) changed |= !std::exchange(program_.residences[written].varying, true);
    });
    return changed;
  }

  // Indices and addresses are cheaper to work out again than to keep, and keep their strides so.
  bool recompute(const Node& node) {
    if (node.kind != Kind::instruction) return false;
    const Instruction& value = form_[node.value];
    if (value.op == Op::OpLoad || !is_harmless(form_, value) || value.type->is_floating()) {
      return false;
    }
    Word cost = 1;
    for (const Id read : reads_of(form_, node)) {
      const Residence& operand = program_.residences[read];
      if (operand.varying && !operand.recomputed) return false;
      cost += costs_[read];
    }
    if (cost > kMostRecomputed) return false;
    costs_[node.value] = cost;
    return program_.residences[node.value].recomputed = true;
  }

  // Gathers the lanes' work in a spread list into loops, as few as it can: the group's own work
  // moves to before or after the loop that is open.
  void cut(Nodes& nodes) {
    Nodes out;
    Nodes lanes;
    Nodes after;
    std::set<Id> read;           // By `lanes`.
    std::set<Id> written_after;  // By `after`.
    bool may_leave = false;
    const auto flush = [&] {
      if (!lanes.empty()) {
        out.push_back({.kind = Kind::block, .label = form_.add_label()});
        out.back().arms.push_back(std::exchange(lanes, {}));
        program_.lane_loops.insert(out.back().label);
      }
      for (Node& node : std::exchange(after, {})) out.push_back(std::move(node));
      read.clear();
      written_after.clear();
      may_leave = false;
    };
    for (Node& node : nodes) {
      std::set<Id> reads;
      std::set<Id> writes;
      for_each_node_in(node, [&](const Node& inner) {
        for (const Id id : reads_of(form_, inner)) reads.insert(id);
        writes.insert(written_by(form_, inner));
      });
      if (!is_spread(node)) {
        if (overlap(reads, written_after)) flush();
        if (recompute(node)) continue;
        may_leave |= has_exit_from(node);
        read.merge(reads);
        lanes.push_back(std::move(node));
        continue;
      }
      if (!is_group_work(node)) flush();
      for (Nodes& arm : node.arms) cut(arm);
      const bool waits = node.kind == Kind::instruction && is_harmless(form_, form_[node.value])
                             ? overlap(reads, written_after)
                             : may_leave || !after.empty() || overlap(writes, read);
      if (waits) written_after.merge(writes);
      (waits ? after : out).push_back(std::move(node));
    }
    flush();
    nodes = std::move(out);
  }

  void choose_stored(const Nodes& nodes, bool in_loop) {
    for (const Node& node : nodes) {
      if (node.kind != Kind::block || !program_.lane_loops.contains(node.label)) {
        for (const Nodes& arm : node.arms) choose_stored(arm, in_loop || node.kind == Kind::loop);
        continue;
      }
      for (const Id id : mentioned_in(form_, node)) {
        Residence& residence = program_.residences[id];
        if (!residence.varying || residence.recomputed) continue;
        residence.stored |= !seen_.insert(id).second || (in_loop && program_.carried.contains(id));
      }
    }
  }

  Program& program_;
  Form& form_;
  std::unordered_set<const Node*> spread_;
  std::map<Label, const Node*> blocks_;
  std::vector<Word> costs_;  // Of recomputing each value.
  std::set<Id> seen_;
};

}  // namespace

void plan(Program& program) { Planner(program).run(); }

}  // namespace plait::compiler::host

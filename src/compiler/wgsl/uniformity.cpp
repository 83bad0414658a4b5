#include "compiler/wgsl/uniformity.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "shader/barrier_conditions.hpp"

namespace plait::compiler::wgsl_text {
namespace {

using shader::Node;
using shader::Nodes;

/// How far the threads of a group agree on a value, or on being at a place.
enum class Agreement : std::uint8_t { proved, by_memory, none };

/// At one point of the code. Passes give one variable several uses, so each point has its own.
struct State {
  /// Takes the worse of each, and returns whether that changed anything.
  bool join(const State& other) {
    bool changed = other.place > place;
    place = std::max(place, other.place);
    for (const auto& [variable, theirs] : other.variables) {
      Agreement& own = variables[variable];
      changed |= theirs > own;
      own = std::max(own, theirs);
    }
    return changed;
  }

  Agreement place = Agreement::proved;
  std::map<shader::Id, Agreement> variables = {};
};

class AgreementFinder {
 public:
  explicit AgreementFinder(const shader::Form& form) : form_(form), values_(form.id_bound()) {}

  std::set<const Node*> run() && {
    const Nodes& body = form_.entry().body;
    deciders_ = shader::find_barrier_deciders(form_);
    if (deciders_.empty()) return {};
    for (changed_ = true; std::exchange(changed_, false);) {
      agreed_.clear();
      State state, left;
      walk(body, state, left);
    }
    return std::move(agreed_);
  }

 private:
  // What an instruction adds to the disagreement of its operands.
  Agreement own_agreement(const shader::Instruction& instruction) const {
    if (instruction.is(shader::Intrinsic::built_in)) {
      const auto which = static_cast<spv::BuiltIn>(form_.literal_at(instruction[0]));
      if (which == spv::BuiltIn::WorkgroupId) return Agreement::proved;
      const bool shared =
          which == spv::BuiltIn::SubgroupSize || which == spv::BuiltIn::NumSubgroups;
      return shared ? Agreement::by_memory : Agreement::none;
    }
    // A function may read a table.
    if (instruction.op == shader::Op::OpFunctionCall) return Agreement::by_memory;
    const shader::Effect effect = effect_of(instruction);
    if (effect == shader::Effect::none) return Agreement::proved;
    const bool differs =
        effect == shader::Effect::action || shader::is_subgroup_operation(instruction.op);
    return differs ? Agreement::none : Agreement::by_memory;
  }

  // The thread's own variable that `pointer` is a part of, or zero.
  shader::Id own_variable(shader::Id pointer) const {
    const shader::Id root = root_of(form_, pointer);
    const bool own = form_[root].op == shader::Op::OpVariable &&
                     form_[root].type->storage == shader::StorageClass::Function;
    return own ? root : 0;
  }

  void visit(shader::Id id, State& state) {
    const shader::Instruction& instruction = form_[id];
    Agreement found = state.place;
    for (const shader::Id operand : instruction.operands) found = std::max(found, values_[operand]);
    const bool stores = instruction.op == shader::Op::OpStore;
    const bool accesses = stores || instruction.op == shader::Op::OpLoad;
    const shader::Id variable = accesses ? own_variable(instruction[0]) : 0;
    if (variable == 0) {
      values_[id] = std::max(found, own_agreement(instruction));
    } else if (Agreement& held = state.variables[variable]; stores) {
      held = variable == instruction[0] ? found : std::max(held, found);
    } else {
      values_[id] = std::max(held, found);
    }
  }

  // The threads at the exits from the innermost block are joined into `left`.
  void walk(const Nodes& nodes, State& state, State& left) {
    for (const Node& node : nodes) {
      if (node.kind == Node::Kind::instruction) {
        visit(node.value, state);
      } else if (node.kind == Node::Kind::exit) {
        left.join(std::exchange(state, {}));
      } else if (node.kind == Node::Kind::block) {
        const Agreement place = state.place;
        State ended;
        walk(node.arms[0], state, ended);
        state.join(ended);
        state.place = place;
      } else if (node.kind == Node::Kind::loop) {
        State& again = loops_[&node];
        state.join(again);
        walk(node.arms[0], state, left);
        changed_ |= again.join(std::exchange(state, {}));
      } else {
        walk_arms(node, state, left);
      }
    }
  }

  void walk_arms(const Node& node, State& state, State& left) {
    const Agreement condition = std::max(state.place, values_[node.value]);
    const bool agreed = condition == Agreement::by_memory && deciders_.contains(&node);
    if (agreed) agreed_.insert(&node);
    State merged = {state.place};
    for (const Nodes& arm : node.arms) {
      State inside = state, leaving;
      if (!agreed) inside.place = std::max(inside.place, condition);
      walk(arm, inside, leaving);
      // Those that stay are together again, unless some have left.
      inside.place = leaving.place;
      merged.join(inside);
      left.join(leaving);
    }
    state = std::move(merged);
  }

  const shader::Form& form_;
  std::vector<Agreement> values_;       // By id.
  std::map<const Node*, State> loops_;  // At the end of a turn.
  std::set<const Node*> deciders_, agreed_;
  bool changed_ = false;
};

}  // namespace

std::set<const shader::Node*> find_agreed_conditions(const shader::Form& form) {
  return AgreementFinder(form).run();
}

}  // namespace plait::compiler::wgsl_text

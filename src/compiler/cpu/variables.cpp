// Slang reuses a variable wherever lifetimes allow, so one may count a lane's elements in one loop
// and the group's steps in the next. Here the stores that reach a common load form a web, and each
// web becomes a variable of its own. Then the counters of loops are given to the group.
#include <map>

#include "compiler/cpu/program.hpp"

namespace plait::compiler::host {
namespace {

// The Function variable that the node loads or stores as a whole, or zero.
Id accessed_variable(const Form& form, const Node& node) {
  if (node.kind != Kind::instruction) return 0;
  const Instruction& access = form[node.value];
  if (access.op != Op::OpLoad && access.op != Op::OpStore) return 0;
  return is_function_variable(form, access[0]) ? access[0] : 0;
}

void store_initial_values(Program& program) {
  Form& form = program.form;
  Nodes start;
  Builder builder(form, start);
  for (const Id variable : variables_in(form, program.body())) {
    if (!is_function_variable(form, variable) || form[variable].operands.empty()) continue;
    const Id value = std::exchange(form[variable].operands, {})[0];
    const shader::Type* type = form.type_of(value);
    if (!type->is_composite()) builder.store(variable, value);
    for (Word index = 0; type->is_composite() && index < type->parts(); ++index) {
      builder.store(builder.chain(variable, form.u32(index)), builder.extract(value, index));
    }
  }
  program.body().insert(program.body().begin(), start.begin(), start.end());
}

class Webs {
 public:
  explicit Webs(Program& program) : program_(program), form_(program.form) {}

  void run() {
    for (const Id variable : variables_in(form_, program_.body())) {
      if (!is_function_variable(form_, variable)) continue;
      if (form_.type_of(variable)->element->is_composite()) {
        program_.carried.insert(variable);
      } else {
        slots_.emplace(variable, slots_.size());
      }
    }
    State state(slots_.size() + 1);  // It is never empty, which would mean unreachable.
    for (Word& value : state) value = add_value();
    const State undefined = state;
    walk(program_.body(), state);

    std::vector<bool> loaded(values_.size());
    for (const auto& [access, value] : accesses_) {
      if (form_[access].op == Op::OpLoad) join_sources(value, loaded);
    }
    std::map<Word, Id> variables;
    for (const auto& [access, value] : accesses_) {
      Id& place = form_[access].operands[0];
      Id& variable = variables[web_of(value)];
      if (variable == 0) variable = form_.variable(form_.type_of(place)->element);
      if (web_of(undefined[slots_[place]]) == web_of(value)) program_.carried.insert(variable);
      place = variable;
    }
  }

 private:
  using State = std::vector<Word>;  // The value that each slot holds.
  struct Value {
    Word web;
    std::vector<Word> sources;  // Where paths meet.
  };

  Word add_value(std::vector<Word> sources = {}) {
    values_.push_back({shader::word(values_.size()), std::move(sources)});
    return values_.back().web;
  }

  void merge(State& into, State from) {
    if (into.empty()) into.swap(from);
    for (std::size_t slot = 0; slot < from.size(); ++slot) {
      if (into[slot] != from[slot]) into[slot] = add_value({into[slot], from[slot]});
    }
  }

  void walk(Nodes& nodes, State& state) {
    auto node = nodes.begin();
    for (; node != nodes.end() && !state.empty(); ++node) walk(*node, state);
    nodes.erase(node, nodes.end());
  }

  void walk(Node& node, State& state) {
    if (const auto slot = slots_.find(accessed_variable(form_, node)); slot != slots_.end()) {
      if (form_[node.value].op == Op::OpStore) state[slot->second] = add_value();
      accesses_.emplace_back(node.value, state[slot->second]);
    } else if (node.kind == Kind::branch || node.kind == Kind::choice) {
      const State before = std::exchange(state, {});
      for (Nodes& arm : node.arms) {
        State inside = before;
        walk(arm, inside);
        merge(state, std::move(inside));
      }
    } else if (node.kind == Kind::block) {
      walk(node.arms[0], state);
      merge(state, std::move(leaving_[node.label]));
    } else if (node.kind == Kind::exit) {
      merge(leaving_[node.label], std::exchange(state, {}));
    } else if (node.kind == Kind::loop) {
      walk_loop(node.arms[0], std::exchange(state, {}));
    }
  }

  void walk_loop(Nodes& body, State state) {
    std::map<std::size_t, Word> heads;  // What each slot that the loop changes holds at its start.
    for_each_node(body, [&](const Node& node) {
      const auto slot = slots_.find(written_by(form_, node));
      if (slot == slots_.end() || heads.contains(slot->second)) return;
      heads[slot->second] = state[slot->second] = add_value({state[slot->second]});
    });
    walk(body, state);
    if (state.empty()) return;
    for (const auto& [slot, head] : heads) values_[head].sources.push_back(state[slot]);
  }

  Word web_of(Word value) {
    while (values_[value].web != value) {
      value = values_[value].web = values_[values_[value].web].web;
    }
    return value;
  }

  void join_sources(Word used, std::vector<bool>& seen) {
    for (std::vector<Word> todo = {used}; !todo.empty();) {
      const Word value = todo.back();
      todo.pop_back();
      values_[web_of(value)].web = web_of(used);
      if (seen[value]) continue;
      seen[value] = true;
      todo.insert(todo.end(), values_[value].sources.begin(), values_[value].sources.end());
    }
  }

  Program& program_;
  Form& form_;
  std::map<Id, std::size_t> slots_;
  std::vector<Value> values_;
  std::vector<std::pair<Id, Word>> accesses_;  // Each load and store, and its value.
  std::map<Label, State> leaving_;
};

// Lanes may leave a loop together although they leave the block around it at different times.
// `next` has the blocks that end where `nodes` do.
void give_loops_own_blocks(Form& form, Nodes& nodes, const std::set<Label>& next) {
  for (Node& node : nodes) {
    std::set<Label> after;
    if (&node == &nodes.back() && node.kind != Kind::loop) after = next;
    if (node.kind == Kind::block) after.insert(node.label);
    for (Nodes& arm : node.arms) give_loops_own_blocks(form, arm, after);
    if (node.kind != Kind::loop) continue;
    Node block = {.kind = Kind::block, .label = form.add_label(), .arms = std::vector<Nodes>(1)};
    for_each_node(node.arms[0], [&](Node& inner) {
      if (inner.kind == Kind::exit && next.contains(inner.label)) inner.label = block.label;
    });
    block.arms[0].push_back(std::move(node));
    node = std::move(block);
  }
}

// A variable that only a loop uses is started inside the loop's block, where the lanes that have
// left cannot see it. And in `for (i = lane; i < n; i += step)` every lane advances alike, but i is
// each lane's own. With `lane + turned` in its place the group can count, and the stride shows.
class Counters {
 public:
  explicit Counters(Program& program) : program_(program), form_(program.form) {
    for_each_node(program.body(),
                  [&](const Node& node) { ++uses_[accessed_variable(form_, node)]; });
  }

  void run() {
    std::map<Id, Id> started;
    walk(program_.body(), started);
    std::map<Id, Id> turned;  // For the value that a load of a counter has become, the load.
    rewrite(form_, form_.entry(), [&](Builder& builder, Id id, Instruction& access) -> Id {
      if (moved_.contains(id)) return 0;
      if (access.op != Op::OpLoad && access.op != Op::OpStore) return id;
      const auto first = firsts_.find(access[0]);
      if (first == firsts_.end()) return id;
      if (access.op == Op::OpLoad) {
        const Id count = builder.load(access[0]);
        const Id sum = builder.op(Op::OpIAdd, access.type, {form_[first->second][1], count});
        turned[sum] = count;
        return sum;
      }
      if (form_.constant_at(access[1])) return id;
      const Instruction& sum = form_[access[1]];
      access.operands[1] = builder.op(Op::OpIAdd, sum.type, {turned.at(sum[0]), sum[1]});
      return id;
    });
  }

 private:
  // `started` has the stores that certainly come before, since the start of the innermost loop.
  void walk(Nodes& nodes, std::map<Id, Id>& started) {
    for (Node& node : nodes) {
      const Id variable = accessed_variable(form_, node);
      if (variable != 0 && form_[node.value].op == Op::OpStore) started[variable] = node.value;
      const bool holds_loop = node.kind == Kind::block && node.arms[0].size() == 1 &&
                              node.arms[0][0].kind == Kind::loop;
      if (!holds_loop) {
        for (Nodes& arm : node.arms) walk(arm, started);
        continue;
      }
      std::map<Id, Id> inside;
      walk(node.arms[0][0].arms[0], inside);
      start_in(node.arms[0], started);
    }
    for (const Node& node : nodes) started.erase(written_by(form_, node));
  }

  void start_in(Nodes& block, const std::map<Id, Id>& started) {
    std::map<Id, Ids> accesses;
    for_each_node(block, [&](const Node& node) {
      const Id variable = accessed_variable(form_, node);
      if (started.contains(variable)) accesses[variable].push_back(node.value);
    });
    Nodes start;
    for (const auto& [variable, inside] : accesses) {
      if (inside.size() + 1 != uses_[variable]) continue;
      const Id store = started.at(variable);
      const Id first = form_[store][1];
      const bool splits =
          !form_.constant_at(first) && form_.type_of(first)->is_integer() &&
          std::all_of(inside.begin(), inside.end(), [&](Id id) { return only_adds(form_[id]); });
      if (splits) firsts_[variable] = store;
      moved_.insert(store);
      Builder(form_, start)
          .store(variable, splits ? form_.constant(form_.type_of(first), 0) : first);
    }
    block.insert(block.begin(), start.begin(), start.end());
  }

  bool only_adds(const Instruction& access) const {
    if (access.op == Op::OpLoad) return true;
    const Instruction& sum = form_[access[1]];
    return sum.op == Op::OpIAdd && form_[sum[0]].op == Op::OpLoad && form_[sum[0]][0] == access[0];
  }

  Program& program_;
  Form& form_;
  std::map<Id, std::size_t> uses_;
  std::set<Id> moved_;
  std::map<Id, Id> firsts_;  // For each counter that now starts at zero, the store that started it.
};

}  // namespace

void split_variables(Program& program) {
  store_initial_values(program);
  Webs(program).run();
  give_loops_own_blocks(program.form, program.body(), {});
  Counters(program).run();
}

}  // namespace plait::compiler::host

// Slang reuses a variable wherever lifetimes allow, so one name may count a lane's elements in one
// loop and the group's steps in the next. Here the assignments that reach a common use form a web,
// and each web becomes a variable of its own.
#include <algorithm>

#include "base/error.hpp"
#include "compiler/cpu/scan.hpp"
#include "compiler/cpu/strides.hpp"
#include "compiler/cpu/tree.hpp"

namespace plait::compiler::host {
namespace {

using Kind = Node::Kind;

void mark_addressed(const Node& node, Program& program) {
  const std::string code = node.left + " " + node.right;
  // A matrix's row is reached by pointer arithmetic on its array, without an `&`.
  const bool decays = code.find(".rows + ") != std::string::npos;
  for (const Word& word : words(code)) {
    const auto found = program.variables.find(word.name);
    if (found == program.variables.end()) continue;
    Variable& variable = found->second;
    const std::size_t before = code.find_last_not_of('(', word.at - 1);
    const bool taken = word.at > 0 && before != std::string::npos && code[before] == '&';
    const bool followed = code.compare(word.end(), 2, "->") == 0;
    variable.addressed |= (taken && !followed) || (decays && !variable.is_word());
  }
}

class Webs {
 public:
  explicit Webs(Program& program) : program_(program) {}

  void run() {
    std::map<const Variable*, int> assignments;
    for_each_node(program_.body, [&](const Node& node) {
      if (assigns(node) && !node.written->addressed && ++assignments[node.written] == 2) {
        slots_.emplace(node.written, slots_.size());
      }
    });
    State state(slots_.size());
    for (int& value : state) value = add_value();
    state.push_back(0);  // So that it is never empty, which means unreachable.
    walk(program_.body, state);

    std::vector<bool> seen(values_.size());
    for (const Mention& mention : mentions_) {
      if (!mention.assigns) join_sources(mention.value, seen);
    }
    for (const Mention& mention : mentions_) rename(mention);
  }

 private:
  using State = std::vector<int>;  // The value that each slot holds.
  struct Value {
    int web;
    std::vector<int> sources;  // Where paths meet.
  };
  struct Mention {
    Node* node;
    const Variable* variable;
    int value;
    bool assigns;
  };

  static bool assigns(const Node& node) { return node.written != nullptr && is_name(node.left); }

  int add_value(std::vector<int> sources = {}) {
    values_.push_back({static_cast<int>(values_.size()), std::move(sources)});
    return values_.back().web;
  }

  void merge(State& into, State from) {
    if (into.empty()) into.swap(from);
    for (std::size_t slot = 0; slot < from.size(); ++slot) {
      if (into[slot] != from[slot]) into[slot] = add_value({into[slot], from[slot]});
    }
  }

  void walk(Nodes& nodes, State& state) {
    for (auto node = nodes.begin(); node != nodes.end(); ++node) {
      if (state.empty()) {
        nodes.erase(node, nodes.end());
        return;
      }
      walk(*node, state);
    }
  }

  void walk(Node& node, State& state) {
    for (const Variable* read : node.reads) {
      if (slots_.contains(read)) mentions_.push_back({&node, read, state[slots_[read]], false});
    }
    if (assigns(node) && slots_.contains(node.written)) {
      mentions_.push_back({&node, node.written, state[slots_[node.written]] = add_value(), true});
    } else if (node.kind == Kind::branch) {
      State otherwise = state;
      walk(node.body, state);
      walk(node.other, otherwise);
      merge(state, std::move(otherwise));
    } else if (node.kind == Kind::block) {
      walk(node.body, state);
      merge(state, std::move(leaving_[node.label]));
    } else if (node.kind == Kind::exit) {
      merge(leaving_[node.label], std::move(state));
      state = {};
    } else if (node.kind == Kind::loop) {
      for (int& value : state) value = add_value({value});
      const State head = state;
      walk(node.body, state);
      for (std::size_t slot = 0; slot < state.size(); ++slot) {
        values_[head[slot]].sources.push_back(state[slot]);
      }
      state = {};
    }
  }

  int web_of(int value) {
    while (values_[value].web != value)
      value = values_[value].web = values_[values_[value].web].web;
    return value;
  }

  void join_sources(int used, std::vector<bool>& seen) {
    for (std::vector<int> todo = {used}; !todo.empty();) {
      const int value = todo.back();
      todo.pop_back();
      values_[web_of(value)].web = web_of(used);
      if (seen[value]) continue;
      seen[value] = true;
      todo.insert(todo.end(), values_[value].sources.begin(), values_[value].sources.end());
    }
  }

  void rename(const Mention& mention) {
    const std::string name = text("{}w{}", mention.variable->name, web_of(mention.value));
    program_.variables[name] = {name, mention.variable->type};
    const auto renamed = [&](std::string_view word) {
      return word == mention.variable->name ? name : std::string();
    };
    Node& node = *mention.node;
    if (mention.assigns == is_name(node.left)) node.left = replace_words(node.left, renamed);
    if (!mention.assigns) node.right = replace_words(node.right, renamed);
  }

  Program& program_;
  std::map<const Variable*, std::size_t> slots_;  // For those that are assigned more than once.
  std::vector<Value> values_;
  std::vector<Mention> mentions_;
  std::map<int, State> leaving_;
};

void remove_dead_code(Nodes& body) {
  std::set<const Variable*> needed;
  const auto is_dead = [&](const Node& node) {
    return node.kind == Kind::statement && node.effect != Effect::action &&
           !needed.contains(node.written);
  };
  std::vector<const Node*> all;
  for_each_node(body, [&](const Node& node) { all.push_back(&node); });
  for (std::size_t before = SIZE_MAX; before != needed.size();) {
    before = needed.size();
    std::for_each(all.rbegin(), all.rend(), [&](const Node* node) {
      if (!is_dead(*node)) needed.insert(node->reads.begin(), node->reads.end());
    });
  }
  std::erase_if(body, is_dead);
  for_each_node(body, [&](Node& node) {
    std::erase_if(node.body, is_dead);
    std::erase_if(node.other, is_dead);
  });
}

// In `for (i = lane; i < n; i += step)` every lane advances alike, but i is each lane's own. With
// i standing still, and `i + turned` in its place, the group can count, and the stride of i shows.
class Counters {
 public:
  Counters(Program& program, const KernelShape& shape) : program_(program), shape_(shape) {
    for_each_node(program.body, [&](const Node& node) { count(node, mentions_); });
  }

  void split_in(Nodes& nodes) {
    std::vector<Variable*> started;
    for (Node& node : nodes) {
      Variable* variable = node.written;
      if (variable != nullptr && (variable->type == "int" || variable->type == "uint") &&
          !variable->addressed && !node.right.empty() && literal(node.right) < 0) {
        started.push_back(variable);
      }
      if (loop_in(node) != nullptr) {
        std::map<const Variable*, int> inside;
        for_each_node(node.body, [&](const Node& inner) { count(inner, inside); });
        for (const Variable* counter : started) {
          if (inside[counter] + 1 == mentions_[counter]) split_counter(*counter, node);
        }
      }
      split_in(node.body);
      split_in(node.other);
    }
  }

 private:
  static void count(const Node& node, std::map<const Variable*, int>& mentions) {
    for (const Variable* read : node.reads) ++mentions[read];
    ++mentions[node.written];
  }

  void split_counter(const Variable& counter, Node& block) {
    const auto writes = [&](const Node& node) { return node.written == &counter; };
    const auto jumps = [&](const Node& node) {
      const auto pieces = split(node.right, " ");
      return writes(node) && (pieces.size() != 3 || pieces[0] != counter.name || pieces[1] != "+");
    };
    if (!any_node(block, writes) || any_node(block, jumps)) return;

    const std::string turned = counter.name + "t";
    program_.variables[turned] = {turned, counter.type};
    const auto with_sum = [&](std::string_view code) {
      return replace_words(code, [&](std::string_view word) {
        return word == counter.name ? text("({} + {})", word, turned) : std::string();
      });
    };
    block.body.insert(block.body.begin(), {.left = turned, .right = "0"});
    for_each_node(block.body, [&](Node& node) {
      const bool steps = writes(node);
      node.left = steps ? turned : with_sum(node.left);
      node.right =
          steps ? turned + with_sum(node.right.substr(counter.name.size())) : with_sum(node.right);
      describe(node, program_, shape_);
    });
  }

  Program& program_;
  const KernelShape& shape_;
  std::map<const Variable*, int> mentions_;
};

}  // namespace

void find_variables(Program& program, const KernelShape& shape) {
  const auto describe_all = [&] {
    for_each_node(program.body, [&](Node& node) { describe(node, program, shape); });
  };
  for_each_node(program.body, [&](const Node& node) { mark_addressed(node, program); });
  describe_all();
  Webs(program).run();
  describe_all();
  remove_dead_code(program.body);
  Counters(program, shape).split_in(program.body);

  int order = 0;
  for_each_node(program.body, [&](const Node& node) {
    Variable* variable = node.written;
    if (variable == nullptr) return;
    const bool only = variable->order == 0 && is_name(node.left) && !variable->addressed;
    variable->definition = only ? node.right : "";
    if (variable->order == 0) variable->order = ++order;
  });
  describe_all();  // Now pointers into inputs are known.
}

}  // namespace plait::compiler::host

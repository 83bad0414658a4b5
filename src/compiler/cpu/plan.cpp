// Deciding what the group does once and what each lane does, and cutting the kernel accordingly.
#include <algorithm>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "compiler/cpu/scan.hpp"
#include "compiler/cpu/strides.hpp"
#include "compiler/cpu/tree.hpp"

namespace plait::compiler::host {
namespace {

using Kind = Node::Kind;

constexpr std::int64_t kMostUnrolled = 32;

// Whether lanes may get different values from the node's expression.
bool differs(const Node& node) {
  return node.per_lane || node.effect > Effect::input ||
         std::any_of(node.reads.begin(), node.reads.end(),
                     [](const Variable* read) { return read->varying; });
}

// A variable is varying if it is computed from something that is, or is assigned by only some of
// the lanes that can see it. Who can is a matter of depth: its home is the innermost list of nodes
// that holds every mention of it.
class Uniformity {
 public:
  explicit Uniformity(Program& program) : program_(program) {
    std::vector<const Nodes*> path;
    find_homes(program.body, path);
  }

  void settle() {
    do {
      changed_ = false;
      walk(program_.body, 1, 1);
    } while (changed_);
  }

 private:
  void find_homes(const Nodes& nodes, std::vector<const Nodes*>& path) {
    path.push_back(&nodes);
    const auto mention = [&](Variable* variable) {
      variable->varying |= variable->addressed;
      auto& home = homes_.try_emplace(variable, path).first->second;
      home.erase(std::mismatch(home.begin(), home.end(), path.begin(), path.end()).first,
                 home.end());
    };
    for (const Node& node : nodes) {
      std::for_each(node.reads.begin(), node.reads.end(), mention);
      if (node.written != nullptr) mention(node.written);
      find_homes(node.body, path);
      find_homes(node.other, path);
    }
    path.pop_back();
  }

  // `together` is the outermost depth whose lanes are all here.
  void walk(const Nodes& nodes, std::size_t depth, std::size_t together) {
    for (const Node& node : nodes) {
      if (Variable* variable = node.written) {
        variable->outlives |= homes_[variable].size() < together;
        if (!variable->varying && (variable->outlives || differs(node))) {
          variable->varying = changed_ = true;
        }
      }
      if (node.kind == Kind::exit && together > depths_[node.label]) {
        changed_ |= program_.ragged.insert(node.label).second;
      }
      if (node.kind == Kind::block) depths_[node.label] = depth + 1;
      const bool parts = node.kind == Kind::block ? program_.ragged.contains(node.label)
                                                  : node.kind == Kind::branch && differs(node);
      walk(node.body, depth + 1, parts ? depth + 1 : together);
      walk(node.other, depth + 1, parts ? depth + 1 : together);
    }
  }

  Program& program_;
  std::map<const Variable*, std::vector<const Nodes*>> homes_;
  std::map<int, std::size_t> depths_;
  bool changed_ = false;
};

// A guess at the turns of a loop that starts by comparing its counter with a literal, times those
// of the loops inside. Large if there is no telling.
std::int64_t turns(const Node& loop) {
  const Node* test = &loop;
  while (test->kind != Kind::branch && !test->body.empty()) test = &test->body.front();
  const auto pieces = split(test->right, " ");
  std::int64_t own = -1;
  if (test->kind == Kind::branch && pieces.size() == 3) {
    if (pieces[1] == "<") own = literal(pieces[2]);
    if (pieces[1] == "<=") own = 2 * literal(pieces[2]) + 1;  // Often from minus as much.
  }
  if (own <= 0 || own > kMostUnrolled) return kMostUnrolled + 1;
  std::int64_t inner = 1;
  for_each_node(loop.body, [&](const Node& node) {
    if (node.kind == Kind::loop) inner = std::max(inner, turns(node));
  });
  return std::min(own * inner, kMostUnrolled + 1);
}

// Whether the loop starts with `if (condition) {} else break;`.
bool tests_first(const Node& loop, int on_break) {
  const Node& test = loop.body.front();
  return test.kind == Kind::branch && test.body.empty() && test.other.size() == 1 &&
         test.other[0].kind == Kind::exit && test.other[0].label == on_break;
}

// Whether control can leave the node by an exit, of those that `counts` accepts if it is given.
bool has_exit_from(const Node& node, const std::function<bool(const Node&)>& counts = {}) {
  std::set<int> inside;
  return any_node(node, [&](const Node& inner) {
    if (inner.kind == Kind::block) inside.insert(inner.label);
    return inner.kind == Kind::exit && !inside.contains(inner.label) && (!counts || counts(inner));
  });
}

bool overlap(const std::set<const Variable*>& a, const std::set<const Variable*>& b) {
  return std::any_of(a.begin(), a.end(), [&](const Variable* one) { return b.contains(one); });
}

class Planner {
 public:
  Planner(Program& program, const KernelShape& shape) : program_(program), shape_(shape) {}

  void run() {
    Uniformity uniformity(program_);
    uniformity.settle();
    choose_loops(program_.body, Strides(program_, shape_.fused), false);
    do {
      uniformity.settle();
      for_each_node(program_.body, [](Node& node) { node.spread = false; });
      while (mark_spread(program_.body, true)) {
      }
    } while (give_to_lanes(program_.body));
    cut(program_.body);
    choose_stored();
  }

 private:
  bool is_ragged(const Node& node) const { return program_.ragged.contains(node.label); }

  // Only an innermost loop vectorises, so a loop of the kernel's is unrolled or spread. It is not
  // spread if lanes walk memory apart from each other, which suits one lane at a time.
  void choose_loops(Nodes& nodes, const Strides& strides, bool masked) {
    for (Node& node : nodes) {
      Node* loop = loop_in(node);
      if (loop != nullptr && !is_ragged(node) && turns(*loop) <= kMostUnrolled) {
        loop->unrolled = tests_first(*loop, node.label);
      } else if (loop != nullptr && gains_from_spreading(node, strides, masked)) {
        chosen_.insert(loop);
      }
      const bool parts = masked || (node.kind == Kind::branch && differs(node));
      choose_loops(node.body, strides, parts);
      choose_loops(node.other, strides, parts);
      masked |= has_exit_from(node, [&](const Node& exit) { return is_ragged(exit); });
    }
  }

  bool gains_from_spreading(const Node& loop, const Strides& strides, bool masked) const {
    bool in_rows = false;
    const bool apart = any_node(loop, [&](const Node& node) {
      const std::string code = node.left + " " + node.right;
      for (const Index& index : indices(code)) {
        const Stride stride = strides.of(index.code);
        if (stride.scattered) return true;
        in_rows |= stride.step != 0;
      }
      return std::any_of(node.reads.begin(), node.reads.end(), [](const Variable* read) {
        return read->addressed || (read->varying && read->type.starts_with("FixedArray"));
      });
    });
    // Under a mask few lanes may be left, unless it is a guard at the edge of the data.
    if (apart || (masked && !shape_.fused)) return false;
    return in_rows || !(masked || is_ragged(loop));
  }

  bool is_lane_work(const Node& node) const {
    if (node.kind == Kind::statement) return node.written == nullptr || node.written->varying;
    if (node.kind == Kind::branch) return differs(node);
    return node.kind == Kind::lanes || (node.kind == Kind::exit && is_ragged(node));
  }

  // It involves no lane, and control comes out at its end.
  bool is_group_work(const Node& node) const {
    return !has_exit_from(node) && !any_node(node, [&](const Node& inner) {
      return inner.kind == Kind::barrier || is_lane_work(inner);
    });
  }

  // One round, which says whether it marked anything new.
  bool mark_spread(Nodes& nodes, bool in_spread) {
    bool changed = false;
    const auto is_spread = [](const Node& node) { return node.spread; };
    for (Node& node : nodes) {
      if (node.kind == Kind::block) blocks_[node.label] = &node;
      changed |= mark_spread(node.body, node.spread);
      changed |= mark_spread(node.other, node.spread);
      if (node.spread) continue;
      node.spread = node.kind == Kind::barrier || chosen_.contains(&node) ||
                    (node.kind == Kind::exit && !is_ragged(node) && blocks_[node.label]->spread) ||
                    std::any_of(node.body.begin(), node.body.end(), is_spread) ||
                    std::any_of(node.other.begin(), node.other.end(), is_spread) ||
                    (in_spread && is_group_work(node));
      changed |= node.spread;
    }
    return changed;
  }

  // What is assigned inside a loop over lanes cannot be the group's. Says whether any was.
  static bool give_to_lanes(const Nodes& nodes) {
    bool changed = false;
    for_each_node(nodes, [&](const Node& node) {
      if (node.spread || node.written == nullptr || node.written->varying) return;
      node.written->varying = changed = true;
    });
    return changed;
  }

  // Blocks and exits can mask lanes, so a branch on which they disagree becomes two blocks.
  Node as_blocks(Node branch) {
    const int end = ++program_.labels;
    const int otherwise = branch.other.empty() ? end : ++program_.labels;
    program_.ragged.insert({end, otherwise});
    Node first = {.kind = Kind::block, .label = otherwise, .body = std::move(branch.body)};
    Node second = {.kind = Kind::block, .label = end, .body = std::move(branch.other)};
    first.spread = second.spread = true;
    branch.body = {};
    branch.other = {{.kind = Kind::exit, .label = otherwise}};
    branch.spread = false;
    first.body.insert(first.body.begin(), std::move(branch));
    if (otherwise == end) return first;
    first.body.push_back({.kind = Kind::exit, .label = end});
    second.body.insert(second.body.begin(), std::move(first));
    return second;
  }

  // Indices and addresses are cheaper to work out again than to keep, and keep their strides that
  // way. An operand that the group goes on to change is copied first, by a statement put in `out`.
  bool recompute(Node& node, Nodes& out) {
    Variable* variable = node.written;
    if (variable == nullptr || !variable->varying || variable->definition.empty() ||
        variable->outlives || node.effect != Effect::none ||
        !(variable->is_word() || variable->is_pointer() || variable->type == "bool" ||
          variable->type.ends_with("longlong"))) {
      return false;
    }
    for (const Variable* read : node.reads) {
      if (read->varying ? !read->recomputed : read->definition.empty() && !read->is_word()) {
        return false;
      }
    }
    for (const Word& word : words(node.right)) {
      if (program_.pure.contains(word.name)) return false;
    }
    variable->definition = replace_words(node.right, [&](std::string_view word) {
      const auto found = program_.variables.find(word);
      if (found == program_.variables.end() || !found->second.definition.empty()) {
        return std::string();
      }
      std::string copy = text("{}s{}", word, program_.variables.size());
      program_.variables[copy] = {copy, found->second.type, false, std::string(word), 1};
      out.push_back({.left = copy, .right = std::string(word), .spread = true});
      describe(out.back(), program_, shape_);
      return copy;
    });
    return variable->recomputed = true;
  }

  // Gathers the lanes' work in a spread list into loops, as few as it can: the group's own work
  // moves to before or after the loop that is open.
  void cut(Nodes& nodes) {
    Nodes out;
    Nodes lanes;
    Nodes after;
    std::set<const Variable*> read;           // By `lanes`.
    std::set<const Variable*> written_after;  // By `after`.
    bool may_leave = false;
    const auto flush = [&] {
      if (!lanes.empty()) out.push_back({.kind = Kind::lanes, .body = std::exchange(lanes, {})});
      for (Node& node : std::exchange(after, {})) out.push_back(std::move(node));
      read.clear();
      written_after.clear();
      may_leave = false;
    };
    for (Node& node : nodes) {
      std::set<const Variable*> reads;
      std::set<const Variable*> writes;
      for_each_node(std::span(&node, 1), [&](const Node& inner) {
        reads.insert(inner.reads.begin(), inner.reads.end());
        writes.insert(inner.written);
      });
      if (!node.spread) {
        if (overlap(reads, written_after)) flush();
        if (recompute(node, out)) continue;
        may_leave |= has_exit_from(node);
        read.merge(reads);
        lanes.push_back(std::move(node));
        continue;
      }
      if (!is_group_work(node)) flush();
      if (node.kind == Kind::branch && differs(node)) node = as_blocks(std::move(node));
      cut(node.body);
      cut(node.other);
      const bool waits = may_leave || !after.empty() || overlap(writes, read);
      if (waits) written_after.merge(writes);
      (waits ? after : out).push_back(std::move(node));
    }
    flush();
    nodes = std::move(out);
  }

  void choose_stored() {
    std::map<const Variable*, const Node*> first_loop;
    for_each_node(program_.body, [&](const Node& lanes) {
      if (lanes.kind != Kind::lanes) return;
      const auto mention = [&](Variable* variable) {
        if (variable == nullptr || !variable->varying || variable->recomputed) return;
        variable->stored |= first_loop.try_emplace(variable, &lanes).first->second != &lanes;
      };
      for_each_node(lanes.body, [&](const Node& node) {
        std::for_each(node.reads.begin(), node.reads.end(), mention);
        mention(node.written);
      });
    });
    // What a stored pointer may point to has to last as long.
    for (bool changed = true; std::exchange(changed, false);) {
      for_each_node(program_.body, [&](const Node& node) {
        if (node.written == nullptr || !node.written->stored || !node.written->is_pointer()) return;
        for (Variable* read : node.reads) {
          if (read->stored || !read->varying || read->recomputed) continue;
          if (read->addressed || read->is_pointer()) read->stored = changed = true;
        }
      });
    }
  }

  Program& program_;
  const KernelShape& shape_;
  std::set<const Node*> chosen_;
  std::map<int, const Node*> blocks_;
};

}  // namespace

void plan(Program& program, const KernelShape& shape) { Planner(program, shape).run(); }

}  // namespace plait::compiler::host

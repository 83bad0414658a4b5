// Each basic block is placed either at the only edge that leads to it, or after a labelled block
// that surrounds all those edges, which become exits. That is N. Ramsey's "Beyond Relooper" (2022),
// with a tree of placements in place of the dominator tree, so that an annotation can move a block
// further out.
#include "shader/spirv/structure.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.hpp"
#include "shader/builder.hpp"
#include "shader/tidy.hpp"

namespace plait::shader {
namespace {

class Structurer {
 public:
  Structurer(Form& form, std::vector<BasicBlock> blocks)
      : form_(form),
        blocks_(std::move(blocks)),
        facts_(blocks_.size()),
        sites_(2 * blocks_.size()) {}

  Nodes run() {
    sort();
    for (const std::size_t block : order_) find_loop(block);
    for (const std::size_t block : order_) place(block);
    Nodes body;
    write(0, body);
    return body;
  }

 private:
  static constexpr std::size_t kUnreached = SIZE_MAX;

  struct Facts {
    std::size_t position = kUnreached;          ///< In reverse postorder.
    std::vector<std::size_t> sources = {};      ///< Of the edges that lead here.
    std::unordered_set<std::size_t> loop = {};  ///< The blocks of the loop that it starts.
    std::vector<std::size_t> hints = {};        ///< The sites that annotations want it to follow.
    Label label = 0;                            ///< If it follows a labelled block.
    Label next_turn = 0;
  };

  /// Each basic block has two sites: one around its loop, if it starts one, and one inside.
  struct Site {
    std::size_t parent = 0, depth = 0;
    std::vector<std::size_t> followers = {};
  };
  static std::size_t outer(std::size_t block) { return 2 * block; }
  static std::size_t inner(std::size_t block) { return 2 * block + 1; }

  void sort() {
    std::vector<bool> seen(blocks_.size());
    std::vector<std::pair<std::size_t, std::size_t>> path = {{0, blocks_[0].edges.size()}};
    seen[0] = true;
    while (!path.empty()) {
      auto& [block, left] = path.back();
      if (left == 0) {
        order_.push_back(block);
        path.pop_back();
        continue;
      }
      const std::size_t target = blocks_[block].edges[--left].target;
      facts_.at(target).sources.push_back(block);
      if (seen[target]) continue;
      seen[target] = true;
      path.emplace_back(target, blocks_[target].edges.size());
    }
    std::reverse(order_.begin(), order_.end());
    for (std::size_t position = 0; position < order_.size(); ++position) {
      const std::size_t block = order_[position];
      facts_[block].position = position;
      if (const auto to = blocks_[block].merge) facts_.at(*to).hints.push_back(outer(block));
      if (const auto to = blocks_[block].continue_target)
        facts_.at(*to).hints.push_back(inner(block));
    }
    facts_.back().hints.push_back(outer(0));
  }

  bool goes_back(std::size_t from, std::size_t to) const {
    return facts_[to].position <= facts_[from].position;
  }

  void find_loop(std::size_t header) {
    std::vector<std::size_t> pending;
    for (const std::size_t source : facts_[header].sources) {
      if (goes_back(source, header)) pending.push_back(source);
    }
    auto& loop = facts_[header].loop;
    if (!pending.empty()) loop.insert(header);
    while (!pending.empty()) {
      const std::size_t block = pending.back();
      pending.pop_back();
      if (!loop.insert(block).second) continue;
      if (block == 0) fail(Errc::unsupported, "it has a loop that can be entered in two places");
      pending.insert(pending.end(), facts_[block].sources.begin(), facts_[block].sources.end());
    }
  }

  std::size_t common_site(std::size_t a, std::size_t b) const {
    while (a != b) {
      std::size_t& deeper = sites_[a].depth > sites_[b].depth ? a : b;
      deeper = sites_[deeper].parent;
    }
    return a;
  }

  // Whether `to` surrounds `from`, and the way there leaves no loop that `block` is part of.
  bool can_move_out(std::size_t block, std::size_t from, std::size_t to) const {
    if (facts_[to / 2].position >= facts_[block].position) return false;
    for (; sites_[from].depth > sites_[to].depth; from = sites_[from].parent) {
      if (from == inner(from / 2) && facts_[from / 2].loop.contains(block)) return false;
    }
    return from == to;
  }

  void place(std::size_t block) {
    std::optional<std::size_t> site;
    bool follows = false;
    for (const std::size_t source : facts_[block].sources) {
      if (goes_back(source, block)) continue;
      follows = site.has_value();
      site = common_site(site.value_or(inner(source)), inner(source));
    }
    for (const std::size_t hint : facts_[block].hints) {
      if (!site || !can_move_out(block, *site, hint)) continue;
      site = hint;
      follows = true;
    }
    if (follows) {
      facts_[block].label = form_.add_label();
      sites_[*site].followers.push_back(block);
    }
    if (site) sites_[outer(block)] = {*site, sites_[*site].depth + 1};
    sites_[inner(block)] = {outer(block), sites_[outer(block)].depth + 1};
  }

  static Node around(Node::Kind kind, Label label, Nodes body) {
    Node node = {.kind = kind, .label = label};
    node.arms.push_back(std::move(body));
    return node;
  }

  // These append a site's code, and return the block that is left to be written after it. Long
  // functions thus take no deep recursion.
  using Next = std::optional<std::size_t>;

  void write(Next block, Nodes& out) {
    while (block) block = write_site(outer(*block), out);
  }

  Next write_site(std::size_t site, Nodes& out) {
    const std::vector<std::size_t>& followers = sites_[site].followers;
    Nodes body;
    Nodes& first = followers.empty() ? out : body;
    Next next = site == outer(site / 2) ? write_loop(site / 2, first) : write_code(site / 2, first);
    for (const std::size_t follower : followers) {
      write(next, body);
      Node block = around(Node::Kind::block, facts_[follower].label, std::exchange(body, {}));
      (follower == followers.back() ? out : body).push_back(std::move(block));
      next = follower;
    }
    return next;
  }

  Next write_loop(std::size_t header, Nodes& out) {
    if (facts_[header].loop.empty()) return write_site(inner(header), out);
    facts_[header].next_turn = form_.add_label();
    Nodes turn, body;
    write(write_site(inner(header), turn), turn);
    body.push_back(around(Node::Kind::block, facts_[header].next_turn, std::move(turn)));
    out.push_back(around(Node::Kind::loop, 0, std::move(body)));
    out.back().unroll = blocks_[header].unroll;
    return std::nullopt;
  }

  Next write_code(std::size_t index, Nodes& out) {
    BasicBlock& block = blocks_[index];
    out.insert(out.end(), block.code.begin(), block.code.end());
    if (block.edges.empty()) return std::nullopt;
    if (block.edges.size() == 1) return write_edge(index, block.edges[0], out);
    Node end = std::move(block.end);
    for (const BasicBlock::Edge& edge : block.edges) {
      Nodes arm;
      write(write_edge(index, edge, arm), arm);
      end.arms.push_back(std::move(arm));
    }
    out.push_back(std::move(end));
    return std::nullopt;
  }

  Next write_edge(std::size_t from, const BasicBlock::Edge& edge, Nodes& out) {
    out.insert(out.end(), edge.copies.begin(), edge.copies.end());
    const Facts& target = facts_[edge.target];
    const Label label = goes_back(from, edge.target) ? target.next_turn : target.label;
    if (label == 0) return edge.target;
    out.push_back({.kind = Node::Kind::exit, .label = label});
    return std::nullopt;
  }

  Form& form_;
  std::vector<BasicBlock> blocks_;
  std::vector<Facts> facts_;
  std::vector<Site> sites_;
  std::vector<std::size_t> order_;
};

// SPIR-V lets a value be used wherever its definition dominates, such as after the loop that
// computes it. Such a value passes through a variable, or is computed again if it is a pointer.
class Escapes {
 public:
  Escapes(Form& form, Function& function) : form_(form), function_(function) {}

  void run() {
    for_each_instruction(form_, function_.body, [&](Id id, const Instruction& instruction) {
      visible_[id] = false;
      if (is_recomputed(instruction)) recomputed_[id] = instruction;
    });
    visit(function_.body, &function_.result);
    rewrite(form_, function_, [&](Builder& builder, Id id, Instruction&) {
      const auto variable = variables_.find(id);
      if (variable == variables_.end()) return id;
      builder.append({.value = id});
      builder.store(variable->second, id);
      return Id{0};
    });
  }

 private:
  bool is_recomputed(const Instruction& made) const {
    if (made.op == Op::OpCopyObject) return made.type->kind == Type::Kind::pointer;
    return made.op == Op::OpAccessChain ||
           (made.op == Op::OpLoad &&
            form_.type_of(made[0])->storage == StorageClass::UniformConstant);
  }

  void visit(Nodes& nodes, Id* result) {
    Nodes out;
    Builder builder(form_, out);
    for (Node& node : nodes) {
      if (node.kind == Node::Kind::instruction) {
        for (Id& operand : form_[node.value].operands) reach(builder, operand);
        visible_[node.value] = true;
      } else {
        reach(builder, node.value);
        for (Nodes& arm : node.arms) visit(arm, nullptr);
      }
      out.push_back(std::move(node));
    }
    if (result != nullptr) reach(builder, *result);
    for (const Node& node : out) {
      if (node.kind == Node::Kind::instruction) visible_[node.value] = false;
    }
    nodes = std::move(out);
  }

  void reach(Builder& builder, Id& value) {
    const auto found = visible_.find(value);
    if (found == visible_.end() || found->second) return;
    if (const auto original = recomputed_.find(value); original != recomputed_.end()) {
      Instruction made = original->second;
      for (Id& operand : made.operands) reach(builder, operand);
      value = builder.emit(std::move(made));
      return;
    }
    Id& variable = variables_[value];
    if (variable == 0) variable = form_.variable(form_.type_of(value));
    value = builder.load(variable);
  }

  Form& form_;
  Function& function_;
  std::unordered_map<Id, bool> visible_;
  std::unordered_map<Id, Id> variables_;
  std::unordered_map<Id, Instruction> recomputed_;
};

}  // namespace

void structure_control_flow(Form& form, std::vector<BasicBlock> blocks, Function& function) {
  function.body = Structurer(form, std::move(blocks)).run();
  tidy_control_flow(form, function);
  Escapes(form, function).run();
}

}  // namespace plait::shader

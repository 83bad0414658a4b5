#include "shader/passes/temporaries.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "shader/builder.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

class TemporaryFinder {
 public:
  explicit TemporaryFinder(const Form& form) : form_(form) {}

  std::unordered_set<Id> run(const Function& function) {
    visit(function.body);
    std::unordered_set<Id> found;
    for (const auto& [variable, uses] : uses_) {
      if (uses.qualifies) found.insert(variable);
    }
    return found;
  }

 private:
  struct Uses {
    const Nodes* filled_in = nullptr;
    std::set<Id> elements = {};  ///< The indices that were stored to, or zero for the whole.
    bool loaded = false;
    bool qualifies = true;
  };

  void visit(const Nodes& nodes) {
    open_.push_back(&nodes);
    for (const Node& node : nodes) {
      if (node.kind == Node::Kind::instruction) note(form_[node.value]);
      for (const Nodes& arm : node.arms) visit(arm);
    }
    open_.pop_back();
  }

  void note(const Instruction& one) {
    for (std::size_t at = 0; at < one.operands.size() && one.op != OpAccessChain; ++at) {
      const Id root = root_of(form_, one[at]);
      if (form_[root].op != OpVariable || form_.type_of(root)->storage != StorageClass::Function)
        continue;
      Uses& uses = uses_[root];
      if (one.op == OpLoad) {
        uses.loaded = true;
        uses.qualifies &= std::ranges::find(open_, uses.filled_in) != open_.end();
      } else {
        uses.qualifies &= one.op == OpStore && at == 0 && fills(uses, root, one[0]);
      }
    }
  }

  bool fills(Uses& uses, Id variable, Id pointer) {
    if (uses.filled_in == nullptr) uses.filled_in = open_.back();
    if (uses.loaded || uses.filled_in != open_.back()) return false;
    if (pointer == variable) return uses.elements.insert(0).second;
    const Instruction& chain = form_[pointer];
    if (chain.operands.size() != 2 || chain[0] != variable) return false;
    const auto index = form_.constant_at(chain[1]);
    return index && uses.elements.insert(word(*index) + 1).second;
  }

  const Form& form_;
  std::vector<const Nodes*> open_;
  std::unordered_map<Id, Uses> uses_;
};

class Hoister {
 public:
  Hoister(Form& form, const Function& function)
      : form_(form), temporaries_(find_temporaries(form, function)) {}

  void visit(Nodes& nodes) {
    Nodes out;
    Builder builder(form_, out);
    for (Node& node : nodes) {
      if (node.kind == Node::Kind::instruction && moves(node.value)) continue;
      const bool loops = node.kind == Node::Kind::loop;
      if (loops) before_loops_.push_back(&builder);
      for (Nodes& arm : node.arms) visit(arm);
      if (loops) before_loops_.pop_back();
      out.push_back(std::move(node));
    }
    nodes = std::move(out);
  }

 private:
  bool moves(Id id) {
    const Instruction& one = form_[id];
    if (before_loops_.empty()) return false;
    loops_around_[id] = before_loops_.size();
    if (one.op != OpStore || form_[one[0]].op != OpAccessChain) return false;
    const Instruction& chain = form_[one[0]];
    const std::size_t depth = loops_around_[one[1]];
    if (!temporaries_.contains(chain[0]) || depth == before_loops_.size()) return false;
    Builder& before = *before_loops_[depth];
    before.store(before.chain(chain[0], chain[1]), one[1]);
    return true;
  }

  Form& form_;
  std::unordered_set<Id> temporaries_;
  std::vector<Builder*> before_loops_;  ///< For each loop around here, the outermost first.
  std::unordered_map<Id, std::size_t> loops_around_;
};

}  // namespace

std::unordered_set<Id> find_temporaries(const Form& form, const Function& function) {
  return TemporaryFinder(form).run(function);
}

void hoist_temporaries(Form& form, Function& function) {
  Hoister(form, function).visit(function.body);
}

}  // namespace plait::shader

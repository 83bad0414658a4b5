// One walk in the order of the program. What it learns holds until the list of nodes where it
// learnt it ends, which is also as far as the values are visible.
#include <unordered_map>
#include <unordered_set>

#include "shader/builder.hpp"
#include "shader/passes/simplify.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

class Forwarder {
 public:
  explicit Forwarder(Form& form) : form_(form), replacements_(form.id_bound()) {}

  bool run(Function& function) {
    // A variable whose address is kept somewhere can change unseen.
    for_each_instruction(form_, function.body, [&](Id, const Instruction& one) {
      const bool accesses = one.op == OpLoad || one.op == OpStore || one.op == OpAccessChain;
      for (std::size_t at = accesses ? 1 : 0; at < one.operands.size(); ++at) {
        if (const Id variable = local_of(one[at])) variables_[variable].escapes = true;
      }
    });
    visit_list(function.body);
    replace(function.result);
    rewrite(form_, function,
            [&](Builder&, Id id, Instruction&) { return overwritten_.contains(id) ? 0 : id; });
    return changed_;
  }

 private:
  using Time = std::uint32_t;

  struct Known {
    Id value = 0;
    std::size_t list = 0;
    Time time = 0;
    Id store = 0;  ///< That put it there, if one did.
  };

  struct Variable {
    bool escapes = false;
    Time changed = 0;  ///< When a store last reached an unknown element.
    Time loaded = 0;   ///< When a load last stayed.
    std::unordered_map<std::uint64_t, Known> elements = {};
  };

  struct SameInstruction {
    const Form* form;

    std::size_t operator()(Id id) const {
      std::size_t hash = word((*form)[id].op);
      for (const Id operand : (*form)[id].operands) hash = hash * 1'000'003 + operand;
      return hash;
    }
    bool operator()(Id first, Id second) const {
      const Instruction &a = (*form)[first], &b = (*form)[second];
      return a.op == b.op && a.type == b.type && a.operands == b.operands && a.math == b.math &&
             a.intrinsic == b.intrinsic && a.exact == b.exact;
    }
  };

  void replace(Id& id) const {
    if (id < replacements_.size() && replacements_[id] != 0) id = replacements_[id];
  }

  Id local_of(Id pointer) const {
    const Id root = root_of(form_, pointer);
    const Instruction& made = form_[root];
    return made.op == OpVariable && made.type->storage == StorageClass::Function ? root : 0;
  }

  std::optional<std::uint64_t> element_at(Id pointer) const {
    const Instruction& made = form_[pointer];
    if (made.op == OpVariable) return 0;
    const bool element = made.op == OpAccessChain && made.operands.size() == 2 &&
                         form_[made[0]].op == OpVariable &&
                         form_.type_of(made[0])->element->kind == Type::Kind::array;
    return element ? form_.constant_at(made[1]) : std::nullopt;
  }

  void visit_list(Nodes& nodes) {
    const std::size_t outer = std::exchange(list_, open_.size());
    open_.push_back(true);
    Nodes out;
    out.reserve(nodes.size());
    Builder builder(form_, out);
    visit(nodes, builder);
    nodes = std::move(out);
    open_[std::exchange(list_, outer)] = false;
  }

  /// Returns false after an exit, since what follows is not reached.
  bool visit(Nodes& nodes, Builder& builder) {
    for (Node& node : nodes) {
      if (node.kind == Node::Kind::instruction) {
        visit_instruction(node.value, builder);
        continue;
      }
      replace(node.value);
      if (const auto selector = form_.constant_at(node.value)) {
        changed_ = true;
        if (!visit(node.arms[arm_for(node, *selector)], builder)) return false;
        continue;
      }
      if (node.kind == Node::Kind::loop) forget_what_changes_in(node.arms[0]);
      for (Nodes& arm : node.arms) visit_list(arm);
      const bool leaves = node.kind == Node::Kind::exit;
      builder.append(std::move(node));
      if (leaves) return left_ = ++now_, false;
    }
    return true;
  }

  static std::size_t arm_for(const Node& node, std::uint64_t selector) {
    if (node.kind == Node::Kind::branch) return selector != 0 ? 0 : 1;
    std::size_t arm = 0;
    while (arm < node.cases.size() && std::find(node.cases[arm].begin(), node.cases[arm].end(),
                                                selector) == node.cases[arm].end()) {
      ++arm;
    }
    return arm;
  }

  // The loop's loads see its later stores too, so no store before it is overwritten for certain.
  void forget_what_changes_in(const Nodes& body) {
    for_each_instruction(form_, body, [&](Id, const Instruction& one) {
      const Id variable = one.op == OpStore ? local_of(one[0]) : 0;
      if (variable != 0) variables_[variable].changed = ++now_;
    });
  }

  void visit_instruction(Id id, Builder& builder) {
    Instruction& one = form_[id];
    for (Id& operand : one.operands) replace(operand);
    Id same = fold(builder, one);
    if (same == 0 && (one.op == OpLoad || one.op == OpStore)) same = access(id, one);
    if (same == 0 && effect_of(one) == Effect::none && one.op != OpSampledImage) {
      const auto [earlier, is_new] = computed_.try_emplace(id, Known{id, list_});
      if (!open_[earlier->second.list]) earlier->second = {id, list_};
      if (earlier->second.value != id) same = earlier->second.value;
    }
    if (same == 0) return builder.append({.value = id});
    replacements_[id] = same;
  }

  /// Returns the value that a load gives, or that a needless store finds there already.
  Id access(Id id, const Instruction& one) {
    const auto element = element_at(one[0]);
    const Instruction& root = form_[root_of(form_, one[0])];
    if (root.op == OpVariable && !root.operands.empty() && element) {
      const Ids& table = form_[root[0]].operands;
      return *element < table.size() ? table[*element] : 0;
    }
    const Id local = local_of(one[0]);
    if (local == 0 || variables_[local].escapes) return 0;
    Variable& variable = variables_[local];
    if (!element) {
      (one.op == OpLoad ? variable.loaded : variable.changed) = ++now_;
      return 0;
    }
    Known& known = variable.elements[*element];
    const bool holds = known.value != 0 && open_[known.list] && known.time > variable.changed;
    if (holds && (one.op == OpLoad || known.value == one[1])) return changed_ = true, known.value;
    if (one.op == OpLoad) variable.loaded = ++now_;
    if (holds && known.list == list_ && known.time > std::max(variable.loaded, left_)) {
      overwritten_.insert(known.store);
    }
    known = {one.op == OpLoad ? id : one[1], list_, ++now_, one.op == OpLoad ? 0 : id};
    return 0;
  }

  Form& form_;
  Ids replacements_;
  std::unordered_map<Id, Variable> variables_;
  std::unordered_map<Id, Known, SameInstruction, SameInstruction> computed_{
      0, SameInstruction{&form_}, SameInstruction{&form_}};
  std::unordered_set<Id> overwritten_;
  std::vector<bool> open_;  ///< Whether each list of nodes surrounds this one, or is this one.
  std::size_t list_ = 0;
  Time now_ = 0, left_ = 0;  ///< The latter is that of the last exit.
  bool changed_ = false;
};

}  // namespace

bool forward_values(Form& form, Function& function) { return Forwarder(form).run(function); }

}  // namespace plait::shader

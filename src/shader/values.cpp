#include "shader/values.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace plait::shader {
namespace {

using enum spv::Op;

// A longer sum counts as one value, so that the work stays in proportion to the code.
constexpr std::size_t kMostTermsInASum = 16;

Shared shared_built_in(spv::BuiltIn which) {
  using enum spv::BuiltIn;
  if (which == NumWorkgroups || which == WorkgroupSize) return Shared::dispatch;
  return which == WorkgroupId ? Shared::group : Shared::thread;
}

}  // namespace

std::int64_t wrapped(std::uint64_t number, Word bits) {
  return static_cast<std::int64_t>(number << (64 - bits)) >> (64 - bits);
}

void Sum::add(const Sum& other, std::int64_t factor, Word bits) {
  const auto plus = [&](std::int64_t own, std::int64_t more) {
    return wrapped(std::uint64_t(own) + std::uint64_t(more) * std::uint64_t(factor), bits);
  };
  constant = plus(constant, other.constant);
  for (const auto& [value, times] : other.terms) {
    auto at = std::ranges::lower_bound(terms, value, {}, &Term::first);
    if (at == terms.end() || at->first != value) at = terms.insert(at, {value, 0});
    at->second = plus(at->second, times);
    if (at->second == 0) terms.erase(at);
  }
}

Values::Values(const Form& form, const Function& function) : form_(form) {
  for_each_instruction(form, function.body, [&](Id, const Instruction& one) {
    const bool accesses = one.op == OpLoad || one.op == OpStore;
    for (std::size_t at = accesses ? 1 : 0; at < one.operands.size(); ++at) {
      if (form[one[at]].op == OpVariable) escapes_[one[at]] = true;
    }
  });
  walk(function.body);
  for (const Id id : order_) shared_[id] = find_shared(id);
}

Id Values::source(Id value) const {
  const auto found = sources_.find(value);
  return found != sources_.end() ? found->second : value;
}

Sum Values::sum(Id value) const {
  value = source(value);
  if (const auto found = sums_.find(value); found != sums_.end()) return found->second;
  const Instruction& made = (*this)[value];
  if (made.op == OpConstant) return {.constant = wrapped(made.bits, made.type->bits)};
  return {.terms = {{value, 1}}};
}

Shared Values::shared(Id value) const {
  value = source(value);
  if (const auto found = shared_.find(value); found != shared_.end()) return found->second;
  const Instruction& made = (*this)[value];
  return made.op == OpConstant || made.is(Intrinsic::literal) ? Shared::dispatch : Shared::thread;
}

Values::Path Values::path_of(Id instruction) const {
  const auto found = paths_.find(instruction);
  return found != paths_.end() ? found->second : 0;
}

Values::Remainder Values::remainder(Id value) const {
  const Instruction& difference = (*this)[value];
  if (difference.op != OpISub) return {};
  const Instruction& product = (*this)[source(difference[1])];
  for (std::size_t side = 0; product.op == OpIMul && side < 2; ++side) {
    const Id division = source(product[side]);
    const Instruction& made = (*this)[division];
    if ((made.op == OpUDiv || made.op == OpSDiv) && source(made[0]) == source(difference[0])) {
      return {division, product[1 - side]};
    }
  }
  return {};
}

bool Values::follows(Id variable) const {
  const Instruction& made = form_[variable];
  return made.op == OpVariable && made.type->storage == StorageClass::Function &&
         made.type->element->kind <= Type::Kind::integer && !escapes_.contains(variable);
}

void Values::set(Id variable, Id value) {
  replaced_.emplace_back(variable, std::exchange(held_[variable], value));
  assigned_.push_back(variable);
}

// What a variable holds after paths have met is only named once something loads it.
Id Values::held_by(Id variable) {
  if (held_[variable] == 0) {
    replaced_.emplace_back(variable, 0);
    held_[variable] = make(OpUndef, form_.type_of(variable)->element);
  }
  return held_[variable];
}

Id Values::make(Op op, const Type* type, Ids operands) {
  made_.push_back({.op = op, .type = type, .operands = std::move(operands)});
  return order_.emplace_back(kFirstMade + word(made_.size() - 1));
}

// Takes back the assignments since `mark`, and returns what they had left.
Values::Changes Values::undo(std::size_t mark) {
  std::map<Id, Id> last;
  for (; replaced_.size() > mark; replaced_.pop_back()) {
    const auto [variable, before] = replaced_.back();
    last.try_emplace(variable, std::exchange(held_[variable], before));
  }
  return {last.begin(), last.end()};
}

// Returns whether control reaches the end. If so, `path_` has what holds there.
bool Values::walk(const Nodes& nodes) {
  for (const Node& node : nodes) {
    switch (node.kind) {
      case Node::Kind::instruction:
        walk_instruction(node.value);
        break;
      case Node::Kind::branch:
        if (!walk_branch(node)) return false;
        break;
      case Node::Kind::loop:
        walk_loop(node.arms[0]);
        return false;
      case Node::Kind::exit:
        return false;
      default:
        walk_others(node);
    }
  }
  return true;
}

void Values::walk_instruction(Id id) {
  const Instruction& one = form_[id];
  if (path_ != 0) paths_[id] = path_;
  if (one.op == OpStore && follows(one[0])) return set(one[0], source(one[1]));
  if (one.type == nullptr) return;
  if (one.op == OpLoad && follows(one[0])) {
    sources_[id] = held_by(one[0]);
  } else if (one.op == OpBitcast && one.type->is_integer() && form_.type_of(one[0])->is_integer()) {
    sources_[id] = source(one[0]);
  } else {
    order_.push_back(id);
    if (one.type->is_integer()) note_sum(id);
  }
}

bool Values::walk_branch(const Node& node) {
  const Path outer = path_;
  const std::size_t mark = replaced_.size();
  std::vector<std::pair<Changes, Path>> ends;
  for (const bool holds : {true, false}) {
    conditions_.push_back({source(node.value), holds, outer});
    path_ = word(conditions_.size() - 1);
    const bool completes = walk(node.arms[holds ? 0 : 1]);
    Changes changes = undo(mark);
    if (completes) ends.emplace_back(std::move(changes), path_);
  }
  if (ends.empty()) return false;
  path_ = ends.size() == 1 ? ends[0].second : outer;
  if (ends.size() == 1) {
    for (const auto& [variable, value] : ends[0].first) set(variable, value);
    return true;
  }
  std::map<Id, std::array<Id, 2>> both;
  for (std::size_t side = 0; side < 2; ++side) {
    for (const auto& [variable, value] : ends[side].first) {
      const Id before = held_[variable];
      both.try_emplace(variable, std::array{before, before}).first->second.at(side) = value;
    }
  }
  for (const auto& [variable, values] : both) {
    const auto [yes, no] = values;
    const Type* type = form_.type_of(variable)->element;
    set(variable, yes == no             ? yes
                  : yes == 0 || no == 0 ? 0
                                        : make(OpSelect, type, {source(node.value), yes, no}));
  }
  return true;
}

void Values::walk_loop(const Nodes& body) {
  std::map<Id, Id> phis;
  for_each_instruction(form_, body, [&](Id, const Instruction& one) {
    if (one.op == OpStore && follows(one[0])) phis[one[0]] = 0;
  });
  for (auto& [variable, phi] : phis) {
    const Id first = held_[variable];
    if (first != 0) {
      phi = make(OpPhi, form_.type_of(variable)->element);
      carried_[phi] = {&body, first, first, path_, path_};
    }
    set(variable, phi);
  }
  if (!walk(body)) return;
  for (const auto& [variable, phi] : phis) {
    if (phi == 0) continue;
    carried_[phi].next = held_by(variable);
    carried_[phi].again = path_;
  }
}

// After a block or a choice, nothing is known of what it assigns to. So a value of one turn of a
// loop never shows outside that loop.
void Values::walk_others(const Node& node) {
  const Path outer = path_;
  const std::size_t mark = replaced_.size(), first = assigned_.size();
  for (const Nodes& arm : node.arms) {
    walk(arm);
    undo(mark);
    path_ = outer;
  }
  const std::set<Id> variables(assigned_.begin() + std::ptrdiff_t(first), assigned_.end());
  assigned_.resize(first);
  for (const Id variable : variables) set(variable, 0);
}

void Values::note_sum(Id id) {
  const Instruction& one = form_[id];
  Sum result;
  const auto add = [&](std::size_t operand, std::int64_t factor) {
    result.add(sum(one[operand]), factor, one.type->bits);
  };
  const auto number = [&](std::size_t operand) { return form_.constant_at(one[operand]); };
  if (one.op == OpIAdd || (one.op == OpISub && remainder(id).division == 0)) {
    add(0, 1);
    add(1, one.op == OpIAdd ? 1 : -1);
  } else if (one.op == OpSNegate) {
    add(0, -1);
  } else if (one.op == OpIMul && (number(0) || number(1))) {
    add(number(0) ? 1 : 0, std::int64_t(number(0).value_or(number(1).value_or(0))));
  } else if (one.op == OpShiftLeftLogical && number(1).value_or(64) < one.type->bits) {
    add(0, std::int64_t(std::uint64_t{1} << number(1).value_or(0)));
  } else {
    return;
  }
  if (result.terms.size() <= kMostTermsInASum) sums_[id] = std::move(result);
}

Shared Values::find_shared(Id id) const {
  const Instruction& one = (*this)[id];
  if (one.is(Intrinsic::built_in)) return shared_built_in(spv::BuiltIn{form_.literal_at(one[0])});
  if (one.op == OpPhi) {
    int budget = 32;
    const Carried& turns = carried(id);
    return std::max({Shared::group, shared(turns.first), shared_by_turns(turns.next, id, budget)});
  }
  Shared widest = Shared::dispatch;
  if (one.op == OpLoad) {
    // A read-only view may overlap a written one, so another group may read something else.
    const Instruction& root = form_[root_of(form_, one[0])];
    if (one.coherent || !root.is(Intrinsic::buffer) ||
        form_.signature.parameters.at(form_.literal_at(root[0])).access != Access::read) {
      return Shared::thread;
    }
    widest = Shared::group;
  } else if (effect_of(one) != Effect::none || one.is(Intrinsic::input) ||
             one.is(Intrinsic::native)) {
    return Shared::thread;
  }
  for (const Id operand : one.operands) widest = std::max(widest, shared(operand));
  return widest;
}

// As `shared`, for a value in the loop that carries `phi`, and supposing that `phi` is shared.
Shared Values::shared_by_turns(Id value, Id phi, int& budget) const {
  value = source(value);
  if (value == phi) return Shared::group;
  const Instruction& one = (*this)[value];
  if (shared_.contains(value) || one.operands.empty()) return shared(value);
  if (one.is(Intrinsic::built_in)) return find_shared(value);
  if (--budget < 0 || effect_of(one) != Effect::none || one.is(Intrinsic::input) ||
      one.is(Intrinsic::native)) {
    return Shared::thread;
  }
  Shared widest = Shared::dispatch;
  for (const Id operand : one.operands) {
    widest = std::max(widest, shared_by_turns(operand, phi, budget));
  }
  return widest;
}

}  // namespace plait::shader

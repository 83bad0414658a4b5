// Slang loads, passes and stores an array as one value. Taking a large one apart would make code
// in proportion to its length. So such a value becomes a place in memory that does not change while
// the value is used, and storing it becomes a loop.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/math.hpp"
#include "shader/builder.hpp"
#include "shader/passes/passes.hpp"
#include "shader/passes/temporaries.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

constexpr std::uint64_t kMostScalarsInAValue = 160;

class LargeValues {
 public:
  LargeValues(Form& form, Function& function) : form_(form), function_(function) {}

  void run() {
    for_each_instruction(form_, function_.body,
                         [&](Id, const Instruction& one) { count_uses(one); });
    temporaries_ = find_temporaries(form_, function_);
    find_loads_that_need_no_copy(function_.body);
    rewrite(form_, function_,
            [&](Builder& builder, Id id, Instruction& one) { return visit(builder, id, one); });
  }

 private:
  /// A part of what `root` points to. Without a root, zeros.
  struct Place {
    Id root = 0;
    Ids indices = {};

    Place part(Id index) const {
      Place inner = *this;
      inner.indices.push_back(index);
      return inner;
    }
  };

  std::uint64_t scalars_in(const Type* type) {
    if (type == nullptr || !type->is_composite()) return 1;
    std::uint64_t& count = sizes_[type];
    if (count != 0) return count;
    if (type->kind != Type::Kind::structure) {
      return count = saturating_multiply(type->count, scalars_in(type->element));
    }
    for (const Type::Member& member : type->members) {
      count = saturating_add(count, scalars_in(member.type));
    }
    return count;
  }
  bool is_large(const Type* type) { return scalars_in(type) > kMostScalarsInAValue; }

  void count_uses(const Instruction& one) {
    for (const Id operand : one.operands) {
      const Type* type = form_.type_of(operand);
      if (is_large(type)) ++uses_[operand];
      const bool reads = one.op == OpLoad || one.op == OpAccessChain;
      if (type == nullptr || type->kind != Type::Kind::pointer) continue;
      // A read that stands before the first write can still follow it, in a loop's next turn.
      int& writes = writes_[root_of(form_, operand)];
      if (!reads) ++writes;
      if (writes == 0) read_early_.insert(root_of(form_, operand));
    }
  }

  // Those whose every use comes no later than the next instruction that may write.
  void find_loads_that_need_no_copy(const Nodes& nodes) {
    std::unordered_map<Id, Id> origins;
    std::unordered_map<Id, int> unmet;
    for (const Node& node : nodes) {
      const Instruction& one = form_[node.value];
      const bool plain = node.kind == Node::Kind::instruction;
      if (plain && one.op == OpLoad && is_large(one.type)) {
        unmet[origins[node.value] = node.value] = uses_[node.value];
      }
      for (const Id operand : plain ? one.operands : Ids()) {
        if (!origins.contains(operand)) continue;
        const Id load = origins[operand];
        --unmet[load];
        if (is_large(one.type)) unmet[origins[node.value] = load] += uses_[node.value];
        if (unmet[load] == 0) uncopied_.insert(load);
      }
      if (!plain || effect_of(one) == Effect::action) origins.clear();
      for (const Nodes& arm : node.arms) find_loads_that_need_no_copy(arm);
    }
  }

  bool never_changes(Id pointer) const {
    const Instruction& root = form_[root_of(form_, pointer)];
    const StorageClass storage = root.type->storage;
    return root.op == OpVariable &&
           (storage == StorageClass::Uniform || storage == StorageClass::PushConstant ||
            !root.operands.empty());
  }

  static Id pointer_to(Builder& builder, const Place& place) {
    Id pointer = place.root;
    for (const Id index : place.indices) pointer = builder.chain(pointer, index);
    return pointer;
  }

  Id load(Builder& builder, const Place& place, const Type* type) {
    if (place.root != 0) return builder.load(pointer_to(builder, place));
    return type->is_scalar() ? form_.constant(type, 0)
                             : form_.add({.op = OpConstantNull, .type = type});
  }

  void copy(Builder& builder, Id to, const Place& from) {
    const Type* type = form_.type_of(to)->element;
    if (!is_large(type)) return builder.store(to, load(builder, from, type));
    const auto copy_part = [&](Builder& at, Id index) {
      copy(at, at.chain(to, index), from.part(index));
    };
    if (type->kind != Type::Kind::structure) return builder.repeat(type->count, copy_part);
    for (Word member = 0; member < type->parts(); ++member) copy_part(builder, form_.u32(member));
  }

  void store(Builder& builder, Id to, Id value) {
    is_large(form_.type_of(value)) ? copy(builder, to, place_of(value)) : builder.store(to, value);
  }

  const Place& place_of(Id value) {
    const auto [place, is_new] = places_.try_emplace(value);
    if (is_new && form_[value].op == OpConstantComposite) {
      place->second.root = form_.variable(form_.type_of(value), StorageClass::Private);
      form_[place->second.root].operands = {value};
    }
    return place->second;
  }

  Place place_at(Id pointer) const {
    const Instruction& made = form_[pointer];
    if (made.op != OpAccessChain) return {pointer};
    Place place = place_at(made[0]);
    place.indices.insert(place.indices.end(), made.operands.begin() + 1, made.operands.end());
    return place;
  }

  Ids literal_path(const Instruction& one, std::size_t first) {
    Ids path;
    for (std::size_t at = first; at < one.operands.size(); ++at) {
      path.push_back(form_.u32(form_.literal_at(one[at])));
    }
    return path;
  }

  // Slang copies a value into a variable in order to index it.
  bool stands_for(Id variable, const Place& place) {
    if (writes_[variable] == 1 && temporaries_.contains(variable) && copies_.contains(place.root)) {
      return true;
    }
    const auto is_constant = [&](Id index) { return form_.constant_at(index).has_value(); };
    const StorageClass storage = form_.type_of(variable)->storage;
    return form_[variable].op == OpVariable && writes_[variable] == 1 &&
           !read_early_.contains(variable) &&
           (storage == StorageClass::Function || storage == StorageClass::Private) &&
           place.root != 0 && form_[place.root].op == OpVariable && never_changes(place.root) &&
           std::all_of(place.indices.begin(), place.indices.end(), is_constant);
  }

  Id visit(Builder& builder, Id id, Instruction& one) {
    if (one.operands.empty()) return id;
    if (const auto alias = aliases_.find(one[0]); alias != aliases_.end()) {
      one.operands[0] = pointer_to(builder, alias->second);
    }
    if (one.op == OpAccessChain && never_changes(one[0]) &&
        one.type->storage != form_.type_of(one[0])->storage) {
      return pointer_to(builder, {one[0], {one.operands.begin() + 1, one.operands.end()}});
    }
    if (one.op == OpStore && is_large(form_.type_of(one[1]))) {
      const Place& from = place_of(one[1]);
      stands_for(one[0], from) ? void(aliases_[one[0]] = from) : copy(builder, one[0], from);
      return 0;
    }
    if (one.op == OpCompositeExtract && is_large(form_.type_of(one[0]))) {
      Place part = place_of(one[0]);
      for (const Id index : literal_path(one, 1)) part.indices.push_back(index);
      if (!is_large(one.type)) return load(builder, part, one.type);
      places_[id] = std::move(part);
      return 0;
    }
    if (!is_large(one.type)) return id;
    Place made = make(builder, id, one);
    places_[id] = std::move(made);
    return 0;
  }

  Place make(Builder& builder, Id id, const Instruction& one) {
    if (one.op == OpCopyLogical || one.op == OpCopyObject) return place_of(one[0]);
    if (one.op == OpLoad && (uncopied_.contains(id) || never_changes(one[0])))
      return place_at(one[0]);
    const Id own = form_.variable(one.type);
    copies_.insert(own);
    if (one.op == OpLoad) {
      copy(builder, own, {one[0]});
    } else if (one.op == OpCompositeInsert) {
      store(builder, own, one[1]);
      store(builder, pointer_to(builder, {own, literal_path(one, 2)}), one[0]);
    } else if (one.op == OpSelect) {
      builder.branch(
          one[0], [&](Builder& yes) { store(yes, own, one[1]); },
          [&](Builder& no) { store(no, own, one[2]); });
    } else if (one.operands.size() < one.type->parts()) {
      builder.repeat(one.type->count,
                     [&](Builder& turn, Id index) { store(turn, turn.chain(own, index), one[0]); });
    } else {
      for (Word part = 0; part < one.type->parts(); ++part) {
        store(builder, builder.chain(own, form_.u32(part)), one[part]);
      }
    }
    return {own};
  }

  Form& form_;
  Function& function_;
  std::unordered_map<const Type*, std::uint64_t> sizes_;
  std::unordered_map<Id, int> uses_, writes_;
  std::unordered_set<Id> uncopied_, temporaries_, read_early_;
  std::unordered_set<Id> copies_;  ///< The variables that this pass keeps values in.
  std::unordered_map<Id, Place> places_, aliases_;
};

}  // namespace

void keep_large_values_in_memory(Form& form) {
  for (Function& function : form.functions) LargeValues(form, function).run();
}

}  // namespace plait::shader

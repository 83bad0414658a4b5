// The checks of arrays and vectors outside device memory. They are made while each level of an
// array still has its own index and its name. A load stays free of branches: it reads the first
// element instead, and its result is then replaced by zero.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.hpp"
#include "shader/passes/checks.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

bool is_chain(const Instruction& one) {
  return one.op == OpAccessChain || one.op == OpPtrAccessChain || one.op == OpCopyObject;
}

bool is_cooperative_type(const Type& type) {
  return type.op == OpTypeCooperativeMatrixKHR || type.op == OpTypeCooperativeVectorNV;
}

// Whether a selection can replace it by zero.
bool is_made_of_numbers(const Type& type) {
  if (type.kind != Type::Kind::structure) {
    return type.is_composite() ? is_made_of_numbers(*type.element) : type.is_scalar();
  }
  return std::ranges::all_of(type.members,
                             [](const Type::Member& one) { return is_made_of_numbers(*one.type); });
}

bool has_narrow_integers(const Type& type) {
  if (type.kind != Type::Kind::structure) {
    return type.is_composite() ? has_narrow_integers(*type.element) : is_narrow_integer(type);
  }
  return std::ranges::any_of(
      type.members, [](const Type::Member& one) { return has_narrow_integers(*one.type); });
}

class ArrayChecker {
 public:
  explicit ArrayChecker(Form& form) : form_(form) {}

  void run() {
    rewrite(form_, [&](Builder& builder, Id id, Instruction& one) {
      b_ = &builder;
      return visit(id, one);
    });
  }

 private:
  /// A pointer whose indices have been checked.
  struct Walk {
    Id pointer = 0;
    Id inside = 0;
    std::string name = {};
    /// Counted over all the levels of the array that it points into.
    Id position = 0;
    std::uint64_t elements = 1;  ///< Zero if it starts from no variable.
  };

  bool is_pointer(Id value) const {
    const Type* type = form_.type_of(value);
    return type != nullptr && type->kind == Type::Kind::pointer;
  }

  // Of a storage buffer, only an array of them counts here.
  bool has_checked_levels(const Type& pointer) const {
    if (pointer.storage != StorageClass::StorageBuffer) {
      return pointer.storage != StorageClass::PhysicalStorageBuffer;
    }
    return pointer.element->kind == Type::Kind::array;
  }

  Id check(Id index, Id length, const char* kind, const std::string& name) {
    const std::string phrase = !name.empty()    ? text("{} '{}'", kind, name)
                               : kind[0] == 'a' ? text("an {}", kind)
                                                : text("a {}", kind);
    const auto number = form_.constant_at(index), count = form_.constant_at(length);
    if (number && count && *number < std::min<std::uint64_t>(*count, 128))
      return form_.boolean(true);
    return build_check(*b_, {.index = index,
                             .limit = length,
                             .kind = Site::Kind::named,
                             .subject = form_.literal_at(form_.string(phrase)),
                             .detail = length});
  }

  Id length_of(const Type* type) {
    if (type->op != OpTypeCooperativeMatrixKHR) {
      return form_.u32(type->op == OpTypeCooperativeVectorNV ? type->words.at(0) : type->count);
    }
    return b_->op(OpCooperativeMatrixLengthKHR, form_.types.u32,
                  {form_.add({.op = OpConstantNull, .type = type})});
  }

  // Returns the index, or zero if it is outside.
  Id enter(Walk& walk, const Type* whole, Id index) {
    if (whole->kind == Type::Kind::structure) {
      const auto member = form_.member_names.find({whole, word(form_[index].bits)});
      if (member != form_.member_names.end()) {
        walk.name += (walk.name.empty() ? "" : ".") + member->second;
      }
      walk.position = form_.u32(0);
      walk.elements = 1;
      return index;
    }
    if (whole->kind == Type::Kind::array && whole->count == 0) return index;
    const bool is_vector =
        whole->kind == Type::Kind::vector || whole->op == OpTypeCooperativeVectorNV;
    const char* kind = whole->kind == Type::Kind::array ? "array" : is_vector ? "vector" : "matrix";
    const Id inside = check(index, length_of(whole), kind, walk.name);
    walk.inside = b_->binary(OpLogicalAnd, walk.inside, inside);
    if (!walk.name.empty()) walk.name += "[]";
    index = safe(inside, index);
    walk.position = b_->binary(OpIAdd, b_->binary(OpIMul, walk.position, form_.u32(whole->count)),
                               b_->convert(index, form_.types.u32));
    walk.elements *= whole->count;
    return index;
  }

  // Arithmetic on a narrow index would need a feature of the device.
  Id safe(Id inside, Id index) {
    if (inside == form_.boolean(true)) return index;
    index = b_->convert(index, form_.types.u32);
    return b_->select(inside, index, form_.u32(0));
  }

  // Checks the element that is `distance` further, in the array that the walk has come to.
  Id check_further(Walk& walk, Id distance) {
    if (walk.elements == 0) return form_.boolean(true);
    const Type* type = form_.types.integer(std::max(form_.type_of(distance)->bits, 32U), true);
    const Id index =
        b_->binary(OpIAdd, b_->convert(walk.position, type), b_->convert(distance, type));
    const Id inside = check(index, form_.u32(word(walk.elements)), "array",
                            walk.name.substr(0, walk.name.find_last_not_of("[]") + 1));
    walk.inside = b_->binary(OpLogicalAnd, walk.inside, inside);
    return inside;
  }

  // The chain is made anew at the access, since a pointer that is not used may be outside.
  Walk follow(Id pointer) {
    Instruction chain = form_[pointer];
    if (!is_chain(chain)) {
      const bool is_named = chain.op == OpVariable && chain.bits != 0;
      return {pointer, taint_of(pointer), is_named ? form_.names.at(chain.bits - 1) : "",
              form_.u32(0), chain.op == OpVariable ? 1U : 0U};
    }
    Walk walk = follow(chain[0]);
    const Type* base = form_.type_of(chain[0]);
    chain.operands[0] = walk.pointer;
    std::size_t at = 1;
    const bool is_buffer = base->storage == StorageClass::StorageBuffer;
    bool checks =
        has_checked_levels(*base) &&
        (!is_buffer || (chain.op == OpAccessChain && form_[walk.pointer].op == OpVariable));
    if (chain.op == OpPtrAccessChain && checks) {
      chain.operands[at] = safe(check_further(walk, chain[at]), chain[at]);
      walk.position = b_->binary(OpIAdd, walk.position, b_->convert(chain[at], form_.types.u32));
    }
    if (chain.op == OpPtrAccessChain) ++at;
    for (const Type* whole = base->element; at < chain.operands.size(); ++at) {
      checks = checks && (!is_buffer || whole->kind == Type::Kind::array);
      if (!checks) break;
      const Id index = chain[at];
      chain.operands[at] = enter(walk, whole, index);
      whole = whole->part(word(form_.constant_at(index).value_or(0)));
    }
    const bool changed = chain.operands != form_[pointer].operands;
    walk.pointer = changed ? b_->emit(std::move(chain)) : pointer;
    return walk;
  }

  Id taint_of(Id value) {
    const auto found = taints_.find(value);
    return found != taints_.end() ? found->second : form_.boolean(true);
  }

  void check_stretch(Walk& walk, const Stretch& stretch) {
    const Type* pointee = form_.type_of(walk.pointer)->element;
    for (; pointee->kind == Type::Kind::array; pointee = pointee->element) {
      walk.position = b_->binary(OpIMul, walk.position, form_.u32(pointee->count));
      walk.elements *= pointee->count;
    }
    if (pointee->bytes() == 0) return;
    check_further(walk, b_->binary(OpSDiv, stretch.last, b_->like(stretch.last, pointee->bytes())));
  }

  // A chain with constant indices that are all inside needs nothing, and most are such.
  bool may_be_outside(const Instruction& chain) const {
    if (risky_.contains(chain[0]) || taints_.contains(chain[0])) return true;
    const Type* base = form_.type_of(chain[0]);
    if (!has_checked_levels(*base)) return false;
    if (chain.op == OpPtrAccessChain) return true;
    const Type* whole = base->element;
    for (std::size_t at = 1; at < chain.operands.size(); ++at) {
      const auto index = form_.constant_at(chain[at]);
      if (!index || *index >= std::min(whole->parts(), 128U)) return true;
      whole = whole->part(word(*index));
    }
    return false;
  }

  Id visit_lane(Id id, Instruction& one) {
    Id& index = one.operands.back();
    const Id length = length_of(form_.type_of(one[0]));
    const Id inside = check(index, length, "vector", "");
    if (inside == form_.boolean(true)) return id;
    index = b_->select(inside, b_->convert(index, form_.types.u32),
                       one.op == OpVectorInsertDynamic ? length : form_.u32(0));
    return one.op == OpVectorInsertDynamic ? id : or_zero(id, inside);
  }

  Id or_zero(Id id, Id inside) { return select_or_zero(b_->emit(form_[id]), inside); }

  Id select_or_zero(Id value, Id inside) {
    const Type* type = form_.type_of(value);
    if (type->is_scalar()) {
      const Id wide = widened(*b_, value);
      return narrowed(*b_, b_->select(inside, wide, b_->like(wide, 0)), type);
    }
    if (!has_narrow_integers(*type)) {
      return b_->select(inside, value, form_.add({.op = OpConstantNull, .type = type}));
    }
    Ids parts;
    for (Word at = 0; at < type->parts(); ++at) {
      parts.push_back(select_or_zero(b_->extract(value, at), inside));
    }
    return b_->op(OpCompositeConstruct, type, std::move(parts));
  }

  Id visit(Id id, Instruction& one) {
    if (one.op == OpVectorExtractDynamic || one.op == OpVectorInsertDynamic) {
      return visit_lane(id, one);
    }
    if (is_chain(one) && is_pointer(one[0])) {
      if (may_be_outside(one)) risky_.insert(id);
      return id;
    }
    const bool in_group = std::ranges::any_of(one.operands, [&](Id operand) {
      return is_pointer(operand) && form_.type_of(operand)->storage == StorageClass::Workgroup;
    });
    const std::vector<Stretch> stretches =
        in_group ? cooperative_stretches(*b_, one) : std::vector<Stretch>();
    Id inside = form_.boolean(true);
    for (std::size_t at = 0; at < one.operands.size(); ++at) {
      const auto stretch = std::ranges::find(stretches, at, &Stretch::operand);
      Id own = taint_of(one[at]);
      if (risky_.contains(one[at]) || stretch != stretches.end()) {
        Walk walk = follow(one[at]);
        if (stretch != stretches.end() &&
            form_.type_of(one[at])->storage == StorageClass::Workgroup) {
          check_stretch(walk, *stretch);
        }
        one.operands[at] = walk.pointer;
        own = walk.inside;
      }
      if (one.op != OpStore || at == 0) inside = b_->binary(OpLogicalAnd, inside, own);
    }
    return inside == form_.boolean(true) ? id : guard(id, one, inside);
  }

  Id guard(Id id, const Instruction& one, Id inside) {
    const bool acts = effect_of(one) == Effect::action || one.op == OpExtInst;
    if (one.type == nullptr || is_cooperative_type(*one.type))
      return build_guarded(*b_, id, inside);
    if (!is_made_of_numbers(*one.type)) {
      taints_[id] = inside;
      return id;
    }
    // A pointer that was loaded from outside its array may lead anywhere.
    const bool strays = one.op == OpLoad && taints_.contains(root_of(form_, one[0]));
    if (!acts && !strays) return or_zero(id, inside);
    return build_guarded(*b_, id, inside);
  }

  Form& form_;
  Builder* b_ = nullptr;
  std::unordered_set<Id> risky_;
  /// For a resource or a pointer that was taken from an array, whether it was inside.
  std::unordered_map<Id, Id> taints_;
};

}  // namespace

void check_array_indices(Form& form) { ArrayChecker(form).run(); }

}  // namespace plait::shader

// A composite value becomes the list of its scalars. A variable becomes one array for each field
// that it has at any depth, so `S a[4]` with a float3 field has an array of 12 floats for that.
#include <algorithm>
#include <span>
#include <unordered_map>

#include "base/error.hpp"
#include "shader/passes/passes.hpp"
#include "shader/passes/two_results.hpp"
#include "shader/passes/vector_math.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

bool works_lane_by_lane(const Instruction& instruction) {
  const Op op = instruction.op;
  if (is_subgroup_operation(op)) {
    return (op < OpGroupNonUniformBallot || op > OpGroupNonUniformBallotFindMSB) &&
           op != OpGroupNonUniformPartitionNV;
  }
  return op == OpExtInst || (op >= OpConvertFToU && op <= OpFwidthCoarse);
}

class Scalarizer {
 public:
  Scalarizer(Form& form, Function& function) : form_(form), function_(function) {}

  void run() {
    rewrite(form_, function_, [&](Builder& builder, Id id, Instruction& one) {
      b_ = &builder;
      return visit(id, one);
    });
  }

 private:
  /// A part of a variable. It has the fields from `first` on, and is the part number `index` of its
  /// kind in each.
  struct Part {
    const Ids* fields = nullptr;
    std::size_t first = 0;
    const Type* type = nullptr;
    Id index = 0;
    bool whole_vectors = false;
    Id lane = 0;  ///< Inside what a field holds whole.
  };

  const Type* leaf_type(const Type* type) const {
    const bool device = type->kind == Type::Kind::pointer &&
                        (type->storage == StorageClass::PhysicalStorageBuffer ||
                         type->storage == StorageClass::StorageBuffer);
    return device ? form_.types.address : type;
  }

  static bool is_field(const Type* type, bool whole_vectors) {
    return !type->is_composite() || (whole_vectors && type->kind == Type::Kind::vector);
  }

  static std::size_t count_leaves(const Type* type) {
    if (!type->is_composite()) return 1;
    if (type->kind != Type::Kind::structure) return type->count * count_leaves(type->element);
    std::size_t count = 0;
    for (const Type::Member& member : type->members) count += count_leaves(member.type);
    return count;
  }

  static std::size_t count_fields(const Type* type, bool whole_vectors) {
    if (is_field(type, whole_vectors)) return 1;
    if (type->kind != Type::Kind::structure) return count_fields(type->element, whole_vectors);
    std::size_t count = 0;
    for (const Type::Member& member : type->members)
      count += count_fields(member.type, whole_vectors);
    return count;
  }

  // Values.

  static void append(Ids& to, const Ids& more) { to.insert(to.end(), more.begin(), more.end()); }

  Ids zeros(const Type* type) {
    type = leaf_type(type);
    if (type->is_scalar() || type == form_.types.address) return {form_.constant(type, 0)};
    if (!type->is_composite()) return {form_.add({.op = OpConstantNull, .type = type})};
    Ids all;
    for (Word part = 0; part < type->parts(); ++part) append(all, zeros(type->part(part)));
    return all;
  }

  Ids leaves(Id value) {
    if (const auto found = leaves_.find(value); found != leaves_.end()) return found->second;
    const Instruction& made = form_[value];
    if (made.op == OpConstantNull) return zeros(made.type);
    if (made.op != OpConstantComposite || !made.type->is_composite()) return {as_operand(value)};
    Ids all;
    for (const Id part : made.operands) append(all, leaves(part));
    return all;
  }

  Ids take_apart(Id value) {
    const Type* type = form_.type_of(value);
    if (!type->is_composite()) return {value};
    Ids all;
    for (Word part = 0; part < type->parts(); ++part)
      append(all, take_apart(b_->extract(value, part)));
    return all;
  }

  Id put_together(const Type* type, std::span<const Id>& rest) {
    if (!type->is_composite()) return std::exchange(rest, rest.subspan(1)).front();
    Instruction made = {.op = OpCompositeConstruct, .type = type};
    for (Word part = 0; part < type->parts(); ++part) {
      made.operands.push_back(put_together(type->part(part), rest));
    }
    const auto is_constant = [&](Id id) {
      return form_[id].op == OpConstant || form_[id].op == OpConstantComposite;
    };
    if (!std::all_of(made.operands.begin(), made.operands.end(), is_constant)) {
      return b_->emit(std::move(made));
    }
    made.op = OpConstantComposite;
    return form_.add(std::move(made));
  }

  Id define(Id id, const Type* type, Ids scalars) {
    if (!type->is_composite()) return scalars.at(0);
    leaves_[id] = std::move(scalars);
    return 0;
  }

  /// Follows literal indices from `at` on. Stops early at an opaque type.
  std::size_t offset_of(const Instruction& one, std::size_t& at, const Type*& type) const {
    std::size_t offset = 0;
    for (; at < one.operands.size() && type->is_composite(); ++at) {
      const Word index = form_.literal_at(one[at]);
      if (type->kind != Type::Kind::structure) offset += index * count_leaves(type->element);
      for (Word member = 0; member < index && member < type->members.size(); ++member) {
        offset += count_leaves(type->part(member));
      }
      type = type->part(index);
    }
    return offset;
  }

  Ids extract(const Instruction& one) {
    const Type* type = form_.type_of(one[0]);
    std::size_t at = 1;
    const std::size_t offset = offset_of(one, at, type);
    if (!leaves_.contains(one[0])) leaves_[one[0]] = leaves(one[0]);
    const Ids& all = leaves_[one[0]];
    if (at < one.operands.size()) return {b_->op(one.op, one.type, {all.at(offset), one[at]})};
    Ids part;
    for (std::size_t next = 0; next < count_leaves(type); ++next)
      part.push_back(all.at(offset + next));
    return part;
  }

  Ids insert(const Instruction& one) {
    const Type* type = one.type;
    std::size_t at = 2;
    std::size_t offset = offset_of(one, at, type);
    Ids all = leaves(one[1]);
    if (at < one.operands.size()) {
      all.at(offset) = b_->op(one.op, type, {one[0], all.at(offset), one[at]});
    } else {
      for (const Id leaf : leaves(one[0])) all.at(offset++) = leaf;
    }
    return all;
  }

  // Variables.

  void add_fields(const Type* type, Word count, StorageClass storage, Ids& fields) {
    if (is_field(type, storage == StorageClass::Workgroup)) {
      const Type* element = leaf_type(type);
      fields.push_back(
          form_.variable(count == 1 ? element : form_.types.array(element, count), storage));
    } else if (type->kind == Type::Kind::structure) {
      for (const Type::Member& member : type->members)
        add_fields(member.type, count, storage, fields);
    } else {
      if (std::uint64_t{count} * type->count > INT32_MAX) {
        fail(Errc::unsupported, "it has an array of 2^31 or more numbers; use a buffer");
      }
      add_fields(type->element, count * type->count, storage, fields);
    }
  }

  void fill_tables(const Part& part, std::span<const Id>& rest) {
    if (is_field(part.type, false)) {
      Instruction& table = form_[part.fields->at(part.first)];
      if (table.operands.empty()) {
        table.operands = {form_.add({.op = OpConstantComposite, .type = table.type->element})};
      }
      return form_[table[0]].operands.push_back(std::exchange(rest, rest.subspan(1)).front());
    }
    for (Word at = 0; at < part.type->parts(); ++at) fill_tables(inside(part, form_.u32(at)), rest);
  }

  const Part* part_at(Id pointer) {
    if (const auto found = parts_.find(pointer); found != parts_.end()) return &found->second;
    const Instruction& made = form_[pointer];
    if (made.op != OpVariable) return nullptr;
    const bool shared = made.type->storage == StorageClass::Workgroup;
    const bool table = made.type->storage == StorageClass::Private && !made.operands.empty();
    if (!shared && made.type->storage != StorageClass::Private &&
        made.type->storage != StorageClass::Function) {
      return nullptr;
    }
    Ids& fields = fields_[pointer];
    add_fields(made.type->element, 1, shared || table ? made.type->storage : StorageClass::Function,
               fields);
    const Part& whole = parts_[pointer] = {&fields, 0, made.type->element, form_.u32(0), shared};
    if (table) {
      const Ids values = leaves(made[0]);
      std::span<const Id> rest = values;
      fill_tables(whole, rest);
    }
    return &whole;
  }

  Part inside(Part part, Id index) {
    const Type* whole = part.type;
    const auto member = word(form_.constant_at(index).value_or(0));
    part.type = whole->part(member);
    if (is_field(whole, part.whole_vectors)) {
      part.lane = index;
    } else if (whole->kind == Type::Kind::structure) {
      for (Word before = 0; before < member; ++before) {
        part.first += count_fields(whole->part(before), part.whole_vectors);
      }
    } else {
      const Id start = b_->binary(OpIMul, part.index, form_.u32(whole->count));
      part.index = b_->binary(OpIAdd, start, b_->convert(index, form_.types.u32));
    }
    return part;
  }

  Id pointer_to(const Part& part) {
    const Id field = part.fields->at(part.first);
    const Type* held = form_.type_of(field)->element;
    Ids operands = {field};
    if (held->kind == Type::Kind::array) operands.push_back(part.index);
    if (part.lane != 0) operands.push_back(part.lane);
    if (operands.size() == 1) return field;
    const Type* type = form_.types.pointer(leaf_type(part.type), form_.type_of(field)->storage);
    return b_->op(OpAccessChain, type, std::move(operands));
  }

  Ids load(const Part& part) {
    if (is_field(part.type, part.whole_vectors)) {
      const Instruction& field = form_[part.fields->at(part.first)];
      const bool single_constant = !field.operands.empty() && form_[field[0]].operands.size() == 1;
      return single_constant ? form_[field[0]].operands : take_apart(b_->load(pointer_to(part)));
    }
    Ids all;
    for (Word at = 0; at < part.type->parts(); ++at) append(all, load(inside(part, form_.u32(at))));
    return all;
  }

  void store(const Part& part, std::span<const Id>& rest) {
    if (is_field(part.type, part.whole_vectors)) {
      const Id value = put_together(part.type, rest);
      return b_->store(pointer_to(part), value);
    }
    for (Word at = 0; at < part.type->parts(); ++at) store(inside(part, form_.u32(at)), rest);
  }

  void store(Id pointer, const Ids& scalars) {
    std::span<const Id> rest = scalars;
    if (const Part* part = part_at(pointer)) return store(*part, rest);
    const Type* type = form_.types.vector(form_.type_of(scalars.at(0)), word(scalars.size()));
    b_->store(pointer, put_together(type, rest));
  }

  // What an instruction that is left as it is takes.
  Id as_operand(Id value) {
    const Type* type = form_.type_of(value);
    if (type != nullptr && type->is_composite()) {
      const Ids scalars = leaves(value);
      std::span<const Id> rest = scalars;
      return put_together(type, rest);
    }
    const Part* part = part_at(value);
    if (part == nullptr) return value;
    if (is_field(part->type, part->whole_vectors)) return pointer_to(*part);
    const Id field = part->fields->at(part->first);
    if (part->type->kind == Type::Kind::array &&
        count_fields(part->type, part->whole_vectors) == 1 &&
        form_.type_of(field)->element->count == part->type->count) {
      return field;
    }
    fail(Errc::unsupported, "it keeps a pointer to a local or groupshared struct, array or vector");
  }

  Id follow(Id id, const Instruction& chain, Part part) {
    std::size_t at = 1;
    if (chain.op == OpPtrAccessChain) {
      part.index = b_->binary(OpIAdd, part.index, b_->convert(chain[at++], form_.types.u32));
    }
    for (; at < chain.operands.size(); ++at) part = inside(part, chain[at]);
    parts_[id] = part;
    return 0;
  }

  // Instructions.

  Ids lane_by_lane(const Instruction& one, const std::vector<Ids>& in) {
    const bool all_equal = one.op == OpGroupNonUniformAllEqual;
    const Type* type = one.type;
    while (type->is_composite()) type = type->part(0);
    Ids result;
    for (std::size_t lane = 0; lane < (all_equal ? in.at(1).size() : count_leaves(one.type));
         ++lane) {
      Instruction made = one;
      for (std::size_t at = 0; at < in.size(); ++at) {
        // The ballot of a partitioned operation stays whole.
        const bool ballot = is_subgroup_operation(one.op) && at == 3 && in[at].size() == 4;
        made.operands[at] = ballot ? as_operand(one[at]) : in[at].at(in[at].size() == 1 ? 0 : lane);
      }
      made.type = one.op == OpSelect ? form_.type_of(made[1]) : type;
      result.push_back(b_->emit(std::move(made)));
      if (all_equal) result[0] = b_->binary(OpLogicalAnd, result[0], result.back());
    }
    return result;
  }

  Ids two_results(const Instruction& one, const std::vector<Ids>& in) {
    const bool stores = one.type->kind != Type::Kind::structure;
    const Part* part = stores ? part_at(one[1]) : nullptr;
    const Type* second = !stores                  ? one.type->part(1)
                         : part != nullptr        ? part->type
                         : one.is(GLSLstd450Modf) ? one.type
                                                  : form_.types.i32;
    Ids firsts, seconds;
    for (std::size_t lane = 0; lane < in[0].size(); ++lane) {
      const Id other = one.op == OpExtInst ? 0 : in[1].at(lane);
      const auto both = expand_two_results(*b_, one, in[0][lane], other, second->scalar());
      firsts.push_back(both[0]);
      seconds.push_back(both[1]);
    }
    stores ? store(one[1], seconds) : append(firsts, seconds);
    return firsts;
  }

  Ids partition(const Instruction& one, const Ids& lanes) {
    Ids common;
    for (const Id lane : lanes) {
      const Ids same = take_apart(b_->op(one.op, one.type, {lane}));
      if (common.empty()) common = Ids(same.size(), form_.u32(~Word{0}));
      for (std::size_t at = 0; at < same.size(); ++at) {
        common[at] = b_->binary(OpBitwiseAnd, common[at], same[at]);
      }
    }
    return common;
  }

  std::optional<Ids> compute(const Instruction& one) {
    if (one.op == OpCompositeExtract) return extract(one);
    if (one.op == OpCompositeInsert) return insert(one);
    if (one.op == OpCopyObject || one.op == OpCopyLogical) return leaves(one[0]);
    if (has_two_results(one)) {
      return two_results(one, {leaves(one[0]), one.op == OpExtInst ? Ids() : leaves(one[1])});
    }
    const bool lanes = works_lane_by_lane(one);
    if (!lanes && effect_of(one) != Effect::none && one.op != OpGroupNonUniformPartitionNV &&
        one.op != OpCompositeConstructReplicateEXT && (one.op < OpSDot || one.op > OpSUDot)) {
      return std::nullopt;
    }
    std::vector<Ids> in;
    for (const Id operand : one.operands) in.push_back(leaves(operand));
    if (one.op == OpGroupNonUniformPartitionNV) return partition(one, in.at(0));
    if ((one.op == OpCompositeConstruct || one.op == OpCompositeConstructReplicateEXT) &&
        one.type->is_composite()) {
      Ids all;
      for (const Ids& part : in) append(all, part);
      while (all.size() < count_leaves(one.type)) append(all, in.at(0));
      return all;
    }
    if (Ids expanded = expand_vector_math(*b_, one, in); !expanded.empty()) return expanded;
    if (!lanes || (!one.type->is_composite() && one.op != OpGroupNonUniformAllEqual))
      return std::nullopt;
    return lane_by_lane(one, in);
  }

  Id visit(Id id, Instruction& one) {
    const Part* part = one.operands.empty() ? nullptr : part_at(one[0]);
    if (part != nullptr) {
      if (one.op == OpAccessChain || one.op == OpPtrAccessChain || one.op == OpCopyObject) {
        return follow(id, one, *part);
      }
      if (one.op == OpLoad) return define(id, one.type, load(*part));
      if (one.op == OpStore) return store(one[0], leaves(one[1])), 0;
    }
    if (one.type != nullptr) {
      if (auto scalars = compute(one)) return define(id, one.type, std::move(*scalars));
    }
    for (Id& operand : one.operands) operand = as_operand(operand);
    if (one.type == nullptr || !one.type->is_composite()) return id;
    b_->append({.value = id});
    return define(id, one.type, take_apart(id));
  }

  Form& form_;
  Function& function_;
  Builder* b_ = nullptr;
  std::unordered_map<Id, Ids> leaves_, fields_;
  std::unordered_map<Id, Part> parts_;
};

}  // namespace

void scalarize(Form& form) {
  for (Function& function : form.functions) Scalarizer(form, function).run();
}

}  // namespace plait::shader

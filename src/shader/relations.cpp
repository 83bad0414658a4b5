// The part of Ranges that reads conditions, and the part that copies values to the viewpoint.
#include <algorithm>

#include "shader/precondition_writer.hpp"
#include "shader/ranges.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

constexpr int kMostConditions = 48;
constexpr int kDeepestCondition = 8;
constexpr int kDeepestCopy = 24;

struct Comparison {
  Op op;
  bool is_signed;
  Order holds, fails;
};
constexpr std::array<Comparison, 10> kComparisons = {{
    {OpIEqual, false, Order::equal, Order::unequal},
    {OpINotEqual, false, Order::unequal, Order::equal},
    {OpULessThan, false, Order::less, Order::greater_equal},
    {OpSLessThan, true, Order::less, Order::greater_equal},
    {OpULessThanEqual, false, Order::less_equal, Order::greater},
    {OpSLessThanEqual, true, Order::less_equal, Order::greater},
    {OpUGreaterThan, false, Order::greater, Order::less_equal},
    {OpSGreaterThan, true, Order::greater, Order::less_equal},
    {OpUGreaterThanEqual, false, Order::greater_equal, Order::less},
    {OpSGreaterThanEqual, true, Order::greater_equal, Order::less},
}};

Order mirrored(Order order) {
  constexpr std::array kMirrors = {Order::greater,    Order::greater_equal, Order::less,
                                   Order::less_equal, Order::equal,         Order::unequal};
  return kMirrors.at(word(order));
}

}  // namespace

void Ranges::add_comparison(Id comparison, bool holds, Relations& to) const {
  const Instruction& one = values_[comparison];
  const auto found = std::ranges::find(kComparisons, one.op, &Comparison::op);
  if (found == kComparisons.end() || form_.type_of(one[0])->bits < 32) return;
  const Order order = holds ? found->holds : found->fails;
  for (std::size_t side = 0; side < 2; ++side) {
    Relation relation = {.comparison = comparison,
                         .sum = values_.sum(one[side]),
                         .order = side == 0 ? order : mirrored(order),
                         .is_signed = found->is_signed,
                         .other = one[1 - side]};
    const Instruction& made = values_[values_.source(one[side])];
    if ((made.op == OpUConvert || made.op == OpSConvert) && form_.type_of(made[0])->bits == 32) {
      relation.widening = made.op;
      relation.sum = values_.sum(made[0]);
    }
    if (!relation.sum.terms.empty()) to.push_back(std::move(relation));
  }
}

void Ranges::add_relations(Id condition, bool holds, Relations& to, int depth) const {
  condition = values_.source(condition);
  const Instruction& one = values_[condition];
  if (depth > kDeepestCondition) return;
  if (one.op == OpLogicalNot) return add_relations(one[0], !holds, to, depth + 1);
  if (one.op == (holds ? OpLogicalAnd : OpLogicalOr)) {
    for (const Id operand : one.operands) add_relations(operand, holds, to, depth + 1);
  }
  // If one side of a selection cannot give this result, the other was taken.
  for (std::size_t side = 1; one.op == OpSelect && side <= 2; ++side) {
    const Id value = values_.source(one[side]);
    const bool fails = value == values_.source(one[0])
                           ? (side == 1) != holds
                           : values_[value].op == OpConstant && (values_[value].bits != 0) != holds;
    if (!fails) continue;
    add_relations(one[0], side == 2, to, depth + 1);
    add_relations(one[3 - side], holds, to, depth + 1);
  }
  add_comparison(condition, holds, to);
}

Ranges::Relations Ranges::relations_at(Values::Path path) const {
  Relations found;
  for (int count = 0; path != 0 && count < kMostConditions; ++count) {
    const Values::Condition& condition = values_.condition(path);
    add_relations(condition.value, condition.holds, found, 0);
    path = condition.outer;
  }
  return found;
}

// Whether the kernel has itself compared the index with the argument that is its limit.
bool Ranges::is_known_below(Id index, Id limit) {
  const Instruction& size = values_[values_.source(limit)];
  const Sum sum = values_.sum(index);
  if (!size.is(Intrinsic::argument)) return false;
  const auto is_small = [&] {
    const Interval all = of(index);
    return math_.is_below(all, math_.end(all.low, true, false), false) == form_.boolean(true);
  };
  return std::ranges::any_of(Relations(relations_), [&](const Relation& relation) {
    const Instruction& other = values_[values_.source(relation.other)];
    if (relation.order != Order::less || relation.sum != sum || !other.is(Intrinsic::argument) ||
        other.operands != size.operands) {
      return false;
    }
    const bool as_unsigned =
        relation.widening == OpUConvert || (relation.widening == OpNop && !relation.is_signed);
    return (as_unsigned && !form_.type_of(index)->is_signed) || is_small();
  });
}

// The value at the viewpoint, or zero if it is not the same in all the code that is asked about.
Id Ranges::exact(Id value, int depth) {
  const Id source = values_.source(value);
  const Instruction& one = values_[source];
  if (one.is(Intrinsic::literal)) return source;
  Id found = one.op == OpConstant ? source : 0;
  if (found == 0 && viewpoint_.shared && values_.shared(source) <= *viewpoint_.shared) {
    if (!exact_.contains(source)) {
      const Id visible = viewpoint_.visible ? viewpoint_.visible(b_, source) : 0;
      const Id copy = visible != 0 ? visible : copy_of(source, depth);
      exact_[source] = copy;
    }
    found = exact_[source];
  }
  return found != 0 ? math_.cast(found, values_[value].type) : 0;
}

Id Ranges::copy_of(Id source, int depth) {
  Instruction copy = values_[source];
  const bool is_fixed =
      copy.is(Intrinsic::built_in) || (copy.is(Intrinsic::argument) && form_.constant_at(copy[1]));
  if (depth > kDeepestCopy || effect_of(copy) != Effect::none || !copy.type->is_scalar() ||
      copy.op == OpFunctionCall || (copy.op == OpIntrinsic && !is_fixed)) {
    return 0;
  }
  if (viewpoint_.place == Intervals::Place::host && !runs_on_host(form_, copy)) return 0;
  if (viewpoint_.known != nullptr && copy.op == OpIntrinsic) {
    if (!copy.is(Intrinsic::argument)) return 0;
    return known_argument(copy.type, {form_.literal_at(copy[0]), word(form_[copy[1]].bits)});
  }
  for (Id& operand : copy.operands) {
    operand = exact(operand, depth + 1);
    if (operand == 0) return 0;
  }
  for (std::size_t side = 1; copy.op == OpSelect && side <= 2; ++side) {
    copy.operands[side] = math_.cast(copy[side], copy.type);
  }
  const Id value = math_.emit(std::move(copy));
  return viewpoint_.known == nullptr || form_.constant_at(value) ? value : 0;
}

Id Ranges::known_argument(const Type* type, KnownDispatch::Place place) {
  if (!type->is_integer() || type->bits < 32) return 0;
  std::uint64_t bits = 0;
  for (Word shift = 0; shift < type->bits; shift += 32, place.second += 4) {
    const auto found = viewpoint_.known->words.find(place);
    if (found == viewpoint_.known->words.end()) return 0;
    bits |= std::uint64_t{found->second} << shift;
  }
  return form_.constant(type, bits);
}

bool Ranges::is_exact(const Sum& sum) {
  return std::ranges::all_of(sum.terms,
                             [&](const Sum::Term& term) { return exact(term.first) != 0; });
}

}  // namespace plait::shader

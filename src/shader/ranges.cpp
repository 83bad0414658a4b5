#include "shader/ranges.hpp"

#include <algorithm>
#include <bit>

namespace plait::shader {
namespace {

using enum spv::Op;
using spv::BuiltIn;

// Of the values that one question looks at. The rest may be anything.
constexpr int kMostValuesAsked = 160;
// A counter is supposed to stay this far from the end of its type, so that a step does not wrap.
constexpr std::uint64_t kCounterMargin = 1 << 16;
constexpr Word kLargestSubgroup = 128;

// The number of times that `whole` has all the terms of `part`, or zero.
std::int64_t times_contained(const Sum& whole, const Sum& part) {
  std::int64_t times = 0;
  for (const auto& [value, factor] : part.terms) {
    const auto found = std::ranges::find(whole.terms, value, &Sum::Term::first);
    if (found == whole.terms.end() || found->second == INT64_MIN || found->second % factor != 0 ||
        (times != 0 && found->second / factor != times)) {
      return 0;
    }
    times = found->second / factor;
  }
  return times;
}

// The constant that each turn adds to a counter, or zero.
std::int64_t step_of_counter(const Values& values, Id phi) {
  const Sum next = values.sum(values.carried(phi).next);
  return next.terms == std::vector<Sum::Term>{{phi, 1}} ? next.constant : 0;
}

bool counts_down(const Values& values, Id phi) {
  const Id next = values.source(values.carried(phi).next);
  const Op op = values[next].op;
  return op == OpShiftRightLogical || op == OpShiftRightArithmetic || op == OpUDiv ||
         op == OpSDiv || op == OpISub || step_of_counter(values, phi) < 0;
}

}  // namespace

Ranges::Ranges(const Values& values, Builder& builder, Viewpoint viewpoint)
    : values_(values),
      b_(builder),
      form_(builder.form),
      viewpoint_(std::move(viewpoint)),
      math_(builder, viewpoint_.place) {}

Id Ranges::is_inside(Id index, Id limit, Values::Path path, Word more) {
  relations_ = relations_at(path);
  budget_ = kMostValuesAsked;
  if (!viewpoint_.shared && more == 0 && is_known_below(index, limit)) return form_.boolean(true);
  const Id size = exact(limit);
  if (size == 0) return 0;
  const Interval interval =
      math_.add(of(index), math_.numbers(form_.type_of(index)->bits, 0, more));
  if (viewpoint_.shared && interval.is_loose()) return 0;
  const Id holds = math_.is_below(interval, size, form_.type_of(index)->is_signed);
  return holds == form_.boolean(false) ? 0 : holds;
}

Id Ranges::is_long(Id phi, Word turns) {
  const std::int64_t step = step_of_counter(values_, phi);
  const Values::Carried& carried = values_.carried(phi);
  if (step <= 0 || step > INT32_MAX / turns) return 0;
  for (const Relation& relation : relations_at(carried.again)) {
    const bool caps = relation.order == Order::less || relation.order == Order::less_equal;
    if (!caps || relation.widening != OpNop || relation.sum.terms != values_.sum(phi).terms)
      continue;
    const Id last = exact(relation.other), first = exact(carried.first);
    if (last == 0) continue;
    const Id end = math_.exactly(last).low;
    const Id length = first != 0 ? math_.op(OpISub, end, math_.exactly(first).low) : end;
    return math_.op(OpUGreaterThan, length, math_.number(end, std::uint64_t(step) * turns));
  }
  return 0;
}

Interval Ranges::of(Id value) {
  const Word bits = values_[value].type->bits;
  if (const Id known = exact(value)) return math_.exactly(known);
  return of_sum(values_.sum(value), bits, SIZE_MAX);
}

// A condition may be about several terms together, as `first + lane < n` is in `row * n + first +
// lane`. So the largest such parts are taken out first.
Interval Ranges::of_sum(Sum sum, Word bits, std::size_t most_terms) {
  Interval result = math_.numbers(bits, sum.constant, sum.constant);
  sum.constant = 0;
  while (!sum.terms.empty()) {
    Sum part = {.terms = {{sum.terms[0].first, 1}}};
    std::int64_t times = sum.terms[0].second;
    std::size_t largest = 0;
    for (const Relation& relation : relations_) {
      const std::size_t size = relation.sum.terms.size();
      if (size <= largest || size > most_terms || in_use_.contains(relation.comparison)) continue;
      const std::int64_t contained = times_contained(sum, relation.sum);
      if (contained == 0 || is_exact(relation.sum)) continue;
      part.terms = relation.sum.terms;
      times = contained;
      largest = size;
    }
    sum.add(part, -std::uint64_t(times), bits);
    result = math_.add(result, math_.scale(of_part(part, bits), times));
  }
  return result;
}

Interval Ranges::of_part(const Sum& part, Word bits) {
  const Id leaf = part.terms.size() == 1 && part.terms[0].second == 1 ? part.terms[0].first : 0;
  if (const Id known = leaf != 0 ? exact(leaf) : 0) return math_.exactly(known);
  if (--budget_ < 0) return math_.anything(bits);
  Interval result = leaf != 0 ? of_leaf(leaf) : of_sum(part, bits, part.terms.size() - 1);
  // That a value is unequal to another only helps at an end, so those relations come last.
  for (const bool unequal : {false, true}) {
    // NOLINTNEXTLINE(modernize-loop-convert): the calls below may move the relations.
    for (std::size_t at = 0; at < relations_.size(); ++at) {
      if (relations_[at].sum.terms != part.terms) continue;
      const Relation relation = relations_[at];
      if ((relation.order == Order::unequal) != unequal) continue;
      if (!in_use_.insert(relation.comparison).second) continue;
      result = restricted(result, relation, bits);
      in_use_.erase(relation.comparison);
    }
  }
  return values_[leaf].op == OpPhi ? on_steps(leaf, result) : result;
}

Interval Ranges::restricted(Interval interval, const Relation& relation, Word bits) {
  const Interval other = of(relation.other);
  const bool caps = relation.order == Order::less || relation.order == Order::less_equal;
  if (viewpoint_.shared && (caps ? other.loose_high : other.loose_low)) return interval;
  const auto offset = std::uint64_t(relation.sum.constant);
  interval = math_.add(interval, math_.numbers(bits, offset, offset));
  const Word compared = form_.type_of(other.low)->bits;
  if (compared != bits)
    interval = math_.resize(interval, compared, relation.widening == OpSConvert);
  interval = math_.restrict_to(interval, relation.order, other, relation.is_signed);
  if (compared != bits) interval = math_.resize(interval, bits, false);
  return math_.add(interval, math_.numbers(bits, 0 - offset, 0 - offset));
}

Interval Ranges::of_leaf(Id id) {
  const Instruction& one = values_[id];
  const Word bits = one.type->bits;
  const auto count = [&] { return exact(one[1]); };
  switch (one.op) {
    case OpIMul:
      return math_.multiply(of(one[0]), of(one[1]));
    case OpUDiv:
    case OpSDiv:
      return of_division(one, 0);
    case OpUMod:
      return math_.remainder(of(one[0]), of(exact(divisor_of(one)) != 0 ? divisor_of(one) : one[1]),
                             false);
    case OpISub:
      if (const auto [division, factor] = values_.remainder(id); division != 0) {
        return of_division(values_[division], factor);
      }
      break;
    case OpShiftLeftLogical:
      if (count() == 0) break;
      return math_.multiply(of(one[0]),
                            math_.exactly(math_.op(one.op, form_.constant(one.type, 1), count())));
    case OpShiftRightLogical:
    case OpShiftRightArithmetic:
      if (count() != 0)
        return math_.shift_right(of(one[0]), count(), one.op != OpShiftRightLogical);
      if (one.op != OpShiftRightLogical) break;
      return math_.either(math_.numbers(bits, 0, 0), of(one[0]), false);
    case OpBitwiseAnd:
      return math_.bitwise_and(of(one[0]), of(one[1]));
    case OpBitwiseOr:
    case OpBitwiseXor:
      return math_.bitwise_or(of(one[0]), of(one[1]));
    case OpUConvert:
    case OpSConvert: {
      const Word from = form_.type_of(one[0])->bits;
      if (from >= 32) return math_.resize(of(one[0]), bits, one.op == OpSConvert);
      if (one.op == OpSConvert) break;
      Interval narrow = math_.numbers(bits, 0, (1U << from) - 1);
      narrow.loose_high = true;
      return narrow;
    }
    case OpSelect:
      return of_select(one);
    case OpPhi:
      return of_counter(id);
    case OpLoad:
      return of_table(one);
    case OpExtInst:
      return of_math(one);
    default:
      if (one.is(Intrinsic::built_in)) return of_built_in(one);
  }
  return math_.anything(bits);
}

Interval Ranges::of_math(const Instruction& one) {
  const bool is_signed = one.is(GLSLstd450SMin) || one.is(GLSLstd450SMax);
  const bool greatest = one.is(GLSLstd450UMax) || one.is(GLSLstd450SMax);
  if (!is_signed && !greatest && !one.is(GLSLstd450UMin)) return math_.anything(one.type->bits);
  return math_.extreme(of(one[0]), of(one[1]), is_signed, greatest);
}

Interval Ranges::of_built_in(const Instruction& one) {
  const hal::Signature& signature = form_.signature;
  const auto [x, y, z] = signature.group_size;
  const auto which = BuiltIn{form_.literal_at(one[0])};
  const Word axis = form_.literal_at(one[1]);
  if (which == BuiltIn::LocalInvocationId) {
    return math_.numbers(32, 0, signature.group_size.at(axis) - 1);
  }
  if (which == BuiltIn::LocalInvocationIndex) return math_.numbers(32, 0, x * y * z - 1);
  if (which == BuiltIn::SubgroupLocalInvocationId) {
    Interval lanes = math_.numbers(32, 0, kLargestSubgroup - 1);
    lanes.loose_high = true;
    return lanes;
  }
  if (!viewpoint_.groups ||
      (which != BuiltIn::WorkgroupId && which != BuiltIn::GlobalInvocationId)) {
    return math_.anything(32);
  }
  Interval& groups = groups_[axis];
  if (groups.low == 0) {
    const auto [first, last] = viewpoint_.groups(b_, axis);
    groups = math_.between(first, last);
  }
  if (which == BuiltIn::WorkgroupId) return groups;
  const Word size = signature.group_size.at(axis);
  const Interval threads = math_.add(math_.scale(groups, size), math_.numbers(32, 0, size - 1));
  if (signature.whole_groups || signature.guards_edge) return threads;
  const Word at = word(offsetof(hal::GridHeader, threads)) + 4 * axis;
  const Id extent = viewpoint_.known != nullptr ? known_argument(form_.types.u32, {kHeader, at})
                                                : b_.argument(form_.types.u32, kHeader, at);
  return math_.restrict_to(threads, Order::less, math_.exactly(extent), false);
}

Interval Ranges::of_select(const Instruction& one) {
  std::array<Interval, 2> sides;
  const std::size_t known = relations_.size();
  for (std::size_t side = 0; side < 2; ++side) {
    add_relations(one[0], side == 0, relations_, 0);
    sides.at(side) = of(one[side + 1]);
    relations_.resize(known);
  }
  Interval result = math_.either(sides[0], sides[1], one.type->is_signed);
  if (const Id condition = exact(one[0])) {
    for (Id Interval::* field :
         {&Interval::low, &Interval::high, &Interval::span, &Interval::sound, &Interval::empty}) {
      result.*field = math_.select(condition, sides[0].*field, sides[1].*field);
    }
  }
  return result;
}

// A guarded load gives one of the table's entries, since its index is made safe.
Interval Ranges::of_table(const Instruction& load) {
  const Id root = root_of(form_, load[0]);
  const Instruction& table = form_[root];
  if (table.op != OpVariable || table.type->storage != StorageClass::Private ||
      table.operands.empty() || form_[table[0]].op != OpConstantComposite) {
    return math_.anything(load.type->bits);
  }
  const auto [found, is_new] = tables_.try_emplace(root);
  if (!is_new) return found->second;
  std::int64_t least = INT64_MAX, most = INT64_MIN;
  for (const Id entry : form_[table[0]].operands) {
    least = std::min(least, wrapped(form_[entry].bits, load.type->bits));
    most = std::max(most, wrapped(form_[entry].bits, load.type->bits));
  }
  return found->second = math_.numbers(load.type->bits, least, most);
}

// define_arithmetic replaces a divisor of 0, and sometimes one of -1, by 1. The result is the
// divisor from before that, which is the same wherever it is positive.
Id Ranges::divisor_of(const Instruction& division) const {
  const Instruction& safe = values_[values_.source(division[1])];
  if (safe.op != OpSelect || values_[safe[1]].op != OpConstant) return division[1];
  const auto is_equal_to = [&](Id test, std::int64_t number) {
    const Instruction& one = values_[test];
    return one.op == OpIEqual && values_.source(one[0]) == values_.source(safe[2]) &&
           values_.sum(one[1]) == Sum{.constant = number};
  };
  const Instruction& test = values_[safe[0]];
  const bool replaces =
      is_equal_to(safe[0], 0) ||
      (division.op == OpSDiv && test.op == OpLogicalOr && is_equal_to(test[0], 0) &&
       values_[test[1]].op == OpLogicalAnd && is_equal_to(values_[test[1]][0], -1));
  return replaces ? safe[2] : division[1];
}

// The quotient, or with a `factor` what is left when the quotient times that is taken away.
Interval Ranges::of_division(const Instruction& one, Id factor) {
  const bool is_signed = one.op == OpSDiv;
  const Id given = divisor_of(one), known = exact(given);
  const Word bits = one.type->bits;
  if (factor != 0) {
    const Sum multiplier = values_.sum(factor);
    if (multiplier != values_.sum(given) && multiplier != values_.sum(one[1])) {
      return math_.anything(bits);
    }
    return math_.remainder(of(one[0]), of(given), is_signed);
  }
  if (known != 0) return math_.divide(of(one[0]), math_.exactly(known).low, is_signed);
  if (is_signed) return math_.anything(bits);
  Interval quotient = math_.either(math_.numbers(bits, 0, 0), of(one[0]), false);
  quotient.loose_high = true;
  return quotient;
}

// By induction. A counter that goes up is supposed not to be below its first value. If a turn that
// starts so also ends so, then it holds, and the ends of the turns give the other bound.
Interval Ranges::of_counter(Id phi) {
  if (const auto found = supposed_.find(phi); found != supposed_.end()) return found->second;
  if (const auto found = counters_.find(phi); found != counters_.end()) return found->second;
  const Values::Carried& turns = values_.carried(phi);
  // What is visible inside a loop tells nothing of its earlier turns.
  if (viewpoint_.loops.contains(turns.body)) return math_.anything(values_[phi].type->bits);
  const bool is_signed = values_[phi].type->is_signed, down = counts_down(values_, phi);
  Relations outer = std::exchange(relations_, relations_at(turns.before));
  std::set<Id> outer_in_use = std::exchange(in_use_, {});
  const Interval first = math_.ordered(of(turns.first), is_signed);

  const Id margin = math_.number(first.low, down && !is_signed ? 0 : kCounterMargin);
  const Id far = math_.op(down ? OpIAdd : OpISub, math_.end(first.low, is_signed, !down), margin);
  Interval guess = down ? math_.between(far, first.high) : math_.between(first.low, far);
  guess.loose_low = down ? is_signed : first.loose_low && is_signed;
  guess.loose_high = !down || first.loose_high;
  supposed_[phi] = guess;
  relations_ = relations_at(turns.again);
  Interval next = math_.ordered(of(turns.next), is_signed);
  supposed_.erase(phi);
  relations_ = std::move(outer);
  in_use_ = std::move(outer_in_use);

  const auto fits = [&](const Interval& part) {
    return math_.both(part.sound, math_.both(math_.at_most(guess.low, part.low, is_signed),
                                             math_.at_most(part.high, guess.high, is_signed)));
  };
  if (viewpoint_.place == Intervals::Place::thread) next.empty = form_.boolean(false);
  const Id reach = down ? math_.pick(first.low, next.low, is_signed, false)
                        : math_.pick(first.high, next.high, is_signed, true);
  const Id last = math_.select(next.empty, down ? first.low : first.high, reach);
  Interval result = down ? math_.between(last, first.high) : math_.between(first.low, last);
  result.sound = math_.both(fits(first), math_.any(next.empty, fits(next)));
  result.empty = first.empty;
  result.loose_low = guess.loose_low && (!down || next.loose_low);
  result.loose_high = guess.loose_high && (down || next.loose_high || first.loose_high);
  if (supposed_.empty() && budget_ >= 0) counters_[phi] = result;
  return result;
}

// A counter only takes every so many values, so its last is often well below the loop's limit.
Interval Ranges::on_steps(Id phi, Interval interval) {
  std::int64_t step = step_of_counter(values_, phi);
  if (step <= 1 || step > std::int64_t{kCounterMargin} || supposed_.contains(phi) ||
      interval.is_loose())
    return interval;
  const Id first = values_.carried(phi).first, known = exact(first);
  const Sum start = values_.sum(first);
  Id origin = math_.number(interval.low, start.constant);
  if (known != 0) {
    origin = math_.exactly(known).low;
  } else {
    for (const Sum::Term& term : start.terms) step |= term.second;
    step &= -step;
  }
  if (step <= 1) return interval;
  const Id past = math_.op(OpUMod, math_.op(OpISub, interval.high, origin),
                           math_.number(origin, std::uint64_t(step)));
  // Without a value between the ends, the interval may stay as it is.
  const Id cut = math_.pick(past, interval.span, false, false);
  interval.high = math_.op(OpISub, interval.high, cut);
  interval.span = math_.op(OpISub, interval.span, cut);
  // Other steps lose their place if the counter wraps.
  if (!std::has_single_bit(std::uint64_t(step))) {
    const bool is_signed = values_[phi].type->is_signed;
    const Id rises = math_.both(math_.at_most(origin, interval.low, is_signed),
                                math_.at_most(interval.low, interval.high, is_signed));
    interval.sound = math_.both(interval.sound, math_.both(rises, of_counter(phi).sound));
  }
  return interval;
}

}  // namespace plait::shader

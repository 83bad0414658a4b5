// Interval arithmetic that is written as code, so that a kernel can work out where an index may lie
// before it runs a loop. With constant ends everything folds, and the answer is known at once.
#pragma once

#include <map>
#include <tuple>

#include "shader/builder.hpp"

namespace plait::shader {

/// The integers from `low` up to `high`, which may wrap past the largest and go on from zero. So
/// sums and products need no care for signs. The three numbers are unsigned, of 32 or 64 bits.
struct Interval {
  Id low = 0, high = 0;
  Id span = 0;   ///< `high - low`.
  Id sound = 0;  ///< A bool. Where it is false, the value may be anything.
  Id empty = 0;  ///< A bool. Where it is true, the code that has the value does not run.
  /// That end comes from the type of some data, and no real value need be near it. This only steers
  /// choices.
  bool loose_low = false, loose_high = false;

  bool is_exact() const { return low == high; }
  bool is_loose() const { return loose_low || loose_high; }
};

enum class Order : std::uint8_t { less, less_equal, greater, greater_equal, equal, unequal };

class Intervals {
 public:
  /// Where the code will run.
  enum class Place : std::uint8_t {
    thread,  ///< In each thread. It is kept short, and gives up on more intervals that wrap.
    groups,  ///< Once for many groups.
    host,    ///< In a precondition, which has no floats.
  };

  Intervals(Builder& builder, Place place) : b_(builder), form_(builder.form), place_(place) {}

  Interval exactly(Id value);
  Interval between(Id low, Id high);
  Interval numbers(Word bits, std::uint64_t low, std::uint64_t high);
  Interval anything(Word bits);

  Interval add(const Interval& a, const Interval& b);
  Interval scale(const Interval& a, std::int64_t factor);
  Interval multiply(Interval a, Interval b);
  /// Sound only for a positive divisor.
  Interval divide(Interval a, Id divisor, bool is_signed);
  /// Sound only for a positive divisor, and if signed, for a dividend that is not negative.
  Interval remainder(Interval a, Interval divisor, bool is_signed);
  Interval shift_right(Interval a, Id count, bool is_signed);
  Interval bitwise_and(Interval a, Interval b);
  /// Also holds the exclusive or.
  Interval bitwise_or(Interval a, Interval b);
  Interval extreme(Interval a, Interval b, bool is_signed, bool greatest);
  Interval either(Interval a, Interval b, bool is_signed);
  Interval resize(Interval a, Word bits, bool is_signed);
  /// The part of `a` that can stand in this order to some value of `b`.
  Interval restrict_to(Interval a, Order order, Interval b, bool is_signed);
  /// The same values, with ends that do not wrap when they are taken with that sign. If `a` does
  /// wrap, the result is unsound, or with `recovers` it holds every value.
  Interval ordered(Interval a, bool is_signed, bool recovers = false);
  /// A bool: whether every value is below `limit`, and not negative.
  Id is_below(const Interval& a, Id limit, bool is_signed);

  /// As Builder's, but each is written once, and more of them fold.
  Id emit(Instruction instruction);
  Id op(Op opcode, Id left, Id right);
  Id at_most(Id left, Id right, bool is_signed = false);
  Id pick(Id left, Id right, bool is_signed, bool greater);
  Id select(Id condition, Id yes, Id no);
  Id both(Id left, Id right) { return op(Op::OpLogicalAnd, left, right); }
  Id any(Id left, Id right) { return op(Op::OpLogicalOr, left, right); }
  Id negate(Id condition);
  Id cast(Id value, const Type* type);
  Id number(Id model, std::uint64_t bits) { return b_.like(model, bits); }
  /// The least or the greatest value of the model's type.
  Id end(Id model, bool is_signed, bool greatest);

 private:
  Word bits_of(Id value) const { return form_.type_of(value)->bits; }
  Id product_fits(Id a, Id b);
  /// `result`, which holds only where both operands do.
  Interval from(Interval result, const Interval& a, const Interval& b);
  Interval without(Interval a, const Interval& b);

  Builder& b_;
  Form& form_;
  Place place_;
  std::map<std::tuple<Op, GLSLstd450, Intrinsic, const Type*, Ids>, Id> written_;
};

}  // namespace plait::shader

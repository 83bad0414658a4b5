// Arithmetic in C++'s notation that writes instructions into a form instead of computing.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "shader/builder.hpp"

namespace plait::shader::library {

/// A scalar of the form. What is made of it is appended by `*builder`, which moves into branches.
struct Value {
  Builder** builder;
  Id id;

  Form& form() const { return (*builder)->form; }
  const Type* type() const { return form().type_of(id); }
  bool is_double() const { return type()->bits == 64; }

  /// A constant of this value's type.
  template <class Number>
  Value like(Number number) const {
    if constexpr (std::is_same_v<Number, Value>) {
      return number;
    } else {
      return type()->is_floating() ? real(static_cast<double>(number))
                                   : integer(type(), static_cast<std::uint64_t>(number));
    }
  }
  Value real(double number) const { return {builder, form().real(type(), number)}; }
  Value integer(const Type* of, std::uint64_t bits) const;
  Value u32(Word number) const { return {builder, form().u32(number)}; }
};

/// One of the two is a Value, and the other may be a number, which takes its type.
template <class Left, class Right>
concept Operands =
    (std::same_as<Left, Value> && (std::same_as<Right, Value> || std::is_arithmetic_v<Right>)) ||
    (std::same_as<Right, Value> && std::is_arithmetic_v<Left>);

template <class Left, class Right>
Value model_of(Left left, Right right) {
  if constexpr (std::same_as<Left, Value>) {
    return left;
  } else {
    return right;
  }
}

/// What an operator is for each kind of operand.
struct Opcodes {
  Op floating, signed_integer, unsigned_integer;
  bool compares = false;
};
Value apply(const Opcodes& opcodes, Value left, Value right);

#define PLAIT_OPERATOR(symbol, floating, signed_integer, unsigned_integer, compares) \
  template <class Left, class Right>                                                 \
    requires Operands<Left, Right>                                                   \
  Value operator symbol(Left left, Right right) {                                    \
    const Value model = model_of(left, right);                                       \
    return apply({Op::floating, Op::signed_integer, Op::unsigned_integer, compares}, \
                 model.like(left), model.like(right));                               \
  }
PLAIT_OPERATOR(+, OpFAdd, OpIAdd, OpIAdd, false)
PLAIT_OPERATOR(-, OpFSub, OpISub, OpISub, false)
PLAIT_OPERATOR(*, OpFMul, OpIMul, OpIMul, false)
PLAIT_OPERATOR(/, OpFDiv, OpSDiv, OpUDiv, false)
PLAIT_OPERATOR(%, OpNop, OpNop, OpUMod, false)
PLAIT_OPERATOR(&, OpNop, OpBitwiseAnd, OpBitwiseAnd, false)
PLAIT_OPERATOR(|, OpNop, OpBitwiseOr, OpBitwiseOr, false)
PLAIT_OPERATOR(^, OpNop, OpBitwiseXor, OpBitwiseXor, false)
PLAIT_OPERATOR(<<, OpNop, OpShiftLeftLogical, OpShiftLeftLogical, false)
PLAIT_OPERATOR(>>, OpNop, OpShiftRightArithmetic, OpShiftRightLogical, false)
PLAIT_OPERATOR(<, OpFOrdLessThan, OpSLessThan, OpULessThan, true)
PLAIT_OPERATOR(>, OpFOrdGreaterThan, OpSGreaterThan, OpUGreaterThan, true)
PLAIT_OPERATOR(>=, OpFOrdGreaterThanEqual, OpSGreaterThanEqual, OpUGreaterThanEqual, true)
#undef PLAIT_OPERATOR

template <class Right>
Value equal(Value left, Right right) {
  return apply({Op::OpFOrdEqual, Op::OpIEqual, Op::OpIEqual, true}, left, left.like(right));
}

// These evaluate both sides.
Value operator&&(Value left, Value right);
Value operator||(Value left, Value right);
Value operator!(Value condition);
Value operator-(Value x);

template <class Yes, class No>
  requires Operands<Yes, No>
Value select(Value condition, Yes yes, No no) {
  const Value model = model_of(yes, no);
  return {model.builder,
          (*model.builder)->select(condition.id, model.like(yes).id, model.like(no).id)};
}

/// The device's own function.
Value call(GLSLstd450 function, std::initializer_list<Value> arguments);
template <class Other>
Value min(Value x, Other other) {
  return call(x.type()->is_floating() ? GLSLstd450NMin
              : x.type()->is_signed   ? GLSLstd450SMin
                                      : GLSLstd450UMin,
              {x, x.like(other)});
}
template <class Other>
Value max(Value x, Other other) {
  return call(x.type()->is_floating() ? GLSLstd450NMax
              : x.type()->is_signed   ? GLSLstd450SMax
                                      : GLSLstd450UMax,
              {x, x.like(other)});
}
/// A device may round the product.
template <class Factor, class Term>
Value fma(Value x, Factor factor, Term term) {
  return call(GLSLstd450Fma, {x, x.like(factor), x.like(term)});
}
inline Value abs(Value x) { return call(GLSLstd450FAbs, {x}); }
inline Value floor(Value x) { return call(GLSLstd450Floor, {x}); }
inline Value sqrt(Value x) { return call(GLSLstd450Sqrt, {x}); }

/// As a cast in C++ does. A float must be in the range of the integer that it becomes.
Value convert(Value x, const Type* to);
inline Value to_int(Value x) { return convert(x, x.form().types.i32); }

/// The sum of `coefficient(n) * x^n` for n below `terms`.
Value polynomial(Value x, int terms, const std::function<Value(int)>& coefficient);

class Variable {
 public:
  explicit Variable(Value initial);
  Value get() const;
  void set(Value value) const;

 private:
  Builder** builder_;
  Id id_;
};
void when(Value condition, const std::function<void()>& body);
/// Runs `body` until it gives false.
void repeat_while(Builder** builder, const std::function<Value()>& body);

// A driver may assume that no NaN, infinity or negative zero occurs, so these go by the bits.

inline int fraction_bits(Value x) { return x.is_double() ? 52 : 23; }
inline int exponent_bias(Value x) { return x.is_double() ? 1023 : 127; }
Value bits_of(Value x);
Value from_bits(Value bits);
Value magnitude_bits(Value x);
Value is_nan(Value x);
Value is_infinite(Value x);
Value is_finite(Value x);
Value is_zero(Value x);
Value has_sign(Value x);
Value infinity(Value model);
Value not_a_number(Value model);
Value negated_if(Value condition, Value x);
Value with_sign_of(Value model, Value x);
/// x * 2^exponent, for an i32 of up to twice the largest exponent of x's type.
Value scaled(Value x, Value exponent);
/// x, if it is finite and not huge. Some drivers regroup arithmetic, but cannot do so across this.
inline Value as_written(Value x) { return max(x, -1e37); }

}  // namespace plait::shader::library

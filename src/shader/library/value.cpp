#include "shader/library/value.hpp"

#include <utility>

namespace plait::shader::library {
namespace {

Value made(Value model, Op op, const Type* type, Ids operands) {
  return {model.builder, (*model.builder)
                             ->emit({.op = op,
                                     .type = type,
                                     .operands = std::move(operands),
                                     .exact = type->is_floating()})};
}

/// Runs `body` with `inner` as the builder.
void inside(Builder** builder, Builder& inner, const std::function<void()>& body) {
  Builder* outer = std::exchange(*builder, &inner);
  body();
  *builder = outer;
}

std::uint64_t sign_bit(Value x) { return std::uint64_t{1} << (x.type()->bits - 1); }

std::uint64_t infinity_bits(Value x) {
  return static_cast<std::uint64_t>(2 * exponent_bias(x) + 1) << fraction_bits(x);
}

Value power_of_two(Value model, Value exponent) {
  const Type* bits = model.form().types.integer(model.type()->bits);
  return from_bits(convert(exponent + exponent_bias(model), bits) << fraction_bits(model));
}

}  // namespace

Value Value::integer(const Type* of, std::uint64_t bits) const {
  return {builder, form().constant(of, of->bits == 64 ? bits : word(bits))};
}

Value apply(const Opcodes& opcodes, Value left, Value right) {
  const Type* type = left.type();
  const Op op = type->is_floating() ? opcodes.floating
                : type->is_signed   ? opcodes.signed_integer
                                    : opcodes.unsigned_integer;
  return made(left, op, opcodes.compares ? left.form().types.boolean : type, {left.id, right.id});
}

Value operator&&(Value left, Value right) {
  return made(left, Op::OpLogicalAnd, left.type(), {left.id, right.id});
}

Value operator||(Value left, Value right) {
  return made(left, Op::OpLogicalOr, left.type(), {left.id, right.id});
}

Value operator!(Value condition) {
  return made(condition, Op::OpLogicalNot, condition.type(), {condition.id});
}

Value operator-(Value x) {
  return made(x, x.type()->is_floating() ? Op::OpFNegate : Op::OpSNegate, x.type(), {x.id});
}

Value call(GLSLstd450 function, std::initializer_list<Value> arguments) {
  const Value first = *arguments.begin();
  Instruction instruction = {.op = Op::OpExtInst,
                             .type = first.type(),
                             .math = function,
                             .exact = function == GLSLstd450Fma};
  for (const Value argument : arguments) instruction.operands.push_back(argument.id);
  return {first.builder, (*first.builder)->emit(std::move(instruction))};
}

Value convert(Value x, const Type* to) {
  const Type* from = x.type();
  if (from->is_floating() == to->is_floating()) return {x.builder, (*x.builder)->convert(x.id, to)};
  if (to->is_floating()) {
    return made(x, from->is_signed ? Op::OpConvertSToF : Op::OpConvertUToF, to, {x.id});
  }
  return made(x, to->is_signed ? Op::OpConvertFToS : Op::OpConvertFToU, to, {x.id});
}

Value polynomial(Value x, int terms, const std::function<Value(int)>& coefficient) {
  Value sum = coefficient(terms - 1);
  for (int n = terms - 2; n >= 0; --n) sum = fma(sum, x, coefficient(n));
  return sum;
}

Variable::Variable(Value initial)
    : builder_(initial.builder), id_(initial.form().variable(initial.type())) {
  set(initial);
}

Value Variable::get() const { return {builder_, (*builder_)->load(id_)}; }

void Variable::set(Value value) const { (*builder_)->store(id_, value.id); }

void when(Value condition, const std::function<void()>& body) {
  (*condition.builder)->branch(condition.id, [&](Builder& inner) {
    inside(condition.builder, inner, body);
  });
}

void repeat_while(Builder** builder, const std::function<Value()>& body) {
  (*builder)->loop([&](Builder& inner, Label done) {
    inside(builder, inner,
           [&] { inner.branch((!body()).id, [&](Builder& last) { last.exit(done); }); });
  });
}

Value bits_of(Value x) {
  return made(x, Op::OpBitcast, x.form().types.integer(x.type()->bits), {x.id});
}

Value from_bits(Value bits) {
  return made(bits, Op::OpBitcast, bits.form().types.floating(bits.type()->bits), {bits.id});
}

Value magnitude_bits(Value x) { return bits_of(x) & (sign_bit(x) - 1); }

Value is_nan(Value x) { return magnitude_bits(x) > infinity_bits(x); }

Value is_infinite(Value x) { return equal(magnitude_bits(x), infinity_bits(x)); }

Value is_finite(Value x) { return magnitude_bits(x) < infinity_bits(x); }

Value is_zero(Value x) { return equal(magnitude_bits(x), 0); }

Value has_sign(Value x) { return bits_of(x) >= sign_bit(x); }

Value infinity(Value model) { return model.integer(model.type(), infinity_bits(model)); }

Value not_a_number(Value model) {
  return model.integer(model.type(), infinity_bits(model) | infinity_bits(model) >> 1);
}

Value negated_if(Value condition, Value x) {
  const Value bits = bits_of(x);
  return from_bits(bits ^ select(condition, bits.like(sign_bit(x)), 0));
}

Value with_sign_of(Value model, Value x) {
  return from_bits(magnitude_bits(x) | (bits_of(model) & sign_bit(x)));
}

Value scaled(Value x, Value exponent) {
  const Value half = exponent >> 1;
  return as_written(x * power_of_two(x, half)) * power_of_two(x, exponent - half);
}

}  // namespace plait::shader::library

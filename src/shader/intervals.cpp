#include "shader/intervals.hpp"

#include <cmath>

namespace plait::shader {

using enum spv::Op;

Id Intervals::emit(Instruction instruction) {
  if (const Id known = fold(b_, instruction)) return known;
  Id& id = written_[{instruction.op, instruction.math, instruction.intrinsic, instruction.type,
                     instruction.operands}];
  if (id == 0) id = b_.emit(std::move(instruction));
  return id;
}

Id Intervals::op(Op opcode, Id left, Id right) {
  if (left == right && opcode == OpISub) return number(left, 0);
  if (left == right && (opcode == OpLogicalAnd || opcode == OpLogicalOr)) return left;
  if (left == right && opcode == OpIEqual) return form_.boolean(true);
  const bool compares = opcode >= OpIEqual && opcode <= OpFUnordGreaterThanEqual;
  return emit({.op = opcode,
               .type = compares ? form_.types.boolean : form_.type_of(left),
               .operands = {left, right}});
}

Id Intervals::end(Id model, bool is_signed, bool greatest) {
  const std::uint64_t least = is_signed ? std::uint64_t{1} << (bits_of(model) - 1) : 0;
  return number(model, greatest ? least - 1 : least);
}

Id Intervals::at_most(Id left, Id right, bool is_signed) {
  if (left == right || left == end(left, is_signed, false) || right == end(left, is_signed, true)) {
    return form_.boolean(true);
  }
  return op(is_signed ? OpSLessThanEqual : OpULessThanEqual, left, right);
}

Id Intervals::pick(Id left, Id right, bool is_signed, bool greater) {
  const Id loses = end(left, is_signed, !greater), wins = end(left, is_signed, greater);
  if (left == right || right == loses || left == wins) return left;
  if (left == loses || right == wins) return right;
  const GLSLstd450 most = is_signed ? GLSLstd450SMax : GLSLstd450UMax;
  const GLSLstd450 least = is_signed ? GLSLstd450SMin : GLSLstd450UMin;
  return emit({.op = OpExtInst,
               .type = form_.type_of(left),
               .operands = {left, right},
               .math = greater ? most : least});
}

Id Intervals::select(Id condition, Id yes, Id no) {
  return emit({.op = OpSelect, .type = form_.type_of(yes), .operands = {condition, yes, no}});
}

Id Intervals::negate(Id condition) {
  return emit({.op = OpLogicalNot, .type = form_.types.boolean, .operands = {condition}});
}

Id Intervals::cast(Id value, const Type* type) {
  if (form_.type_of(value) == type) return value;
  return emit({.op = OpBitcast, .type = type, .operands = {value}});
}

// A target may lack wider integers, so floats tell. The margin covers their three roundings.
Id Intervals::product_fits(Id a, Id b) {
  if (form_.constant_at(a) && !form_.constant_at(b)) std::swap(a, b);
  const std::uint64_t most = ~std::uint64_t{0} >> (64 - bits_of(a));
  if (const auto factor = form_.constant_at(b)) {
    return at_most(a, number(a, *factor == 0 ? most : most / *factor));
  }
  if (place_ == Place::host) return at_most(a, op(OpUDiv, number(b, most), b));
  const Type* f32 = form_.types.f32;
  const auto real = [&](Id value) {
    return emit({.op = OpConvertUToF, .type = f32, .operands = {value}});
  };
  const Id product = op(OpFMul, real(a), real(b));
  return op(OpFOrdLessThan, product, form_.real(f32, std::ldexp(0.999, int(bits_of(a)))));
}

Interval Intervals::exactly(Id value) {
  value = cast(value, form_.types.integer(bits_of(value)));
  return between(value, value);
}

Interval Intervals::between(Id low, Id high) {
  return {low, high, op(OpISub, high, low), form_.boolean(true), form_.boolean(false)};
}

Interval Intervals::numbers(Word bits, std::uint64_t low, std::uint64_t high) {
  const Type* type = form_.types.integer(bits);
  return between(form_.constant(type, low), form_.constant(type, high));
}

Interval Intervals::anything(Word bits) {
  Interval all = numbers(bits, 0, ~std::uint64_t{0});
  all.loose_low = all.loose_high = true;
  return all;
}

Interval Intervals::from(Interval result, const Interval& a, const Interval& b) {
  result.sound = both(result.sound, both(a.sound, b.sound));
  result.empty = any(result.empty, any(a.empty, b.empty));
  result.loose_low = a.loose_low || b.loose_low;
  result.loose_high = a.loose_high || b.loose_high;
  return result;
}

Interval Intervals::ordered(Interval a, bool is_signed, bool recovers) {
  const Id holds = both(a.sound, at_most(a.low, a.high, is_signed));
  a.sound = holds;
  const auto known = form_.constant_at(holds);
  if (known == 1 || !(recovers || place_ != Place::thread || a.is_loose() || known)) return a;
  Interval result = between(select(holds, a.low, end(a.low, is_signed, false)),
                            select(holds, a.high, end(a.low, is_signed, true)));
  result.empty = a.empty;
  result.loose_low = a.loose_low || known;
  result.loose_high = a.loose_high || known;
  return result;
}

Interval Intervals::add(const Interval& a, const Interval& b) {
  const Id span = op(OpIAdd, a.span, b.span);
  const Id fits = a.is_exact() || b.is_exact() ? form_.boolean(true) : at_most(a.span, span);
  return from({op(OpIAdd, a.low, b.low), op(OpIAdd, a.high, b.high), span, fits, a.empty}, a, b);
}

Interval Intervals::scale(const Interval& a, std::int64_t factor) {
  const Id times = number(a.low, std::uint64_t(factor));
  const Id size = number(a.low, factor < 0 ? 0 - std::uint64_t(factor) : std::uint64_t(factor));
  Interval result = from({op(OpIMul, a.low, times), op(OpIMul, a.high, times),
                          op(OpIMul, a.span, size), product_fits(a.span, size), a.empty},
                         a, a);
  if (factor < 0) {
    std::swap(result.low, result.high);
    std::swap(result.loose_low, result.loose_high);
  }
  return result;
}

Interval Intervals::multiply(Interval a, Interval b) {
  if (a.is_exact()) std::swap(a, b);
  if (b.is_exact()) {
    return from({op(OpIMul, a.low, b.low), op(OpIMul, a.high, b.low), op(OpIMul, a.span, b.low),
                 product_fits(a.span, b.low), a.empty},
                a, b);
  }
  a = ordered(a, false);
  b = ordered(b, false);
  Interval result = between(op(OpIMul, a.low, b.low), op(OpIMul, a.high, b.high));
  result.sound = product_fits(a.high, b.high);
  return from(result, a, b);
}

Interval Intervals::divide(Interval a, Id divisor, bool is_signed) {
  a = ordered(a, is_signed);
  const Id one = number(divisor, 1), safe = pick(divisor, one, is_signed, true);
  const Op division = is_signed ? OpSDiv : OpUDiv;
  Interval result = between(op(division, a.low, safe), op(division, a.high, safe));
  result.sound = at_most(one, divisor, is_signed);
  return from(result, a, a);
}

Interval Intervals::remainder(Interval a, Interval divisor, bool is_signed) {
  a = ordered(a, is_signed, true);
  divisor = ordered(divisor, is_signed);
  const Id zero = number(a.low, 0), one = number(a.low, 1);
  Interval result = between(zero, pick(a.high, op(OpISub, divisor.high, one), is_signed, false));
  result.sound = at_most(one, divisor.low, is_signed);
  if (is_signed) result.sound = both(result.sound, at_most(zero, a.low, true));
  result = from(result, a, divisor);
  result.loose_low = is_signed && a.loose_low;
  result.loose_high = a.loose_high && divisor.loose_high;
  return result;
}

Interval Intervals::shift_right(Interval a, Id count, bool is_signed) {
  a = ordered(a, is_signed, true);
  const Op shift = is_signed ? OpShiftRightArithmetic : OpShiftRightLogical;
  return from(between(op(shift, a.low, count), op(shift, a.high, count)), a, a);
}

// A constant mask often unpacks a field of data, so it leaves that as loose as it was.
Interval Intervals::bitwise_and(Interval a, Interval b) {
  a = ordered(a, false, true);
  b = ordered(b, false, true);
  Interval result = from(between(number(a.low, 0), pick(a.high, b.high, false, false)), a, b);
  const auto bounds = [&](const Interval& mask) {
    return !mask.loose_high && !form_.constant_at(mask.high);
  };
  result.loose_low = false;
  result.loose_high &= !bounds(a) && !bounds(b);
  return result;
}

// The result has no bit above the highest of either operand, and is at most their sum.
Interval Intervals::bitwise_or(Interval a, Interval b) {
  a = ordered(a, false);
  b = ordered(b, false);
  Id ones = op(OpBitwiseOr, a.high, b.high);
  for (Word count = 1; count < bits_of(ones); count *= 2) {
    ones = op(OpBitwiseOr, ones, op(OpShiftRightLogical, ones, form_.u32(count)));
  }
  const Id room = op(OpISub, ones, a.high);
  return from(between(number(ones, 0), op(OpIAdd, a.high, pick(b.high, room, false, false))), a, b);
}

Interval Intervals::extreme(Interval a, Interval b, bool is_signed, bool greatest) {
  a = ordered(a, is_signed);
  b = ordered(b, is_signed);
  Interval result = from(
      between(pick(a.low, b.low, is_signed, greatest), pick(a.high, b.high, is_signed, greatest)),
      a, b);
  if (greatest) result.loose_low = a.loose_low && b.loose_low;
  if (!greatest) result.loose_high = a.loose_high && b.loose_high;
  result.loose_low &= is_signed;
  return result;
}

Interval Intervals::either(Interval a, Interval b, bool is_signed) {
  a = ordered(a, is_signed);
  b = ordered(b, is_signed);
  const auto choose = [&](Id of_a, Id of_b, Id of_both) {
    return select(a.empty, of_b, select(b.empty, of_a, of_both));
  };
  Interval result = from(between(choose(a.low, b.low, pick(a.low, b.low, is_signed, false)),
                                 choose(a.high, b.high, pick(a.high, b.high, is_signed, true))),
                         a, b);
  result.sound = choose(a.sound, b.sound, result.sound);
  result.empty = both(a.empty, b.empty);
  return result;
}

Interval Intervals::resize(Interval a, Word bits, bool is_signed) {
  const bool widens = bits > bits_of(a.low);
  if (widens) a = ordered(a, is_signed);
  const auto convert = [&](Id value, bool with_sign) {
    return emit({.op = with_sign ? OpSConvert : OpUConvert,
                 .type = form_.types.integer(bits),
                 .operands = {value}});
  };
  const Id fits = widens ? form_.boolean(true) : at_most(a.span, number(a.span, ~Word{0}));
  return from({convert(a.low, widens && is_signed), convert(a.high, widens && is_signed),
               convert(a.span, false), fits, a.empty},
              a, a);
}

Interval Intervals::without(Interval a, const Interval& b) {
  if (!b.is_exact() || a.is_loose() || form_.constant_at(b.sound) != 1) return a;
  const Id first = op(OpIEqual, a.low, b.low), last = op(OpIEqual, a.high, b.low);
  const Id one = number(a.low, 1);
  Interval result = between(select(first, op(OpIAdd, a.low, one), a.low),
                            select(last, op(OpISub, a.high, one), a.high));
  result.empty = both(a.sound, both(first, last));
  return from(result, a, a);
}

Interval Intervals::restrict_to(Interval a, Order order, Interval b, bool is_signed) {
  if (order == Order::unequal) return without(a, b);
  if (order == Order::equal) {
    return restrict_to(restrict_to(a, Order::less_equal, b, is_signed), Order::greater_equal, b,
                       is_signed);
  }
  const bool caps = order == Order::less || order == Order::less_equal;
  const bool strict = order == Order::less || order == Order::greater;
  a = ordered(a, is_signed);
  b = ordered(b, is_signed);
  const Id gap = number(a.low, strict ? 1 : 0);
  Interval result = caps ? between(a.low, pick(a.high, op(OpISub, b.high, gap), is_signed, false))
                         : between(pick(a.low, op(OpIAdd, b.low, gap), is_signed, true), a.high);
  const Id below = caps ? a.low : b.low, above = caps ? b.high : a.high;
  const Id none =
      strict ? at_most(above, below, is_signed) : negate(at_most(below, above, is_signed));
  result.empty = both(none, both(a.sound, b.sound));
  result = from(result, a, b);
  result.loose_high = a.loose_high && (!caps || b.loose_high);
  result.loose_low = is_signed && a.loose_low && (caps || b.loose_low);
  return result;
}

Id Intervals::is_below(const Interval& a, Id limit, bool is_signed) {
  Id holds = both(a.sound, at_most(a.low, a.high));
  if (is_signed) holds = both(holds, at_most(a.high, end(a.high, true, true)));
  const Type* wider = form_.types.integer(std::max(bits_of(a.high), bits_of(limit)));
  const auto widen = [&](Id value) {
    return emit({.op = OpUConvert, .type = wider, .operands = {value}});
  };
  holds = both(holds, op(OpULessThan, widen(a.high), widen(limit)));
  return place_ != Place::thread ? any(holds, a.empty) : holds;
}

}  // namespace plait::shader

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "shader/library/functions.hpp"

namespace plait::shader::library {
namespace {

using std::numbers::pi;

/// The binary digits of 2 / pi, from the one of weight 2^63 on.
constexpr std::array<Word, 39> kTwoOverPi = {
    0,          0,          0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
    0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e,
    0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
    0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d,
    0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046};

/// The parts of pi / 2. All but the last are so short that their products with a count of quarter
/// turns are exact, for angles below `limit`.
struct QuarterTurn {
  double limit;
  std::array<double, 4> parts;
};
constexpr QuarterTurn kFloatTurn = {0x1p13, {0x1.92p0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68c234p-39}};
constexpr QuarterTurn kDoubleTurn = {
    0x1p20, {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104}};

/// An angle as `quarters * pi / 2 + rest`, up to whole turns. `rest` is at most about pi / 4.
struct Reduced {
  Value quarters, rest;
};

Value high_product(Value a, Value b) {
  const Value a0 = a & 0xffff, a1 = a >> 16, b0 = b & 0xffff, b1 = b >> 16;
  const Value middle = a1 * b0 + ((a0 * b0) >> 16);
  return a1 * b1 + (middle >> 16) + ((a0 * b1 + (middle & 0xffff)) >> 16);
}

/// `count` words of kTwoOverPi from the bit `start` on, the least significant first. Selections
/// stand in for a table, which a driver might copy for every thread.
std::vector<Value> digits_of_two_over_pi(Value start, std::size_t count, Word last_start) {
  const Value first = start >> 5, shift = start & 31;
  std::vector<Value> words;
  for (std::size_t at = 0; at <= count; ++at) words.push_back(start.like(kTwoOverPi[at]));
  for (Word candidate = 1; candidate <= last_start / 32; ++candidate) {
    const Value chosen = equal(first, candidate);
    for (std::size_t at = 0; at <= count; ++at) {
      words[at] = select(chosen, kTwoOverPi.at(candidate + at), words[at]);
    }
  }
  std::vector<Value> window;
  for (std::size_t at = count; at-- > 0;) {
    window.push_back((words[at] << shift) | (words[at + 1] >> 1 >> (31 - shift)));
  }
  return window;
}

// Payne and Hanek's method: the product of the angle's digits and those digits of 2 / pi that do
// not give whole turns is a fixed-point number of quarter turns, with two bits before its point.
Reduced reduce_large(Value size) {
  const Type* u32 = size.form().types.u32;
  const int fraction = fraction_bits(size), bias = exponent_bias(size);
  const Value bits = bits_of(size);
  const std::uint64_t leading = std::uint64_t{1} << fraction;
  const Value digits = (bits & (leading - 1)) | leading;
  std::vector<Value> factors = {convert(digits, u32)};
  if (size.is_double()) factors.push_back(convert(digits >> 32, u32));
  const Value start = convert(bits >> fraction, u32) - (bias + fraction - 62);
  const std::size_t count = 3 * factors.size();
  const std::vector<Value> window = digits_of_two_over_pi(start, count, word(bias - fraction + 62));

  const auto carry_of = [](Value sum, Value term) { return select(sum < term, sum.like(1), 0); };
  std::vector<Value> product(count, size.u32(0));
  for (std::size_t i = 0; i < factors.size(); ++i) {
    Value carry = size.u32(0);
    for (std::size_t j = 0; i + j < count; ++j) {
      const Value low = factors[i] * window[j] + carry;
      product[i + j] = product[i + j] + low;
      if (i + j + 1 == count) break;
      carry = high_product(factors[i], window[j]) + carry_of(low, carry) +
              carry_of(product[i + j], low);
    }
  }

  const Value quarters = (product.back() + 0x20000000) >> 30;
  product.back() = product.back() - (quarters << 30);
  const Value negative = product.back() >= 0x80000000U;
  const Value flip = select(negative, size.u32(~0U), 0);
  Value rest = size.real(0);
  for (const Value part : product) rest = fma(rest, 0x1p-32, convert(part ^ flip, size.type()));
  return {quarters, negated_if(negative, rest * (pi / 2 * 0x1p-30))};
}

Reduced reduce(Value size) {
  const QuarterTurn& turn = size.is_double() ? kDoubleTurn : kFloatTurn;
  Value rest = min(size, turn.limit);
  const Value count = floor(fma(rest, 2 / pi, 0.5));
  for (const double part : turn.parts) rest = as_written(fma(count, -part, rest));
  const Variable quarters(convert(count, size.form().types.u32)), angle(rest);
  when(bits_of(size) >= bits_of(size.real(turn.limit)), [&] {
    const Reduced large = reduce_large(size);
    quarters.set(large.quarters);
    angle.set(select(is_finite(size), large.rest, not_a_number(size)));
  });
  return {quarters.get(), angle.get()};
}

/// The sine of a reduced angle, or its cosine where `cosine` holds.
Value sine_near_zero(Value x, Value cosine) {
  const Value square = x * x;
  const auto coefficient = [&](int n) {
    const double sign = n % 2 == 0 ? -1 : 1;
    return select(cosine, x.real(sign * inverse_factorial(2 * n + 2)),
                  sign * inverse_factorial(2 * n + 3));
  };
  const Value first = select(cosine, 1, x);
  return fma(first * square, polynomial(square, x.is_double() ? 8 : 4, coefficient), first);
}

Value has_bit(Value number, Word bit) { return (number & bit) > 0; }

/// sin(|x| + ahead * pi / 2)
Value sine_of_size(Value x, Word ahead) {
  const Reduced reduced = reduce(from_bits(magnitude_bits(x)));
  const Value quarters = reduced.quarters + ahead;
  return negated_if(has_bit(quarters, 2), sine_near_zero(reduced.rest, has_bit(quarters, 1)));
}

/// sqrt(1 - x^2), which is NaN past 1.
Value other_leg(Value x) {
  const Value size = abs(x);
  const Value leg = sqrt(max((1 - size) * (1 + size), 0));
  return select(magnitude_bits(x) > bits_of(x.real(1)), not_a_number(x), leg);
}

}  // namespace

Value sin(Value x) { return negated_if(has_sign(x), sine_of_size(x, 0)); }

Value cos(Value x) { return sine_of_size(x, 1); }

Value tan(Value x) {
  const Reduced reduced = reduce(from_bits(magnitude_bits(x)));
  const Value odd = has_bit(reduced.quarters, 1);
  const Value sine = sine_near_zero(reduced.rest, {x.builder, x.form().boolean(false)});
  const Value cosine = sine_near_zero(reduced.rest, {x.builder, x.form().boolean(true)});
  return negated_if(has_sign(x), select(odd, -cosine, sine) / select(odd, sine, cosine));
}

Value asin(Value x) { return atan2(x, other_leg(x)); }

Value acos(Value x) { return atan2(other_leg(x), x); }

Value atan(Value x) { return atan2(x, x.real(1)); }

Value atan2(Value y, Value x) {
  const Value steep = magnitude_bits(y) > magnitude_bits(x);
  Value less = abs(select(steep, x, y)), more = abs(select(steep, y, x));
  const Value endless = is_infinite(more), empty = is_zero(more);
  // A GPU divides by way of a reciprocal, which must be a normal number.
  const Value scale = select(more > 0x1p100, 0x1p-32, select(more < 0x1p-100, x.real(0x1p64), 1));
  less = select(endless, select(is_infinite(less), x.real(1), 0), less * scale);
  more = select(endless || empty, 1, max(more * scale, std::ldexp(1.0, 1 - exponent_bias(x))));

  const Value past_eighth = less > more * (std::numbers::sqrt2 - 1);
  const Value slope =
      select(past_eighth, less - more, less) / select(past_eighth, less + more, more);
  const Value square = slope * slope;
  const auto coefficient = [&](int n) { return x.real((n % 2 == 0 ? -1.0 : 1.0) / (2 * n + 3)); };
  Value angle = fma(slope * square, polynomial(square, x.is_double() ? 20 : 8, coefficient), slope);
  angle = select(past_eighth, angle + pi / 4, angle);
  angle = select(steep, pi / 2 - angle, angle);
  angle = select(has_sign(x), pi - angle, angle);
  return select(is_nan(x) || is_nan(y), not_a_number(x), with_sign_of(y, angle));
}

}  // namespace plait::shader::library

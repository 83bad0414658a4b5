#include <numbers>
#include <utility>

#include "shader/library/functions.hpp"

namespace plait::shader::library {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

/// e^x - 1 for |x| up to 0.7.
Value expm1_near_zero(Value x) {
  const auto coefficient = [&](int n) { return x.real(inverse_factorial(n + 2)); };
  return fma(x * x, polynomial(x, x.is_double() ? 15 : 8, coefficient), x);
}

/// log((1 + s) / (1 - s)) for |s| up to 0.172.
Value twice_atanh_near_zero(Value s) {
  const Value square = s * s;
  const auto coefficient = [&](int n) { return s.real(2.0 / (2 * n + 3)); };
  return fma(s * square, polynomial(square, s.is_double() ? 10 : 4, coefficient), s + s);
}

/// The logarithm of a number is `exponent * ln 2 + twice_atanh_near_zero(ratio)`.
struct LogParts {
  Value exponent, ratio;
};

/// For a finite size that is not zero.
LogParts log_parts(Value x) {
  // A subnormal number's bits are its multiple of the least one. A GPU may flush it in arithmetic.
  const Value bits = magnitude_bits(x);
  const Value tiny = bits < (std::uint64_t{1} << fraction_bits(x));
  const Value normal = select(tiny, bits_of(convert(bits, x.type())), bits);
  // The size is m * 2^e, with m from sqrt(1/2) to sqrt(2).
  const Type* signed_bits = x.form().types.integer(x.type()->bits, true);
  const Value past = convert(normal - bits_of(x.real(std::numbers::sqrt2 / 2)), signed_bits);
  const Value e = past >> fraction_bits(x);
  const Value m = from_bits(normal - (convert(e, bits.type()) << fraction_bits(x)));
  const Value exponent = to_int(e);
  const int least = exponent_bias(x) + fraction_bits(x) - 1;
  return {convert(select(tiny, exponent - least, exponent), x.type()), (m - 1) / (m + 1)};
}

Value natural(const LogParts& parts) {
  return fma(parts.exponent, ln2, twice_atanh_near_zero(parts.ratio));
}

Value binary(const LogParts& parts) {
  return fma(twice_atanh_near_zero(parts.ratio), log2e, parts.exponent);
}

/// What a logarithm is where `ordinary` does not hold.
Value with_log_limits(Value x, Value ordinary) {
  const Value positive = select(is_finite(x), ordinary, x);
  return select(is_zero(x), with_sign_of(x.real(-1), infinity(x)),
                select(has_sign(x), not_a_number(x), positive));
}

/// log(1 + x) for a finite x that is not negative.
Value log1p(Value x) {
  const LogParts parts = log_parts(x + 1);
  const Value small = x < 0.4;
  return natural({select(small, 0, parts.exponent), select(small, x / (x + 2), parts.ratio)});
}

/// log(1 + `moderate`), or log(2 * size) where that is the same, and `moderate` might overflow.
Value inverse_hyperbolic(Value size, Value moderate) {
  const Value large = size > 0x1p28;
  const Value result = log1p(select(large, size, moderate) - select(large, size.real(1), 0));
  return select(is_finite(size), select(large, result + ln2, result), size);
}

/// e^size / 2, and e^-size / 2. The first is finite a little further than e^size is.
std::pair<Value, Value> half_exponentials(Value size) {
  const Value large = size > 40;
  const Value power = exp(select(large, size * 0.5, size));
  const Value half = power * 0.5;
  return {select(large, max(half, 0) * power, half), select(large, 0, 0.5 / power)};
}

}  // namespace

Value exp(Value x) {
  if (!x.is_double()) return call(GLSLstd450Exp, {x});
  const Value bounded = min(max(x, -800), 800);
  const Value k = floor(fma(bounded, log2e, 0.5));
  // The first part of ln 2 is so short that its product with k is exact.
  const Value rest = fma(k, 0x1.718432a1b0e26p-35, as_written(fma(k, -0x1.62e42ffp-1, bounded)));
  return select(is_nan(x), x, scaled(expm1_near_zero(rest) + 1, to_int(k)));
}

Value exp2(Value x) {
  if (!x.is_double()) return call(GLSLstd450Exp2, {x});
  const Value bounded = min(max(x, -1200), 1200);
  const Value k = floor(bounded + 0.5);
  return select(is_nan(x), x, scaled(expm1_near_zero((bounded - k) * ln2) + 1, to_int(k)));
}

Value log(Value x) { return with_log_limits(x, natural(log_parts(x))); }

Value log2(Value x) { return with_log_limits(x, binary(log_parts(x))); }

Value pow(Value x, Value y) {
  const Value one = bits_of(x.real(1));
  const Value is_unit = equal(magnitude_bits(x), one);
  const Value ordinary = exp2(y * binary(log_parts(x)));
  const Value grows = equal(select(magnitude_bits(x) > one, one, 0), select(has_sign(y), 0, one));
  const Value regular = is_finite(x) && !is_zero(x) && is_finite(y);
  const Value size = select(is_unit, 1, select(regular, ordinary, select(grows, infinity(x), 0)));

  const Value whole = is_infinite(y) || equal(floor(y), y);
  const Value odd = whole && is_finite(y) && floor(y * 0.5) < y * 0.5;
  const Value undefined =
      is_nan(x) || is_nan(y) || (has_sign(x) && !whole && is_finite(x) && !is_zero(x));
  const Value result = select(undefined, not_a_number(x), negated_if(odd && has_sign(x), size));
  return select(is_zero(y) || equal(bits_of(x), one), 1, select(equal(bits_of(y), one), x, result));
}

Value sinh(Value x) {
  const Value size = abs(x);
  const Value grown = expm1_near_zero(size);
  const auto [rising, falling] = half_exponentials(size);
  const Value result = select(size < 0.7, (grown + grown / (grown + 1)) * 0.5, rising - falling);
  return select(is_finite(x), with_sign_of(x, result), x);
}

Value cosh(Value x) {
  const auto [rising, falling] = half_exponentials(abs(x));
  return select(is_finite(x), rising + falling, abs(x));
}

Value tanh(Value x) {
  const Value twice = min(abs(x), 20) * 2;
  const Value grown = select(twice < 0.7, expm1_near_zero(twice), exp(twice) - 1);
  // A GPU's division may round the last steps towards 1 either way.
  const Value size = select(twice > 2, 1 - 2 / (grown + 2), grown / (grown + 2));
  return select(is_nan(x), x, with_sign_of(x, size));
}

Value asinh(Value x) {
  const Value size = abs(x), square = x * x;
  return with_sign_of(x, inverse_hyperbolic(size, size + square / (sqrt(square + 1) + 1)));
}

Value acosh(Value x) {
  const Value past = max(x - 1, 0);
  const Value result = inverse_hyperbolic(x, past + sqrt(past * (past + 2)));
  return select(has_sign(x) || bits_of(x) < bits_of(x.real(1)), not_a_number(x), result);
}

Value atanh(Value x) {
  const Value size = abs(x), bits = magnitude_bits(x), one = bits_of(x.real(1));
  const Value inside = log1p(size * 2 / (1 - size)) * 0.5;
  return with_sign_of(
      x, select(bits < one, inside, select(equal(bits, one), infinity(x), not_a_number(x))));
}

}  // namespace plait::shader::library

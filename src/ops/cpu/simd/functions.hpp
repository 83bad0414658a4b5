// The element-wise functions. Highway's elementary functions hold only within their domains, so
// NaN, the infinities and what lies outside are dealt with here.
#pragma once

#include <cmath>
#include <limits>

#include "ops/cpu/simd/lanes.hpp"
#include "ops/kernels/fits.h"
// This header must be included after the target has been chosen.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace plait::ops::cpu::HWY_NAMESPACE {

using Floats = Vec<float>;

HWY_INLINE Floats all(float value) { return hn::Set(Tag<float>(), value); }

template <class V>
inline constexpr bool kIsDouble = sizeof(hn::TFromV<V>) == 8;

/// `value` in every lane of a vector of the type of the first argument.
template <class V>
HWY_INLINE V like(V /*model*/, double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

/// `result`, but NaN where `x` is.
template <class V>
HWY_INLINE V or_nan(V x, V result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

// Past these, e^x is zero and infinite.
template <class V>
inline constexpr double kLeastExponent = kIsDouble<V> ? -746 : -104;
template <class V>
inline constexpr double kMostExponent = kIsDouble<V> ? 720 : 100;

// Results below the least subnormal are made by a mask, as x86 is slow to underflow.
template <class V>
HWY_INLINE V exp_of(V x) {
  const auto vanishes = hn::Lt(x, like(x, kLeastExponent<V>));
  const V bounded = hn::IfThenZeroElse(vanishes, hn::Min(x, like(x, kMostExponent<V>)));
  return or_nan(x, hn::IfThenZeroElse(vanishes, hn::Exp(hn::DFromV<V>(), bounded)));
}

/// The same for x up to 0, or NaN, in half the instructions. It is 2^n times a Taylor series.
HWY_INLINE Floats exp_up_to_zero(Floats x) {
  // Adding this rounds to a whole number, and leaves the exponent of 2^(n + 64) in the low bits.
  // The series takes the 64 back, so that subnormal results need no care.
  constexpr float kRounder = 0x1.8p23F + 127 + 64;
  constexpr float kFactors[] = {1.F / 120, 1.F / 24, 1.F / 6, 1.F / 2, 1, 1};
  const auto vanishes = hn::Lt(x, all(-104));
  const Floats bounded = hn::IfThenZeroElse(vanishes, x);
  const Floats rounded = hn::MulAdd(bounded, all(1.44269504F), all(kRounder));
  const Floats n = hn::Sub(rounded, all(kRounder));
  const Floats rest =
      hn::MulAdd(n, all(1.90465430e-9F), hn::MulAdd(n, all(-0x1.62e43p-1F), bounded));
  Floats sum = all(0x1p-64F / 720);
  PLAIT_UNROLL for (const float factor : kFactors) {
    sum = hn::MulAdd(sum, rest, all(0x1p-64F * factor));
  }
  const auto power = hn::ShiftLeft<23>(hn::BitCast(Tag<U32>(), rounded));
  return hn::IfThenZeroElse(vanishes, hn::Mul(sum, hn::BitCast(Tag<float>(), power)));
}

/// `result` where x is positive and finite, and elsewhere what a logarithm is there.
template <class V>
HWY_INLINE V with_log_limits(V x, V result) {
  const hn::DFromV<V> tag;
  result = hn::IfThenElse(hn::Lt(x, hn::Inf(tag)), result, x);
  result = hn::IfThenElse(hn::Eq(x, hn::Zero(tag)), hn::Neg(hn::Inf(tag)), result);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), hn::NaN(tag), result);
}

// A power passes through its logarithm as the sum of two floats. So it is nearly always the nearest
// float to the true one, and 3 to the power of 2 is 9.
template <class V>
struct Power {
  using D = hn::DFromV<V>;
  using Bits = hn::RebindToSigned<D>;
  static constexpr int kFractionBits = kIsDouble<V> ? 52 : 23, kBias = kIsDouble<V> ? 1023 : 127;
  // The first part of ln 2 is so short that its product with an exponent is exact.
  static constexpr double kLn2 = kIsDouble<V> ? 0x1.62e42ffp-1 : 0x1.62e4p-1;
  static constexpr double kRestOfLn2 =
      kIsDouble<V> ? -0x1.718432a1b0e26p-35 : 0x1.7f7d1cf79abcap-20;

  struct Sum {
    V high, low;
  };

  /// `a` is zero, or has no smaller an exponent than `b`.
  static HWY_INLINE Sum sum_of(V a, V b) {
    const V high = hn::Add(a, b);
    return {high, hn::Add(hn::Sub(a, high), b)};
  }

  // x is m 2^n with m near 1, and ln m is twice the artanh of s = (m - 1) / (m + 1).
  static HWY_INLINE Sum log(V x) {
    const V one = like(x, 1);
    const auto tiny = hn::Lt(x, like(x, std::numeric_limits<hn::TFromV<V>>::min()));
    const auto bits = hn::BitCast(Bits(), hn::Mul(x, hn::IfThenElse(tiny, like(x, 0x1p60), one)));
    const auto octaves =
        hn::ShiftRight<kFractionBits>(hn::Sub(bits, hn::BitCast(Bits(), like(x, 0.70710678))));
    const V m = hn::BitCast(D(), hn::Sub(bits, hn::ShiftLeft<kFractionBits>(octaves)));
    const V n = hn::Sub(hn::ConvertTo(D(), octaves), hn::IfThenElseZero(tiny, like(x, 60)));
    const V above = hn::Sub(m, one);
    const Sum below = sum_of(one, m);
    const V inverse = hn::Div(one, below.high), s = hn::Mul(above, inverse), square = hn::Mul(s, s);
    const V rest_of_s =
        hn::Mul(hn::NegMulAdd(s, below.low, hn::NegMulAdd(s, below.high, above)), inverse);
    V series = hn::Zero(D());
    PLAIT_UNROLL for (int term = kIsDouble<V> ? 11 : 5; term > 0; --term) {
      series = hn::MulAdd(series, square, like(x, 2.0 / (2 * term + 1)));
    }
    V rest = hn::MulAdd(rest_of_s, hn::MulAdd(square, like(x, 2), like(x, 2)),
                        hn::Mul(n, like(x, kRestOfLn2)));
    rest = hn::MulAdd(hn::Mul(s, square), series, rest);
    const Sum most = sum_of(hn::Mul(n, like(x, kLn2)), hn::Add(s, s));
    const Sum whole = sum_of(most.high, hn::Add(most.low, rest));
    return {with_log_limits(x, whole.high), whole.low};
  }

  static HWY_INLINE V two_to(hn::Vec<Bits> n) {
    return hn::BitCast(D(), hn::ShiftLeft<kFractionBits>(hn::Add(n, hn::Set(Bits(), kBias))));
  }

  static HWY_INLINE V exp(Sum x) {
    const V most = like(x.high, kMostExponent<V>);
    const auto shows = hn::Gt(x.high, like(most, kLeastExponent<V>));
    const V bounded = hn::IfThenElseZero(shows, hn::Min(x.high, most));
    const V low = hn::IfThenElseZero(hn::And(shows, hn::Lt(x.high, most)), x.low);
    const V n = hn::Round(hn::Mul(bounded, like(most, 1.4426950408889634)));
    const Sum r = sum_of(hn::NegMulAdd(n, like(n, kLn2), bounded),
                         hn::NegMulAdd(n, like(n, kRestOfLn2), low));
    constexpr int kTerms = kIsDouble<V> ? 14 : 8;
    V series = hn::Zero(D());
    double factor = 1 / (kIsDouble<V> ? 87178291200.0 : 40320.0);  // Over the factorial of kTerms.
    PLAIT_UNROLL for (int term = kTerms; term > 1; factor *= term--) {
      series = hn::MulAdd(series, r.high, like(n, factor));
    }
    const Sum first = sum_of(like(n, 1), r.high);
    const V rest = hn::MulAdd(r.low, first.high, first.low);
    const V near_one = hn::Add(first.high, hn::MulAdd(hn::Mul(r.high, r.high), series, rest));
    // In two steps, to reach the subnormals and infinity.
    const auto octaves = hn::ConvertInRangeTo(Bits(), n), half = hn::ShiftRight<1>(octaves);
    const V result = hn::Mul(hn::Mul(near_one, two_to(half)), two_to(hn::Sub(octaves, half)));
    return or_nan(x.high, hn::IfThenElseZero(shows, result));
  }

  static HWY_INLINE Sum log_of_result(V a, V b) {
    const Sum logarithm = log(hn::Abs(a));
    const V high = hn::Mul(b, logarithm.high);
    return {high, hn::MulAdd(b, logarithm.low, hn::MulSub(b, logarithm.high, high))};
  }

  /// `result` is that of |a|.
  static HWY_INLINE V with_sign_and_limits(V a, V b, V result) {
    const V one = like(a, 1), zero = hn::Zero(D()), half = hn::Mul(b, like(b, 0.5));
    const auto whole = hn::Eq(hn::Floor(b), b);
    result = hn::IfThenElse(hn::And(whole, hn::Ne(hn::Floor(half), half)), hn::CopySign(result, a),
                            result);
    result = hn::IfThenElse(hn::AndNot(whole, hn::And(hn::Lt(a, zero), hn::IsFinite(a))),
                            hn::NaN(D()), result);
    const auto stays = hn::Or(hn::Eq(a, one), hn::And(hn::Eq(a, hn::Neg(one)), hn::IsInf(b)));
    return hn::IfThenElse(hn::Or(stays, hn::Eq(b, zero)), one, result);
  }

  // In two loops, since a processor cannot overlap several chains as long as the whole.
  static void map(const std::byte* bases, const std::byte* exponents, const std::byte* /*unused*/,
                  std::byte* out, Index count) {
    using T = hn::TFromV<V>;
    constexpr Index kBlock = 256;
    HWY_ALIGN T high[kBlock], low[kBlock];
    for (Index first = 0; first < count; first += kBlock) {
      const T *a = as<T>(bases) + first, *b = as<T>(exponents) + first;
      const Index size = HWY_MIN(kBlock, count - first);
      for (Index at = 0; at < size; at += kLanes<T>) {
        const Sum logarithm = log_of_result(hn::LoadU(D(), a + at), hn::LoadU(D(), b + at));
        hn::Store(logarithm.high, D(), high + at);
        hn::Store(logarithm.low, D(), low + at);
      }
      for (Index at = 0; at < size; at += kLanes<T>) {
        const V base = hn::LoadU(D(), a + at), exponent = hn::LoadU(D(), b + at);
        V result = exp({hn::Load(D(), high + at), hn::Load(D(), low + at)});
        const auto is_usual = hn::And(hn::Gt(base, hn::Zero(D())), hn::Not(hn::IsNaN(result)));
        if (!hn::AllTrue(D(), is_usual)) result = with_sign_and_limits(base, exponent, result);
        hn::StoreU(result, D(), as<T>(out) + first + at);
      }
    }
  }
};

template <bool kCosine, class V>
HWY_INLINE V near_sine_of(V x) {
  return kCosine ? hn::Cos(hn::DFromV<V>(), x) : hn::Sin(hn::DFromV<V>(), x);
}

template <bool kCosine, class T>
HWY_NOINLINE Vec<T> sine_of(Vec<T> x) {
  constexpr T kFar = sizeof(T) == 8 ? 32768 : 256;
  const Tag<T> tag;
  const auto is_near = hn::Lt(hn::Abs(x), hn::Set(tag, kFar));
  const Vec<T> near = near_sine_of<kCosine>(hn::IfThenElseZero(is_near, x));
  if (hn::AllTrue(tag, is_near)) return near;
  // Each lane's result must not depend on its neighbours.
  HWY_ALIGN T given[kLanes<T>], results[kLanes<T>];
  hn::Store(x, tag, given);
  hn::Store(near, tag, results);
  for (Index lane = 0; lane < kLanes<T>; ++lane) {
    if (std::fabs(double{given[lane]}) < kFar) continue;
    results[lane] =
        static_cast<T>(kCosine ? std::cos(double{given[lane]}) : std::sin(double{given[lane]}));
  }
  return hn::Load(tag, results);
}

template <class V>
HWY_INLINE V sigmoid_of(V x) {
  const V small = exp_of(hn::Neg(hn::Abs(x))), one = like(x, 1);
  return hn::Div(hn::IfThenElse(hn::Lt(x, like(x, 0)), small, one), hn::Add(one, small));
}

// The next three are as in kernels/functions.slang.
#define PLAIT_HORNER(coefficient) sum = hn::MulAdd(sum, variable, like(sum, coefficient));

template <class V>
HWY_INLINE V erfc_of_size(V x) {
  const V t = hn::Div(like(x, 1), hn::MulAdd(hn::Abs(x), like(x, 0.5), like(x, 1)));
  const V variable = hn::Sub(t, like(x, 0.5));
  V sum = like(x, 0);
  if constexpr (kIsDouble<V>) {
    OPS_ERFC_F64(PLAIT_HORNER)
  } else {
    OPS_ERFC_F32(PLAIT_HORNER)
  }
  return hn::Mul(hn::Mul(exp_of(hn::Neg(hn::Mul(x, x))), t), sum);
}

template <class V>
HWY_INLINE V erf_of(V x) {
  const V variable = hn::Mul(x, x);
  V sum = like(x, 0);
  if constexpr (kIsDouble<V>) {
    OPS_ERF_F64(PLAIT_HORNER)
  } else {
    OPS_ERF_F32(PLAIT_HORNER)
  }
  return hn::IfThenElse(hn::Lt(hn::Abs(x), like(x, 0.6)), hn::Mul(x, sum),
                        hn::CopySign(hn::Sub(like(x, 1), erfc_of_size(x)), x));
}

template <class V>
HWY_INLINE V gelu_of(V x) {
  V sum = like(x, 0), tail;
  if constexpr (kIsDouble<V>) {
    tail = hn::Mul(erfc_of_size(hn::Mul(x, like(x, 0.7071067811865476))), like(x, 0.5));
  } else {
    const V variable = hn::Sub(hn::Min(hn::Abs(x), all(14.5F)), all(3));
    OPS_LOG_TAIL_F32(PLAIT_HORNER)
    tail = exp_up_to_zero(hn::Mul(sum, all(0.693147181F)));
  }
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, like(x, 0)), tail, hn::Sub(like(x, 1), tail)));
}

template <Function kFunction, class T>
HWY_INLINE Vec<T> elementary(Vec<T> x) {
  using enum Function;
  if constexpr (kFunction == exp) return exp_of(x);
  if constexpr (kFunction == log) return with_log_limits(x, hn::Log(Tag<T>(), x));
  if constexpr (kFunction == sin) return sine_of<false, T>(x);
  if constexpr (kFunction == cos) return sine_of<true, T>(x);
  if constexpr (kFunction == tan) return hn::Div(sine_of<false, T>(x), sine_of<true, T>(x));
  if constexpr (kFunction == tanh) return or_nan(x, hn::Tanh(Tag<T>(), x));
  if constexpr (kFunction == sigmoid) return sigmoid_of(x);
  if constexpr (kFunction == silu) return hn::Mul(x, sigmoid_of(x));
  if constexpr (kFunction == erf) return erf_of(x);
  if constexpr (kFunction == gelu) return gelu_of(x);
  if constexpr (kFunction == gelu_tanh) {
    const Vec<T> cubic = hn::MulAdd(hn::Mul(x, like(x, 0.044715)), x, like(x, 1));
    return hn::Mul(x, sigmoid_of(hn::Mul(hn::Mul(x, like(x, 1.5957691216057308)), cubic)));
  }
}

/// Unsigned lanes wrap.
template <class V>
HWY_INLINE V negated(V x) {
  if constexpr (std::is_unsigned_v<hn::TFromV<V>>) {
    return hn::Sub(like(x, 0), x);
  } else {
    return hn::Neg(x);
  }
}

template <class V>
HWY_INLINE V magnitude(V x) {
  if constexpr (std::is_unsigned_v<hn::TFromV<V>>) {
    return x;
  } else {
    return hn::Abs(x);
  }
}

// Highway leaves open a division by zero, and one that overflows. So a divisor of -1 multiplies.
template <class V>
HWY_INLINE V integer_quotient(V a, V b) {
  const V one = like(a, 1);
  const auto multiplies = hn::Or(hn::Eq(magnitude(b), one), hn::Eq(b, like(a, 0)));
  return hn::IfThenElse(multiplies, hn::Mul(a, b), hn::Div(a, hn::IfThenElse(multiplies, one, b)));
}

// As in kernels/integers.slang.
template <class V>
HWY_INLINE V integer_power(V base, V exponent) {
  const V zero = like(base, 0), one = like(base, 1);
  const auto inverts = hn::Lt(exponent, zero);
  V result = hn::IfThenZeroElse(hn::And(inverts, hn::Ne(magnitude(base), one)), one);
  for (V left = hn::IfThenElse(inverts, hn::And(exponent, one), exponent);
       !hn::AllTrue(hn::DFromV<V>(), hn::Eq(left, zero)); left = hn::ShiftRight<1>(left)) {
    result = hn::IfThenElse(hn::TestBit(left, one), hn::Mul(result, base), result);
    base = hn::Mul(base, base);
  }
  return result;
}

template <class V>
HWY_INLINE auto is_nan_in(V x) {
  return hn::Not(hn::Eq(x, x));
}

/// Where `x` is to replace `best`: it is beyond it, or NaN.
template <bool kMost, class V>
HWY_INLINE auto beats(V x, V best) {
  return hn::Or(kMost ? hn::Gt(x, best) : hn::Lt(x, best), is_nan_in(x));
}

template <bool kMost, class V>
HWY_INLINE V extreme(V x, V best) {
  return hn::IfThenElse(beats<kMost>(x, best), x, best);
}

template <Function kFunction, class T>
HWY_INLINE Vec<T> evaluate(Vec<T> a, Vec<T> b, Vec<T> c) {
  using enum Function;
  const Vec<T> zero = hn::Zero(Tag<T>()), one = hn::Set(Tag<T>(), 1);
  if constexpr (kFunction == add) return hn::Add(a, b);
  if constexpr (kFunction == subtract) return hn::Sub(a, b);
  if constexpr (kFunction == multiply) return hn::Mul(a, b);
  if constexpr (kFunction == select) return hn::IfThenElse(hn::Eq(a, zero), c, b);
  if constexpr (kFunction == multiply_add) return hn::MulAdd(a, b, c);
  if constexpr (kFunction == divide && std::is_integral_v<T>) return integer_quotient(a, b);
  if constexpr (kFunction == divide && !std::is_integral_v<T>) return hn::Div(a, b);
  if constexpr (kFunction == power) return integer_power(a, b);
  if constexpr (kFunction == minimum) return extreme<false>(a, b);
  if constexpr (kFunction == maximum) return extreme<true>(a, b);
  if constexpr (kFunction == clamp) return extreme<false>(extreme<true>(a, b), c);
  if constexpr (kFunction == equal) return hn::IfThenElseZero(hn::Eq(a, b), one);
  if constexpr (kFunction == not_equal) return hn::IfThenZeroElse(hn::Eq(a, b), one);
  if constexpr (kFunction == less) return hn::IfThenElseZero(hn::Lt(a, b), one);
  if constexpr (kFunction == less_equal) return hn::IfThenElseZero(hn::Le(a, b), one);
  if constexpr (kFunction == logical_and) {
    return hn::IfThenZeroElse(hn::Or(hn::Eq(a, zero), hn::Eq(b, zero)), one);
  }
  if constexpr (kFunction == logical_or) {
    return hn::IfThenZeroElse(hn::And(hn::Eq(a, zero), hn::Eq(b, zero)), one);
  }
  if constexpr (kFunction == is_nan) return hn::IfThenElseZero(is_nan_in(a), one);
  if constexpr (kFunction == negate) return negated(a);
  if constexpr (kFunction == abs) return magnitude(a);
  if constexpr (kFunction == sign) {
    const Vec<T> rest =
        hn::IfThenElse(hn::Lt(a, zero), negated(one), hn::IfThenElseZero(is_nan_in(a), a));
    return hn::IfThenElse(hn::Gt(a, zero), one, rest);
  }
  if constexpr (kFunction == floor) return hn::Floor(a);
  if constexpr (kFunction == ceil) return hn::Ceil(a);
  if constexpr (kFunction == round) return hn::Round(a);
  if constexpr (kFunction == sqrt) return hn::Sqrt(a);
  if constexpr (kFunction == rsqrt) return hn::Div(one, hn::Sqrt(a));
  if constexpr (kFunction >= exp) return elementary<kFunction, T>(a);
}

template <Function kFunction, class T>
void map(const std::byte* a, const std::byte* b, const std::byte* c, std::byte* out, Index count) {
  const Tag<T> tag;
  for (Index at = 0; at < count; at += kLanes<T>) {
    const Vec<T> result =
        evaluate<kFunction, T>(hn::LoadU(tag, as<T>(a) + at), hn::LoadU(tag, as<T>(b) + at),
                               hn::LoadU(tag, as<T>(c) + at));
    hn::StoreU(result, tag, as<T>(out) + at);
  }
}

template <class T, int kIndex = 0>
constexpr void add_maps(std::array<Map, kFunctionCount>& maps) {
  using enum Function;
  constexpr auto kFunction = static_cast<Function>(kIndex);
  constexpr bool kExists =
      !std::is_integral_v<T> || kFunction <= sign || (kFunction == power && sizeof(T) == 8);
  if constexpr (kFunction == power && !std::is_integral_v<T>) {
    maps[kIndex] = Power<Vec<T>>::map;
  } else if constexpr (kExists && kFunction != cast) {
    maps[kIndex] = map<kFunction, T>;
  }
  if constexpr (kFunction != gelu_tanh) add_maps<T, kIndex + 1>(maps);
}

}  // namespace plait::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// The element-wise functions. Highway's elementary functions hold only within their domains, so
// NaN, the infinities and what lies outside are dealt with here.
#pragma once

#include <cmath>
#include <limits>

#include "ops/cpu/simd/lanes.hpp"
// This header must be included after the target has been chosen.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace plait::ops::cpu::HWY_NAMESPACE {

using Floats = Vec<float>;

HWY_INLINE Floats all(float value) { return hn::Set(Tag<float>(), value); }

/// `result`, but NaN where `x` is.
HWY_INLINE Floats or_nan(Floats x, Floats result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

// Results below the least subnormal are made by a mask, as x86 is slow to underflow.
HWY_INLINE Floats exp_of(Floats x) {
  const auto vanishes = hn::Lt(x, all(-104));
  const Floats bounded = hn::IfThenZeroElse(vanishes, hn::Min(x, all(100)));
  return or_nan(x, hn::IfThenZeroElse(vanishes, hn::Exp(Tag<float>(), bounded)));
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

HWY_INLINE Floats log_of(Floats x) {
  const Tag<float> tag;
  Floats result = hn::IfThenElse(hn::Lt(x, hn::Inf(tag)), hn::Log(tag, x), x);
  result = hn::IfThenElse(hn::Eq(x, all(0)), hn::Neg(hn::Inf(tag)), result);
  return hn::IfThenElse(hn::Lt(x, all(0)), hn::NaN(tag), result);
}

template <bool kCosine>
HWY_NOINLINE Floats sine_of(Floats x) {
  const Tag<float> tag;
  if (hn::AllTrue(tag, hn::Lt(hn::Abs(x), all(256)))) {
    return kCosine ? hn::Cos(tag, x) : hn::Sin(tag, x);
  }
  // Each lane's result must not depend on its neighbours.
  HWY_ALIGN float given[kLanes<float>], results[kLanes<float>];
  hn::Store(x, tag, given);
  hn::Store(sine_of<kCosine>(hn::IfThenElseZero(hn::Lt(hn::Abs(x), all(256)), x)), tag, results);
  for (Index lane = 0; lane < kLanes<float>; ++lane) {
    if (__builtin_fabsf(given[lane]) < 256) continue;
    results[lane] = kCosine ? __builtin_cosf(given[lane]) : __builtin_sinf(given[lane]);
  }
  return hn::Load(tag, results);
}

HWY_INLINE Floats sigmoid_of(Floats x) {
  const Floats small = exp_of(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, all(0)), small, all(1)), hn::Add(all(1), small));
}

/// erf(x) for |x| below kErfLimit, by its Taylor series.
HWY_INLINE Floats erf_near_zero(Floats x) {
  constexpr float kFactors[] = {1.F / 9360, -1.F / 1320, 1.F / 216, -1.F / 42,
                                1.F / 10,   -1.F / 3,    1};
  Floats sum = all(0);
  PLAIT_UNROLL for (const float factor : kFactors) sum =
      hn::MulAdd(sum, hn::Mul(x, x), all(factor));
  return hn::Mul(hn::Mul(x, all(1.1283791670955126F)), sum);
}
inline constexpr float kErfLimit = 0.6F;

/// erfc(|x|), by the fit of kernels/functions.slang.
HWY_INLINE Floats erfc_of_size(Floats x) {
  constexpr float kFactors[] = {0.0135926248F, -0.0694350006F, 0.0465215463F, 0.0977504928F,
                                -0.103011982F, -0.172049837F,  0.145746812F,  0.558943715F,
                                0.687160883F,  0.510791354F};
  const Floats t = hn::Div(all(1), hn::MulAdd(hn::Abs(x), all(0.5F), all(1)));
  Floats sum = all(0);
  PLAIT_UNROLL for (const float factor : kFactors) {
    sum = hn::MulAdd(sum, hn::Sub(t, all(0.5F)), all(factor));
  }
  return hn::Mul(hn::Mul(exp_of(hn::Neg(hn::Mul(x, x))), t), sum);
}

template <Function kFunction>
HWY_INLINE Floats elementary(Floats x) {
  using enum Function;
  if constexpr (kFunction == exp) return exp_of(x);
  if constexpr (kFunction == log) return log_of(x);
  if constexpr (kFunction == sin) return sine_of<false>(x);
  if constexpr (kFunction == cos) return sine_of<true>(x);
  if constexpr (kFunction == tan) return hn::Div(sine_of<false>(x), sine_of<true>(x));
  if constexpr (kFunction == tanh) return or_nan(x, hn::Tanh(Tag<float>(), x));
  if constexpr (kFunction == sigmoid) return sigmoid_of(x);
  if constexpr (kFunction == silu) return hn::Mul(x, sigmoid_of(x));
  if constexpr (kFunction == erf) {
    return hn::IfThenElse(hn::Lt(hn::Abs(x), all(kErfLimit)), erf_near_zero(x),
                          hn::CopySign(hn::Sub(all(1), erfc_of_size(x)), x));
  }
  if constexpr (kFunction == gelu) {
    const Floats tail = erfc_of_size(hn::Mul(x, all(0.7071067811865476F)));
    return hn::Mul(hn::Mul(x, all(0.5F)),
                   hn::IfThenElse(hn::Lt(x, all(0)), tail, hn::Sub(all(2), tail)));
  }
  if constexpr (kFunction == gelu_tanh) {
    const Floats cubic = hn::MulAdd(hn::Mul(x, all(0.044715F)), x, all(1));
    return hn::Mul(x, sigmoid_of(hn::Mul(hn::Mul(x, all(1.5957691216057308F)), cubic)));
  }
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
  if constexpr (kFunction == divide) return hn::Div(a, b);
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
  if constexpr (kFunction == negate) return hn::Neg(a);
  if constexpr (kFunction == abs) return hn::Abs(a);
  if constexpr (kFunction == sign) {
    const Vec<T> rest =
        hn::IfThenElse(hn::Lt(a, zero), hn::Neg(one), hn::IfThenElseZero(is_nan_in(a), a));
    return hn::IfThenElse(hn::Gt(a, zero), one, rest);
  }
  if constexpr (kFunction == floor) return hn::Floor(a);
  if constexpr (kFunction == ceil) return hn::Ceil(a);
  if constexpr (kFunction == round) return hn::Round(a);
  if constexpr (kFunction == sqrt) return hn::Sqrt(a);
  if constexpr (kFunction == rsqrt) return hn::Div(one, hn::Sqrt(a));
  if constexpr (kFunction >= exp) return elementary<kFunction>(a);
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
  constexpr Function kLast = sizeof(T) == 8 ? rsqrt : std::is_integral_v<T> ? sign : gelu_tanh;
  if constexpr (kFunction != cast && kFunction != power &&
                (kFunction != divide || !std::is_integral_v<T>)) {
    maps[kIndex] = map<kFunction, T>;
  }
  if constexpr (kFunction != kLast) add_maps<T, kIndex + 1>(maps);
}

}  // namespace plait::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

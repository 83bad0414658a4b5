// Scalar math. A call into libm keeps a loop from vectorising, so the common float functions are
// written out, without branches. They are good to a few units in the last place for every argument.

// Of a number and a NaN, these give the number.
template <class T>
PLAIT_FUNCTION T plait_min(T a, T b) {
  return (b < a) | (a != a) ? b : a;
}
template <class T>
PLAIT_FUNCTION T plait_max(T a, T b) {
  return (b > a) | (a != a) ? b : a;
}

template <class T, class Real>
PLAIT_FUNCTION T plait_to_integer(Real value) {
  return T(value);
}

PLAIT_FUNCTION u32 plait_count_bits(u32 bits) { return __builtin_popcount(bits); }
PLAIT_FUNCTION u32 plait_lowest_bit(u32 bits) { return __builtin_ffs(bits) - 1; }
PLAIT_FUNCTION u32 plait_highest_bit(u32 bits) {
  return bits == 0 ? ~0u : 31 - __builtin_clz(bits);
}
PLAIT_FUNCTION u32 plait_reverse_bits(u32 bits) {
  bits = __builtin_bswap32(bits);
  bits = (bits & 0x0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f);
  bits = (bits & 0x33333333) << 2 | (bits >> 2 & 0x33333333);
  return (bits & 0x55555555) << 1 | (bits >> 1 & 0x55555555);
}

PLAIT_FUNCTION f32 plait_from_half(u16 half) {
  const u32 bits = half;
  const u32 rest = (bits & 0x7fff) << 13;
  const u32 normal = rest + (rest >= 0x0f800000 ? 0x70000000 : 0x38000000);
  const u32 tiny = plait_bits<u32>(f32(i32(bits & 0x3ff)) * 0x1p-24f);
  return plait_bits<f32>((rest < 0x00800000 ? tiny : normal) | (bits & 0x8000) << 16);
}
PLAIT_FUNCTION u16 plait_to_half(f32 value) {
  const u32 bits = plait_bits<u32>(value);
  const u32 rest = bits & 0x7fffffff;
  // Next to one half, a float's last place is worth 2^-24, so the adder does the rounding.
  const u32 tiny = plait_bits<u32>(plait_bits<f32>(rest) + 0.5f) - 0x3f000000;
  const u32 normal = (rest - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13;
  const u32 finite = rest < 0x38800000 ? tiny : normal;
  const u32 huge = rest > 0x7f800000 ? 0x7e00 : 0x7c00;
  return (rest >= 0x47800000 ? huge : finite) | (bits >> 16 & 0x8000);
}

// A template is not compiled until a kernel uses it.
#define PLAIT_LIBM(name, libm)                \
  template <class T, class... More>           \
  PLAIT_FUNCTION T name(T a, More... more) {  \
    if constexpr (sizeof(T) == 4) {           \
      return __builtin_##libm##f(a, more...); \
    } else {                                  \
      return __builtin_##libm(a, more...);    \
    }                                         \
  }
PLAIT_LIBM(plait_abs, fabs)
PLAIT_LIBM(plait_fma, fma)  // Without the instruction, libm still rounds only once.
PLAIT_LIBM(plait_fmod, fmod)
PLAIT_LIBM(plait_rint, rint)
PLAIT_LIBM(plait_trunc, trunc)
PLAIT_LIBM(plait_floor, floor)
PLAIT_LIBM(plait_ceil, ceil)
PLAIT_LIBM(plait_sqrt, sqrt)
PLAIT_LIBM(plait_pow, pow)
PLAIT_LIBM(plait_exp, exp)
PLAIT_LIBM(plait_exp2, exp2)
PLAIT_LIBM(plait_log, log)
PLAIT_LIBM(plait_log2, log2)
PLAIT_LIBM(plait_sin, sin)
PLAIT_LIBM(plait_cos, cos)
PLAIT_LIBM(plait_tan, tan)
PLAIT_LIBM(plait_asin, asin)
PLAIT_LIBM(plait_acos, acos)
PLAIT_LIBM(plait_atan, atan)
PLAIT_LIBM(plait_atan2, atan2)
PLAIT_LIBM(plait_sinh, sinh)
PLAIT_LIBM(plait_cosh, cosh)
PLAIT_LIBM(plait_tanh, tanh)
PLAIT_LIBM(plait_asinh, asinh)
PLAIT_LIBM(plait_acosh, acosh)
PLAIT_LIBM(plait_atanh, atanh)

template <class T>
PLAIT_FUNCTION T plait_rsqrt(T a) {
  return 1 / plait_sqrt(a);
}

// The rest takes the place of libm for f32.

// a * b + c, in whichever way is quicker.
PLAIT_FUNCTION f32 plait_mad(f32 a, f32 b, f32 c) {
#if defined(__FMA__) || defined(__aarch64__)
  return __builtin_fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

// The polynomial with these coefficients, the constant one first.
template <class... Higher>
PLAIT_FUNCTION f32 plait_series(f32 x, f32 first, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return first;
  } else {
    return plait_mad(x, plait_series(x, higher...), first);
  }
}

// Adding this to a small float rounds it to an integer, which the low bits then hold.
constexpr f32 kPlaitRounder = 0x1.8p23f;
constexpr f32 kPlaitLog2e = 1.44269504f;
constexpr f32 kPlaitLn2 = 0.693147181f;

PLAIT_FUNCTION f32 plait_clamp(f32 x, f32 low, f32 high) {  // Keeps a NaN.
  x = x < low ? low : x;
  return x > high ? high : x;
}
PLAIT_FUNCTION f32 plait_two_to(i32 n) { return plait_bits<f32>(u32(n + 127) << 23); }

// e^x as 2^n (1 + excess).
struct PlaitExponential {
  i32 n;
  f32 excess;

  // From n plus the rounder, and the rest of x, which is at most ln(2) / 2.
  PLAIT_FUNCTION PlaitExponential(f32 rounded, f32 r)
      : n(plait_bits<i32>(rounded) - plait_bits<i32>(kPlaitRounder)) {
    const f32 tail =
        plait_series(r, 0.5f, 1.0f / 6, 1.0f / 24, 1.0f / 120, 1.0f / 720, 1.0f / 5040);
    excess = plait_mad(r * r, tail, r);
  }
  static PLAIT_FUNCTION PlaitExponential of(f32 x) {
    const f32 rounded = plait_mad(x, kPlaitLog2e, kPlaitRounder);
    const f32 n = rounded - kPlaitRounder;
    return {rounded, plait_mad(n, -0x1.7f7d1cp-20f, plait_mad(n, -0x1.62e4p-1f, x))};
  }
  // In two steps, to reach the subnormals and infinity.
  PLAIT_FUNCTION f32 value() const {
    return (1.0f + excess) * plait_two_to(n >> 1) * plait_two_to(n - (n >> 1));
  }
};

PLAIT_FUNCTION f32 plait_exp(f32 x) {
  return PlaitExponential::of(plait_clamp(x, -110.0f, 90.0f)).value();
}
PLAIT_FUNCTION f32 plait_exp2(f32 x) {
  x = plait_clamp(x, -160.0f, 130.0f);
  const f32 rounded = x + kPlaitRounder;
  return PlaitExponential(rounded, (x - (rounded - kPlaitRounder)) * kPlaitLn2).value();
}
PLAIT_FUNCTION f32 plait_tanh(f32 x) {
  const auto e = PlaitExponential::of(2 * plait_clamp(__builtin_fabsf(x), 0.0f, 10.0f));
  const f32 less_one = plait_mad(plait_two_to(e.n), e.excess, plait_two_to(e.n) - 1.0f);
  return __builtin_copysignf(less_one / (less_one + 2.0f), x);
}

// Writes x as 2^n m with m near 1, and returns n * per_octave + ln(m) * per_nat.
PLAIT_FUNCTION f32 plait_logarithm(f32 x, f32 per_octave, f32 per_nat) {
  const bool subnormal = x < 0x1p-126f;
  const i32 bits = plait_bits<i32>(subnormal ? x * 0x1p23f : x);
  const i32 n = (bits - plait_bits<i32>(0.707106781f)) >> 23;
  const f32 f = plait_bits<f32>(u32(bits) - (u32(n) << 23)) - 1.0f;
  const f32 s = f / (2.0f + f);
  const f32 t = s * s;
  const f32 rest = plait_mad(-t, plait_series(t, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9), f);
  f32 result = plait_mad(f32(subnormal ? n - 23 : n), per_octave, plait_mad(-s, rest, f) * per_nat);
  result = x < __builtin_inff() ? result : x;
  result = x == 0 ? -__builtin_inff() : result;
  return x < 0 ? __builtin_nanf("") : result;
}
PLAIT_FUNCTION f32 plait_log(f32 x) { return plait_logarithm(x, kPlaitLn2, 1.0f); }
PLAIT_FUNCTION f32 plait_log2(f32 x) { return plait_logarithm(x, 1.0f, kPlaitLog2e); }

PLAIT_FUNCTION f64 plait_off_whole(f64 x) { return x - __builtin_rint(x); }

// The sine of x plus some quarter turns. 1 / 2 pi is cut into pieces of 29 bits, whose products
// with a float are exact in a double, so whole turns drop out exactly however large x is.
PLAIT_FUNCTION f32 plait_sine(f32 x, u32 quarters) {
  const f64 turns = plait_off_whole(x * 0x1.45f306dp-3) + plait_off_whole(x * 0x1.9391054p-32) +
                    plait_off_whole(x * 0x1.4fe13abp-61) + plait_off_whole(x * 0x1.d1f534dp-90) +
                    plait_off_whole(x * 0x1.b81b6c5p-119) + x * 0x1.5993c439041fep-150;
  const f32 rounded = f32(4 * turns) + kPlaitRounder;
  const f32 r = f32((turns - 0.25 * (rounded - kPlaitRounder)) * 6.283185307179586);
  const f32 t = r * r;
  const f32 sine =
      plait_mad(r * t, plait_series(t, -1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880), r);
  const f32 cosine = plait_series(t, 1.0f, -0.5f, 1.0f / 24, -1.0f / 720, 1.0f / 40320, -2.7e-7f);
  quarters += plait_bits<u32>(rounded);
  return plait_bits<f32>(plait_bits<u32>(quarters & 1 ? cosine : sine) ^ (quarters & 2) << 30);
}
PLAIT_FUNCTION f32 plait_sin(f32 x) { return x == 0 ? x : plait_sine(x, 0); }
PLAIT_FUNCTION f32 plait_cos(f32 x) { return plait_sine(x, 1); }

// Slang's scalar math, which it calls as F32_sin, U16_max and so on. A call into libm keeps a loop
// from vectorising, so the common float functions are written out, without branches. They are good
// to a few units in the last place for every argument.

// Of a number and a NaN, these give the number.
template <class T>
PLAIT_INLINE T plait_min(T a, T b) {
  return (b < a) | (a != a) ? b : a;
}
template <class T>
PLAIT_INLINE T plait_max(T a, T b) {
  return (b > a) | (a != a) ? b : a;
}
#define PLAIT_EXTREME(name)                                                          \
  template <class T, int N>                                                          \
  PLAIT_INLINE Vector<T, N> name(Vector<T, N> a, Vector<T, N> b) {                   \
    PLAIT_EACH(T, PLAIT_CALL, name)                                                  \
  }                                                                                  \
  template <class T, int Rows, int N>                                                \
  PLAIT_INLINE Matrix<T, Rows, N> name(Matrix<T, Rows, N> a, Matrix<T, Rows, N> b) { \
    PLAIT_EACH_ROW(T, name(a[i], b[i]))                                              \
  }
PLAIT_EXTREME(plait_min)
PLAIT_EXTREME(plait_max)

template <class T>
PLAIT_INLINE T plait_reverse_bits(T value) {
  ulonglong bits = __builtin_bswap64(value);
  bits = (bits & 0x0f0f0f0f0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f0f0f0f0f);
  bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
  bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
  return T(bits >> (64 - 8 * sizeof(T)));
}

#define PLAIT_INTEGER(P, R, T, Unsigned)                                             \
  PLAIT_INLINE R P##_min(T a, T b) { return b < a ? b : a; }                         \
  PLAIT_INLINE R P##_max(T a, T b) { return b > a ? b : a; }                         \
  PLAIT_INLINE R P##_fma(T a, T b, T c) { return a * b + c; }                        \
  PLAIT_INLINE R P##_abs(T a) { return a < 0 ? -a : a; }                             \
  PLAIT_INLINE int P##_sign(T a) { return (a > 0) - (a < 0); }                       \
  PLAIT_INLINE R P##_reversebits(T a) { return plait_reverse_bits(a); }              \
  PLAIT_INLINE uint P##_countbits(T a) { return __builtin_popcountll(Unsigned(a)); } \
  PLAIT_INLINE uint P##_firstbitlow(T a) { return __builtin_ffsll(a) - 1; }          \
  PLAIT_INLINE uint P##_firstbithigh(T a) {                                          \
    const Unsigned bits = a < 0 ? ~a : a;                                            \
    return bits == 0 ? ~0U : 63 - __builtin_clzll(bits);                             \
  }
PLAIT_INTEGER(I8, int8_t, char, uchar)
PLAIT_INTEGER(U8, uint8_t, uchar, uchar)
PLAIT_INTEGER(I16, int16_t, short, ushort)
PLAIT_INTEGER(U16, uint16_t, ushort, ushort)
PLAIT_INTEGER(I32, int, int, uint)
PLAIT_INTEGER(U32, uint, uint, uint)
PLAIT_INTEGER(I64, longlong, longlong, ulonglong)
PLAIT_INTEGER(U64, ulonglong, ulonglong, ulonglong)
PLAIT_INTEGER(IPTR, longlong, longlong, ulonglong)
PLAIT_INTEGER(UPTR, ulonglong, ulonglong, ulonglong)

PLAIT_INLINE float U32_asfloat(uint a) { return slang_bit_cast<float>(a); }
PLAIT_INLINE float I32_asfloat(int a) { return slang_bit_cast<float>(a); }
PLAIT_INLINE int U32_asint(uint a) { return a; }
PLAIT_INLINE uint I32_asuint(int a) { return a; }
PLAIT_INLINE int F32_asint(float a) { return slang_bit_cast<int>(a); }
PLAIT_INLINE uint F32_asuint(float a) { return slang_bit_cast<uint>(a); }
PLAIT_INLINE double U32_asdouble(uint low, uint high) {
  return slang_bit_cast<double>(ulonglong(high) << 32 | low);
}
PLAIT_INLINE void F64_asuint(double a, uint* low, uint* high) {
  *low = uint(slang_bit_cast<ulonglong>(a));
  *high = uint(slang_bit_cast<ulonglong>(a) >> 32);
}

// Adding this to a small float rounds it to an integer, which the low bits then hold.
constexpr float kPlaitRounder = 0x1.8p23f;
constexpr float kPlaitLog2e = 1.44269504f;
constexpr float kPlaitLn2 = 0.693147181f;

PLAIT_INLINE float plait_clamp(float x, float low, float high) {  // Keeps a NaN.
  x = x < low ? low : x;
  return x > high ? high : x;
}
PLAIT_INLINE float plait_two_to(int n) { return U32_asfloat(uint(n + 127) << 23); }

// e^x as 2^n (1 + excess).
struct PlaitExponential {
  int n;
  float excess;

  // From n plus the rounder, and the rest of x, which is at most ln(2) / 2.
  PLAIT_INLINE PlaitExponential(float rounded, float r)
      : n(F32_asint(rounded) - F32_asint(kPlaitRounder)) {
    const float tail = 1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040));
    excess = r + r * r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * tail)));
  }
  static PLAIT_INLINE PlaitExponential of(float x) {
    const float rounded = x * kPlaitLog2e + kPlaitRounder;
    const float n = rounded - kPlaitRounder;
    return {rounded, (x - n * 0x1.62e4p-1f) - n * 0x1.7f7d1cp-20f};
  }
  // In two steps, to reach the subnormals and infinity.
  PLAIT_INLINE float value() const {
    return (1.0f + excess) * plait_two_to(n >> 1) * plait_two_to(n - (n >> 1));
  }
};

PLAIT_INLINE float F32_exp(float x) {
  return PlaitExponential::of(plait_clamp(x, -110.0f, 90.0f)).value();
}
PLAIT_INLINE float F32_exp2(float x) {
  x = plait_clamp(x, -160.0f, 130.0f);
  const float rounded = x + kPlaitRounder;
  return PlaitExponential(rounded, (x - (rounded - kPlaitRounder)) * kPlaitLn2).value();
}
PLAIT_INLINE float F32_tanh(float x) {
  const auto e = PlaitExponential::of(2 * plait_clamp(__builtin_fabsf(x), 0.0f, 10.0f));
  const float less_one = plait_two_to(e.n) * e.excess + (plait_two_to(e.n) - 1.0f);
  return __builtin_copysignf(less_one / (less_one + 2.0f), x);
}

// Writes x as 2^n m with m near 1, and returns n * per_octave + ln(m) * per_nat.
PLAIT_INLINE float plait_logarithm(float x, float per_octave, float per_nat) {
  const bool subnormal = x < 0x1p-126f;
  const int bits = F32_asint(subnormal ? x * 0x1p23f : x);
  const int n = (bits - F32_asint(0.707106781f)) >> 23;
  const float f = U32_asfloat(uint(bits) - (uint(n) << 23)) - 1.0f;
  const float s = f / (2.0f + f);
  const float t = s * s;
  const float series = t * (2.0f / 3 + t * (2.0f / 5 + t * (2.0f / 7 + t * (2.0f / 9))));
  float result = float(subnormal ? n - 23 : n) * per_octave + (f - s * (f - series)) * per_nat;
  result = x < SLANG_INFINITY ? result : x;
  result = x == 0 ? -SLANG_INFINITY : result;
  return x < 0 ? __builtin_nanf("") : result;
}
PLAIT_INLINE float F32_log(float x) { return plait_logarithm(x, kPlaitLn2, 1.0f); }
PLAIT_INLINE float F32_log2(float x) { return plait_logarithm(x, 1.0f, kPlaitLog2e); }

// The sine of x plus some quarter turns. 1 / 2 pi is cut into pieces of 29 bits, whose products
// with a float are exact in a double, so whole turns drop out exactly however large x is.
PLAIT_INLINE float plait_sine(float x, int quarters) {
  const auto part = [x](double piece) { return x * piece - __builtin_rint(x * piece); };
  const double turns = part(0x1.45f306dp-3) + part(0x1.9391054p-32) + part(0x1.4fe13abp-61) +
                       part(0x1.d1f534dp-90) + part(0x1.b81b6c5p-119) + x * 0x1.5993c439041fep-150;
  const float rounded = float(4 * turns) + kPlaitRounder;
  const float r = float((turns - 0.25 * (rounded - kPlaitRounder)) * 6.283185307179586);
  const float t = r * r;
  const float sine =
      r + r * t * (-1.0f / 6 + t * (1.0f / 120 + t * (-1.0f / 5040 + t * (1.0f / 362880))));
  const float cosine =
      1.0f + t * (-0.5f + t * (1.0f / 24 + t * (-1.0f / 720 + t * (1.0f / 40320 - t * 2.7e-7f))));
  quarters += F32_asint(rounded);
  return U32_asfloat(F32_asuint(quarters & 1 ? cosine : sine) ^ uint(quarters & 2) << 30);
}
PLAIT_INLINE float F32_sin(float x) { return x == 0 ? x : plait_sine(x, 0); }
PLAIT_INLINE float F32_cos(float x) { return plait_sine(x, 1); }

#define PLAIT_HALF_1(name) \
  PLAIT_INLINE __half F16_##name(__half a) { return F32_##name(a.wide()); }
#define PLAIT_DOUBLE_1(name, libm) \
  PLAIT_HALF_1(name)               \
  PLAIT_INLINE double F64_##name(double a) { return __builtin_##libm(a); }
#define PLAIT_LIBM_1(name, libm)                                            \
  PLAIT_INLINE float F32_##name(float a) { return __builtin_##libm##f(a); } \
  PLAIT_DOUBLE_1(name, libm)
#define PLAIT_LIBM_2(name)                                                              \
  PLAIT_INLINE float F32_##name(float a, float b) { return __builtin_##name##f(a, b); } \
  PLAIT_INLINE double F64_##name(double a, double b) { return __builtin_##name(a, b); } \
  PLAIT_INLINE __half F16_##name(__half a, __half b) { return F32_##name(a.wide(), b.wide()); }
PLAIT_DOUBLE_1(exp, exp)
PLAIT_DOUBLE_1(exp2, exp2)
PLAIT_DOUBLE_1(log, log)
PLAIT_DOUBLE_1(log2, log2)
PLAIT_DOUBLE_1(sin, sin)
PLAIT_DOUBLE_1(cos, cos)
PLAIT_DOUBLE_1(tanh, tanh)
PLAIT_LIBM_1(abs, fabs)
PLAIT_LIBM_1(ceil, ceil)
PLAIT_LIBM_1(floor, floor)
PLAIT_LIBM_1(round, rint)
PLAIT_LIBM_1(trunc, trunc)
PLAIT_LIBM_1(sqrt, sqrt)
PLAIT_LIBM_1(log10, log10)
PLAIT_LIBM_1(tan, tan)
PLAIT_LIBM_1(asin, asin)
PLAIT_LIBM_1(acos, acos)
PLAIT_LIBM_1(atan, atan)
PLAIT_LIBM_1(sinh, sinh)
PLAIT_LIBM_1(cosh, cosh)
PLAIT_LIBM_1(asinh, asinh)
PLAIT_LIBM_1(acosh, acosh)
PLAIT_LIBM_1(atanh, atanh)
PLAIT_LIBM_2(atan2)
PLAIT_LIBM_2(fmod)
PLAIT_LIBM_2(pow)

#define PLAIT_FLOAT(P, T, Wide)                                                                  \
  PLAIT_INLINE T P##_min(T a, T b) { return plait_min(a, b); }                                   \
  PLAIT_INLINE T P##_max(T a, T b) { return plait_max(a, b); }                                   \
  PLAIT_INLINE T P##_frac(T a) { return a - P##_floor(a); }                                      \
  PLAIT_INLINE T P##_rsqrt(T a) { return T(1.0f) / P##_sqrt(a); }                                \
  PLAIT_INLINE int P##_sign(T a) { return (Wide(a) > 0) - (Wide(a) < 0); }                       \
  PLAIT_INLINE bool P##_isnan(T a) { return a != a; }                                            \
  PLAIT_INLINE bool P##_isinf(T a) { return Wide(P##_abs(a)) == SLANG_INFINITY; }                \
  PLAIT_INLINE bool P##_isfinite(T a) { return Wide(P##_abs(a)) < SLANG_INFINITY; }              \
  PLAIT_INLINE T P##_frexp(T a, int* exponent) { return T(__builtin_frexp(Wide(a), exponent)); } \
  PLAIT_INLINE T P##_modf(T a, T* whole) {                                                       \
    *whole = P##_trunc(a);                                                                       \
    return P##_isinf(a) ? T(0.0f) : a - *whole;                                                  \
  }                                                                                              \
  PLAIT_INLINE void P##_sincos(T a, T* sine, T* cosine) {                                        \
    *sine = P##_sin(a);                                                                          \
    *cosine = P##_cos(a);                                                                        \
  }
PLAIT_FLOAT(F16, __half, float)
PLAIT_FLOAT(F32, float, float)
PLAIT_FLOAT(F64, double, double)

PLAIT_INLINE float F32_fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
PLAIT_INLINE double F64_fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
PLAIT_INLINE __half F16_fma(__half a, __half b, __half c) {
  return __half(double(a) * double(b) + double(c));
}

// Takes the place of faulty functions of Slang's library when a kernel is linked. The module has the
// library's name, so a function with the same name and signature has the same symbol, and the linker
// prefers the definition that is for SPIR-V. That also reaches the calls inside the library, such as
// that of sqrt in length.
module core;

#define REPLACEMENT __specialized_for_target(spirv) [PreferRecompute]
#define FLOAT T : __BuiltinFloatingPointType
#define PAIR DifferentialPair

// Slang has no SPIR-V for this.
__specialized_for_target(spirv)
uint WaveMultiPrefixCountBits(bool value, uint4 mask) {
  return WaveMultiPrefixSum(uint(value), mask);
}

// The library's derivatives of vectors and matrices call these for each element.
#define BINARY_DERIVATIVES(NAME)                                                                \
  REPLACEMENT [Differentiable]                                                                  \
  PAIR<T> __d_##NAME<FLOAT>(PAIR<T> x, PAIR<T> y) {                                             \
    return PAIR<T>(NAME(x.p, y.p), T.dadd(__mul_p_d(NAME##_by_first(x.p, y.p), x.d),            \
                                          __mul_p_d(NAME##_by_second(x.p, y.p), y.d)));         \
  }                                                                                             \
  REPLACEMENT                                                                                   \
  void __d_##NAME<FLOAT>(inout PAIR<T> x, inout PAIR<T> y, T.Differential result) {             \
    x = diffPair(x.p, __mul_p_d(NAME##_by_first(x.p, y.p), result));                            \
    y = diffPair(y.p, __mul_p_d(NAME##_by_second(x.p, y.p), result));                           \
  }

#define UNARY_DERIVATIVES(NAME)                                                                 \
  REPLACEMENT [Differentiable]                                                                  \
  PAIR<T> __d_##NAME<FLOAT>(PAIR<T> x) {                                                        \
    return PAIR<T>(NAME(x.p), __mul_p_d(NAME##_slope(x.p), x.d));                               \
  }                                                                                             \
  REPLACEMENT                                                                                   \
  void __d_##NAME<FLOAT>(inout PAIR<T> x, T.Differential result) {                              \
    x = diffPair(x.p, __mul_p_d(NAME##_slope(x.p), result));                                    \
  }                                                                                             \
  [Differentiable]                                                                              \
  vector<T, N> NAME##_slope<FLOAT, let N : int>(vector<T, N> x) {                               \
    vector<T, N> slope;                                                                         \
    [ForceUnroll] for (int i = 0; i < N; ++i) slope[i] = NAME##_slope(x[i]);                    \
    return slope;                                                                               \
  }                                                                                             \
  REPLACEMENT [Differentiable]                                                                  \
  PAIR<vector<T, N>> __d_##NAME##_vector<FLOAT, let N : int>(PAIR<vector<T, N>> x) {            \
    return PAIR<vector<T, N>>(NAME(x.p), NAME##_slope(x.p) * x.d);                              \
  }                                                                                             \
  REPLACEMENT                                                                                   \
  void __d_##NAME##_vector<FLOAT, let N : int>(inout PAIR<vector<T, N>> x,                      \
                                               vector<T, N>.Differential result) {              \
    x = diffPair(x.p, NAME##_slope(x.p) * result);                                              \
  }                                                                                             \
  [Differentiable]                                                                              \
  matrix<T, M, N> NAME##_slope<FLOAT, let M : int, let N : int>(matrix<T, M, N> x) {            \
    matrix<T, M, N> slope;                                                                      \
    [ForceUnroll] for (int i = 0; i < M; ++i) slope[i] = NAME##_slope(x[i]);                    \
    return slope;                                                                               \
  }                                                                                             \
  REPLACEMENT [Differentiable]                                                                  \
  PAIR<matrix<T, M, N>> __d_##NAME##_m<FLOAT, let M : int, let N : int>(                        \
      PAIR<matrix<T, M, N>> x) {                                                                \
    return PAIR<matrix<T, M, N>>(NAME(x.p), NAME##_slope(x.p) * x.d);                           \
  }                                                                                             \
  REPLACEMENT                                                                                   \
  void __d_##NAME##_matrix<FLOAT, let M : int, let N : int>(                                    \
      inout PAIR<matrix<T, M, N>> x, matrix<T, M, N>.Differential result) {                     \
    x = diffPair(x.p, NAME##_slope(x.p) * result);                                              \
  }

// Slang's derivative of fmod by the divisor is zero.
[Differentiable]
T fmod_by_first<FLOAT>(T x, T y) { return T(1); }
[Differentiable]
T fmod_by_second<FLOAT>(T x, T y) { return -(no_diff trunc(x / y)); }
BINARY_DERIVATIVES(fmod)

// Slang's derivatives of pow are zero for a base below 1e-6, and so for every negative one. Where a
// derivative does not exist, it stays zero.
[Differentiable]
T pow_by_first<FLOAT>(T x, T y) {
  if (y == T(0) || (x == T(0) && y < T(1))) return T(0);
  return y * pow(x, y - T(1));
}
[Differentiable]
T pow_by_second<FLOAT>(T x, T y) {
  if (x <= T(0)) return T(0);
  return pow(x, y) * log(x);
}
BINARY_DERIVATIVES(pow)

// Slang's derivative of sqrt stops growing below 1e-7. It stays that finite number at zero, so the
// length of a zero vector has the gradient zero.
[Differentiable]
T sqrt_slope<FLOAT>(T x) {
  var place = x;
  if (place <= T(0)) place = T(1e-7);
  return T(0.5) / sqrt(place);
}
UNARY_DERIVATIVES(sqrt)

// Slang's derivative of rcp stops growing where the argument's square is below 1e-7.
[Differentiable]
T rcp_slope<FLOAT>(T x) { return T(-1) / x / x; }
UNARY_DERIVATIVES(rcp)

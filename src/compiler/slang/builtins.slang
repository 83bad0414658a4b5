// Added to Slang's own library. A macro sends each call of a faulty function to its stand-in here.

// Slang's derivative of fmod by the divisor is zero.
[ForwardDerivative(plait_fmod_forward)] [BackwardDerivative(plait_fmod_backward)]
public T plait_fmod<T : __BuiltinFloatingPointType>(T x, T y) { return fmod(x, y); }

[BackwardDifferentiable]
public DifferentialPair<T> plait_fmod_forward<T : __BuiltinFloatingPointType>(
    DifferentialPair<T> x, DifferentialPair<T> y) {
  let quotient = no_diff trunc(x.p / y.p);
  return DifferentialPair<T>(plait_fmod(x.p, y.p), T.dadd(x.d, __mul_p_d(-quotient, y.d)));
}

[Differentiable]
public void plait_fmod_backward<T : __BuiltinFloatingPointType>(
    inout DifferentialPair<T> x, inout DifferentialPair<T> y, T.Differential result) {
  let quotient = no_diff trunc(x.p / y.p);
  x = diffPair(x.p, result);
  y = diffPair(y.p, __mul_p_d(-quotient, result));
}

// Slang's derivatives of pow are zero for a base below 1e-6, and so for every negative one. Where a
// derivative does not exist, it stays zero.
[ForwardDerivative(plait_pow_forward)] [BackwardDerivative(plait_pow_backward)]
public T plait_pow<T : __BuiltinFloatingPointType>(T x, T y) { return pow(x, y); }

[Differentiable]
public T plait_pow_by_base<T : __BuiltinFloatingPointType>(T x, T y) {
  if (y == T(0) || (x == T(0) && y < T(1))) return T(0);
  return y * plait_pow(x, y - T(1));
}

[Differentiable]
public T plait_pow_by_exponent<T : __BuiltinFloatingPointType>(T x, T y) {
  if (x <= T(0)) return T(0);
  return plait_pow(x, y) * log(x);
}

[BackwardDifferentiable]
public DifferentialPair<T> plait_pow_forward<T : __BuiltinFloatingPointType>(
    DifferentialPair<T> x, DifferentialPair<T> y) {
  return DifferentialPair<T>(plait_pow(x.p, y.p),
                             T.dadd(__mul_p_d(plait_pow_by_base(x.p, y.p), x.d),
                                    __mul_p_d(plait_pow_by_exponent(x.p, y.p), y.d)));
}

[Differentiable]
public void plait_pow_backward<T : __BuiltinFloatingPointType>(
    inout DifferentialPair<T> x, inout DifferentialPair<T> y, T.Differential result) {
  let by_base = plait_pow_by_base(x.p, y.p);
  let by_exponent = plait_pow_by_exponent(x.p, y.p);
  x = diffPair(x.p, __mul_p_d(by_base, result));
  y = diffPair(y.p, __mul_p_d(by_exponent, result));
}

// Slang's derivative of sqrt stops growing below 1e-7. It stays that finite number at zero.
[ForwardDerivative(plait_sqrt_forward)] [BackwardDerivative(plait_sqrt_backward)]
public T plait_sqrt<T : __BuiltinFloatingPointType>(T x) { return sqrt(x); }

[Differentiable]
public T plait_sqrt_slope<T : __BuiltinFloatingPointType>(T x) {
  var place = x;
  if (place <= T(0)) place = T(1e-7);
  return T(0.5) / plait_sqrt(place);
}

[BackwardDifferentiable]
public DifferentialPair<T> plait_sqrt_forward<T : __BuiltinFloatingPointType>(
    DifferentialPair<T> x) {
  return DifferentialPair<T>(plait_sqrt(x.p), __mul_p_d(plait_sqrt_slope(x.p), x.d));
}

[Differentiable]
public void plait_sqrt_backward<T : __BuiltinFloatingPointType>(inout DifferentialPair<T> x,
                                                                T.Differential result) {
  x = diffPair(x.p, __mul_p_d(plait_sqrt_slope(x.p), result));
}

// Slang's derivative of rcp stops growing where the argument's square is below 1e-7.
[Differentiable]
public T plait_rcp<T : __BuiltinFloatingPointType>(T x) { return T(1) / x; }

// A function of scalars for vectors and matrices too.
#define PLAIT_FOR_EACH_ELEMENT(NAME, PARAMETERS, ARGUMENTS)                                      \
  [Differentiable]                                                                               \
  public vector<T, N> NAME<T : __BuiltinFloatingPointType, let N : int>(                         \
      PARAMETERS(PLAIT_VECTOR)) {                                                                \
    vector<T, N> result;                                                                         \
    [ForceUnroll] for (int i = 0; i < N; ++i) result[i] = NAME ARGUMENTS;                        \
    return result;                                                                               \
  }                                                                                              \
  [Differentiable]                                                                               \
  public matrix<T, R, C> NAME<T : __BuiltinFloatingPointType, let R : int, let C : int>(         \
      PARAMETERS(PLAIT_MATRIX)) {                                                                \
    matrix<T, R, C> result;                                                                      \
    [ForceUnroll] for (int i = 0; i < R; ++i) result[i] = NAME ARGUMENTS;                        \
    return result;                                                                               \
  }
#define PLAIT_VECTOR vector<T, N>
#define PLAIT_MATRIX matrix<T, R, C>
#define PLAIT_X(TYPE) TYPE x
#define PLAIT_X_AND_Y(TYPE) TYPE x, TYPE y

PLAIT_FOR_EACH_ELEMENT(plait_fmod, PLAIT_X_AND_Y, (x[i], y[i]))
PLAIT_FOR_EACH_ELEMENT(plait_pow, PLAIT_X_AND_Y, (x[i], y[i]))
PLAIT_FOR_EACH_ELEMENT(plait_sqrt, PLAIT_X, (x[i]))
PLAIT_FOR_EACH_ELEMENT(plait_rcp, PLAIT_X, (x[i]))

// Slang has no SPIR-V for WaveMultiPrefixCountBits.
public uint plait_multi_prefix_count_bits(bool value, uint4 mask) {
  return WaveMultiPrefixSum(uint(value), mask);
}

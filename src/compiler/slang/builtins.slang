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

[Differentiable]
public vector<T, N> plait_fmod<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> x,
                                                                            vector<T, N> y) {
  vector<T, N> result;
  [ForceUnroll] for (int i = 0; i < N; ++i) result[i] = plait_fmod(x[i], y[i]);
  return result;
}

[Differentiable]
public matrix<T, R, C> plait_fmod<T : __BuiltinFloatingPointType, let R : int, let C : int>(
    matrix<T, R, C> x, matrix<T, R, C> y) {
  matrix<T, R, C> result;
  [ForceUnroll] for (int i = 0; i < R; ++i) result[i] = plait_fmod(x[i], y[i]);
  return result;
}

// Slang has no SPIR-V for WaveMultiPrefixCountBits.
public uint plait_multi_prefix_count_bits(bool value, uint4 mask) {
  return WaveMultiPrefixSum(uint(value), mask);
}

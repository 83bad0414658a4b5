// The functions that Slang's library lacks.
#pragma once
#include "elements.slang"

#ifdef OPS_F64
#define REAL(literal) literal##l
#else
#define REAL(literal) literal##f
#endif

// For |x| below kErfLimit, by a series whose terms all have one sign.
Number erf_near_zero(Number x) {
  Number sum = 1;
#ifdef OPS_F64
  for (int n = 28; n >= 1; --n) sum = 1 + sum * x * x * 2 / Number(2 * n + 1);
#else
  [ForceUnroll] for (int n = 8; n >= 1; --n) sum = 1 + sum * x * x * (2 / Number(2 * n + 1));
#endif
  return REAL(1.1283791670955126) * x * exp(-x * x) * sum;
}

#ifdef OPS_F64
static const double kErfLimit = 1.5l;
// Laplace's continued fraction.
double erfc_of_large(double x) {
  double tail = x;
  for (int n = 100; n >= 1; --n) tail = x + double(n) / 2 / tail;
  return exp(-x * x) * 0.5641895835477563l / tail;
}
#else
static const float kErfLimit = 0.6;
// erfc(x) e^(x^2) / t as a polynomial in t - 1/2, fitted for x from 0 to 10.
float erfc_of_large(float x) {
  let t = 1 / (1 + x / 2);
  float coefficients[] = {0.0135926248, -0.0694350006, 0.0465215463, 0.0977504928, -0.103011982,
                          -0.172049837, 0.145746812,   0.558943715,  0.687160883,  0.510791354};
  float sum = 0;
  [ForceUnroll] for (int n = 0; n < 10; ++n) sum = sum * (t - 0.5) + coefficients[n];
  return exp(-x * x) * t * sum;
}
#endif

// CUDA has its own code for functions of these two names.
Number plait_erfc(Number x) {
  if (is_nan(x)) return x;
  if (abs(x) < kErfLimit) return 1 - erf_near_zero(x);
  let tail = erfc_of_large(min(abs(x), 30));
  return x < 0 ? 2 - tail : tail;
}

Number plait_erf(Number x) {
  if (!is_nan(x) && abs(x) < kErfLimit) return erf_near_zero(x);
  let size = 1 - plait_erfc(abs(x));
  return x < 0 ? -size : size;
}

Number sigmoid_of(Number x) {
  let small = exp(-abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

// Elementary functions that behave alike on every target. Vulkan and WebGPU promise little accuracy
// for their own, nothing at the ends of their domains, and have none for doubles.
#pragma once
#include "elements.slang"

#ifdef OPS_F64
#define REAL(literal) literal##l
static const int kTerms = 12;  // Of a series in x^2.
#else
#define REAL(literal) literal##f
static const int kTerms = 5;
#endif

// Drivers regroup arithmetic, `precise` or not, but cannot do so across this.
[ForceInline] Number as_written(Number x) { return max(x, -1e37); }

[ForceInline] bool is_infinite(Number x) { return !is_nan(x) && abs(x) == infinity(); }
#ifdef OPS_F64
[ForceInline] bool is_negative(double x) { return int(bits_of(x).y) < 0; }
[ForceInline] double power_of_two(int n) { return double_of(0, uint(n + 1023) << 20); }
#else
[ForceInline] bool is_negative(float x) { return asint(x) < 0; }
#endif

#if defined(OPS_F64) && !defined(PLAIT_CUDA) && !defined(PLAIT_HOST)
// Without AVX-512, lavapipe rounds a double as if it were a float. Its floor is right.
double round_of(double x) {
  if (is_nan(x) || is_infinite(x)) return x;
  let below = floor(abs(x));
  let rest = abs(x) - below;
  let up = rest > 0.5 || (rest == 0.5 && floor(below / 2) != below / 2);
  let size = bits_of(up ? below + 1 : below);
  return double_of(size.x, size.y | (bits_of(x).y & 0x80000000));
}
#else
[ForceInline] Number round_of(Number x) { return round(x); }
#endif

#ifdef PLAIT_CUDA

[ForceInline] Number exp_of(Number x) { return exp(x); }
[ForceInline] Number log_of(Number x) { return log(x); }
[ForceInline] Number tanh_of(Number x) { return tanh(x); }
[ForceInline] Number power_of(Number x, Number y) { return pow(x, y); }
[ForceInline] Number sine_of(Number x, int quarters) { return quarters == 0 ? sin(x) : cos(x); }

#else

// e^x - 1 for |x| up to 0.7.
Number expm1_near_zero(Number x) {
  Number sum = 0;
  [ForceUnroll] for (int n = kTerms + 4; n >= 2; --n) sum = (1 + sum) * x * (1 / Number(n));
  return x + x * sum;
}

#ifdef OPS_F64
double exp_of(double x) {
  if (is_nan(x)) return x;
  let bounded = clamp(x, -800.0l, 800.0l);
  let k = round(bounded * 1.4426950408889634l);
  let rest = as_written(bounded - k * 0.6931471803691238l) - k * 1.9082149292705877e-10l;
  let first = int(k) / 2;
  let part = as_written((1 + expm1_near_zero(rest)) * power_of_two(first));
  return part * power_of_two(int(k) - first);
}
#else
[ForceInline] float exp_of(float x) { return exp(x); }
#endif

Number log_of(Number x) {
  if (is_nan(x) || x < 0) return not_a_number();
  if (x == 0) return -infinity();
  if (is_infinite(x)) return x;
  // x is m * 2^e with m from sqrt(1/2) to sqrt(2), and log(m) is 2 atanh((m - 1) / (m + 1)).
  let tiny = x < 1e-30;
  let scaled = tiny ? x * 18446744073709551616.0 : x;
#ifdef OPS_F64
  let bits = bits_of(scaled);
  let e = int(bits.y - 0x3fe6a09e) >> 20;
  let m = double_of(bits.x, bits.y - (uint(e) << 20));
#else
  let e = asint(scaled) - 0x3f3504f3 >> 23;
  let m = asfloat(asint(scaled) - (e << 23));
#endif
  let s = (m - 1) / (m + 1);
  Number sum = 0;
  [ForceUnroll] for (int n = kTerms; n >= 1; --n) sum = (sum + 1 / Number(2 * n + 1)) * s * s;
  return Number(tiny ? e - 64 : e) * REAL(0.6931471805599453) + 2 * (s + s * sum);
}

Number tanh_of(Number x) {
  if (is_nan(x)) return x;
  let twice = min(2 * abs(x), 80);
  let grown = twice < 0.7 ? expm1_near_zero(twice) : exp_of(twice) - 1;
  return (is_negative(x) ? -grown : grown) / (grown + 2);
}

Number power_of(Number x, Number y) {
  if ((!is_nan(y) && y == 0) || (!is_nan(x) && x == 1)) return 1;
  if (is_nan(x) || is_nan(y)) return not_a_number();
  let whole = is_infinite(y) || floor(y) == y;
  if (x < 0 && !whole && !is_infinite(x)) return not_a_number();
  let size = abs(x) == 1 ? Number(1) : exp_of(y * log_of(abs(x)));
  let odd = whole && !is_infinite(y) && floor(y / 2) != y / 2;
  return odd && is_negative(x) ? -size : size;
}

/// sin(x + quarters * pi / 2).
Number sine_of(Number x, int quarters) {
  if (is_nan(x) || is_infinite(x)) return not_a_number();
#ifdef PLAIT_HOST
  return quarters == 0 ? sin(x) : cos(x);
#else
  // Each part of pi / 2 is so short that its product with k is exact.
#ifdef OPS_F64
  let parts = double4(1.570796325802803l, 9.920935739593517e-10l, 5.721188709663575e-18l,
                      1.6446256936324258e-26l);
#else
  let parts = float4(1.5703125, 4.825592041015625e-4, 1.2665987014770508e-6, 9.920935796805404e-10);
#endif
  let k = round_of(x * REAL(0.6366197723675814));
  Number r = x;
  [ForceUnroll] for (int part = 0; part < 4; ++part) r = as_written(r - k * parts[part]);
  r = clamp(r, -1, 1);
  let quadrant = int(k - 4 * floor(k / 4)) + quarters;
  let cosine = (quadrant & 1) != 0;
  Number sum = 1;
  [ForceUnroll] for (int n = kTerms; n >= 1; --n) {
    let ratio = cosine ? 1 / Number(2 * n * (2 * n - 1)) : 1 / Number(2 * n * (2 * n + 1));
    sum = 1 - sum * r * r * ratio;
  }
  let size = cosine ? sum : sum * r;
  return (quadrant & 2) != 0 ? -size : size;
#endif
}

#endif

// For |x| below kErfLimit, by a series whose terms all have one sign.
Number erf_near_zero(Number x) {
  Number sum = 1;
#ifdef OPS_F64
  for (int n = 28; n >= 1; --n) sum = 1 + sum * x * x * 2 / Number(2 * n + 1);
#else
  [ForceUnroll] for (int n = 8; n >= 1; --n) sum = 1 + sum * x * x * (2 / Number(2 * n + 1));
#endif
  return REAL(1.1283791670955126) * x * exp_of(-x * x) * sum;
}

#ifdef OPS_F64
static const double kErfLimit = 1.5l;
// Laplace's continued fraction.
double erfc_of_large(double x) {
  double tail = x;
  for (int n = 100; n >= 1; --n) tail = x + double(n) / 2 / tail;
  return exp_of(-x * x) * 0.5641895835477563l / tail;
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
  return exp_of(-x * x) * t * sum;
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
  let small = exp_of(-abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

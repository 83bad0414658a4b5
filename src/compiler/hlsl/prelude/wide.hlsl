// Numbers of 64 bits. Direct3D has only the four operations and comparisons for doubles.
uint64_t plait_join(uint low, uint high) { return (uint64_t(high) << 32) | uint64_t(low); }
uint64_t plait_bits_of(double x) {
  uint low, high;
  asuint(x, low, high);
  return plait_join(low, high);
}
double plait_double_of(uint64_t bits) { return asdouble(uint(bits), uint(bits >> 32)); }
uint64_t plait_size_of(double x) { return plait_bits_of(x) & 0x7fffffffffffffffull; }
bool plait_is_nan(double x) { return plait_size_of(x) > 0x7ff0000000000000ull; }
bool plait_is_infinite(double x) { return plait_size_of(x) == 0x7ff0000000000000ull; }
double plait_power_of_two(int exponent) { return asdouble(0u, uint(exponent + 1023) << 20); }
int plait_exponent_of(double x) { return int(uint(plait_size_of(x) >> 52)) - 1023; }

double plait_floor(double x) {
  const int exponent = plait_exponent_of(x);
  const uint64_t fraction =
      exponent < 0 ? 0x7fffffffffffffffull : 0xfffffffffffffull >> uint(min(exponent, 52));
  const double whole = plait_double_of(plait_bits_of(x) & ~fraction);
  return whole > x ? whole - 1.0l : whole;
}

// Newton's steps from the root of a float, on the number scaled into [1, 4).
double plait_sqrt(double x) {
  const bool subnormal = plait_exponent_of(x) == -1023;
  const double normal = subnormal ? x * plait_power_of_two(108) : x;
  const int half_exponent = plait_exponent_of(normal) >> 1;
  const double unit = plait_power_of_two(-half_exponent);
  const double scaled = normal * unit * unit;
  double inverse = double(rsqrt(float(scaled)));
  inverse = fma(0.5l * inverse, fma(-scaled * inverse, inverse, 1.0l), inverse);
  double root = scaled * inverse;
  root = fma(0.5l * inverse, fma(-root, root, scaled), root);
  root = fma(0.5l * inverse, fma(-root, root, scaled), root);
  root *= plait_power_of_two(subnormal ? half_exponent - 54 : half_exponent);
  const uint64_t bits = plait_bits_of(x);
  if (plait_size_of(x) == 0 || bits == 0x7ff0000000000000ull) return x;
  return bits < 0x7ff0000000000000ull ? root : asdouble(0u, 0x7ff80000u);
}
double plait_rsqrt(double x) { return 1.0l / plait_sqrt(x); }

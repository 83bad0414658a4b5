// Without AVX-512, lavapipe rounds a double as if it were a float. Its floor is right, so the other
// roundings are made of that.
#include "shader/library/functions.hpp"

namespace plait::shader::library {
namespace {

/// A finite number's size is `digits * 2^(exponent - bias - fraction bits)`.
struct Decoded {
  Value digits, exponent;
};

Decoded decode(Value x) {
  const Value bits = magnitude_bits(x);
  const Value exponent = max(bits >> fraction_bits(x), 1);
  return {bits - ((exponent - 1) << fraction_bits(x)), exponent};
}

}  // namespace

Value round_even(Value x) {
  const Value below = floor(abs(x));
  const Value rest = abs(x) - below;
  const Value odd = floor(below * 0.5) < below * 0.5;
  const Value up = rest > 0.5 || (equal(rest, 0.5) && odd);
  return select(is_finite(x), with_sign_of(x, select(up, below + 1, below)), x);
}

Value trunc(Value x) { return with_sign_of(x, floor(abs(x))); }

Value ceil(Value x) { return with_sign_of(x, floor(-x)); }

// Long division of the digits, by as many bits at a time as an integer has to spare.
Value fmod(Value x, Value y) {
  const Value defined = is_finite(x) && !is_nan(y) && !is_zero(y);
  const Variable result(select(defined, x, not_a_number(x)));
  when(defined && magnitude_bits(x) >= magnitude_bits(y), [&] {
    const Decoded dividend = decode(x), divisor = decode(y);
    const Variable rest(dividend.digits), left(dividend.exponent - divisor.exponent);
    repeat_while(x.builder, [&] {
      const Value step = min(left.get(), x.is_double() ? 11 : 8);
      rest.set((rest.get() << step) % max(divisor.digits, 1));
      left.set(left.get() - step);
      return left.get() > 0;
    });
    const Value exponent = to_int(divisor.exponent) - (exponent_bias(x) + fraction_bits(x));
    result.set(with_sign_of(x, scaled(convert(rest.get(), x.type()), exponent)));
  });
  return result.get();
}

// Vulkan and WebGPU leave open how their own conversion rounds.
Value pack_half(Value x) {
  const Value size = magnitude_bits(x);
  const Value normal = (size - 0x38000000 + 0xfff + ((size >> 13) & 1)) >> 13;
  const Value units = from_bits(min(size, 0x38800000)) * 0x1p24;
  const Value subnormal = convert(call(GLSLstd450RoundEven, {units}), size.type());
  const Value special = select(is_nan(x), size.like(0x7e00), 0x7c00);
  const Value finite = select(size < 0x38800000, subnormal, normal);
  return ((bits_of(x) >> 16) & 0x8000) | select(size >= 0x47800000, special, finite);
}

}  // namespace plait::shader::library

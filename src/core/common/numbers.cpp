#include "core/common/numbers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "base/error.hpp"

namespace plait::detail {
namespace {

// Calls `visit` with a value of the type that `dtype` names.
template <class Visit>
auto with_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::boolean:
      return visit(bool{});
    case DType::i8:
      return visit(std::int8_t{});
    case DType::i16:
      return visit(std::int16_t{});
    case DType::u16:
      return visit(std::uint16_t{});
    case DType::i32:
      return visit(std::int32_t{});
    case DType::u32:
      return visit(std::uint32_t{});
    case DType::i64:
      return visit(std::int64_t{});
    case DType::u64:
      return visit(std::uint64_t{});
    case DType::f16:
      return visit(f16{});
    case DType::bf16:
      return visit(bf16{});
    case DType::f32:
      return visit(float{});
    case DType::f64:
      return visit(double{});
    default:
      return visit(std::uint8_t{});
  }
}

// Any number, without loss.
struct Number {
  double real;
  bool whole, negative;
  std::uint64_t magnitude;  // If it is whole.
};

Number load(DType type, const void* from) {
  return with_type(type, [&]<class T>(T value) -> Number {
    std::memcpy(&value, from, sizeof value);
    const auto real = static_cast<double>(value);
    if constexpr (std::is_integral_v<T>) {
      const auto bits = static_cast<std::uint64_t>(+value);
      return {real, true, real < 0, real < 0 ? 0 - bits : bits};
    } else {
      const bool whole = std::trunc(real) == real && std::fabs(real) < 0x1p64;
      return {real, whole, real < 0, whole ? static_cast<std::uint64_t>(std::fabs(real)) : 0};
    }
  });
}

}  // namespace

float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || (std::bit_cast<std::uint32_t>(nearest) & 1) != 0) return nearest;
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return std::nextafter(nearest, value > nearest ? kInfinity : -kInfinity);
}

double integer_rounded_to_odd(std::uint64_t magnitude) {
  constexpr int kDigits = std::numeric_limits<double>::digits;
  const int excess = std::max(static_cast<int>(std::bit_width(magnitude)) - kDigits, 0);
  const std::uint64_t kept = magnitude >> excess;
  return std::ldexp(static_cast<double>(kept | (kept << excess != magnitude ? 1 : 0)), excess);
}

bool convert_number(DType from_type, const void* from, DType to_type, std::byte* to) {
  const Number number = load(from_type, from);
  return with_type(to_type, [&]<class T>(T value) {
    if constexpr (std::is_integral_v<T>) {
      const auto most = static_cast<std::uint64_t>(std::numeric_limits<T>::max());
      const std::uint64_t most_negative = std::is_signed_v<T> ? most + 1 : 0;
      if (!number.whole || number.magnitude > (number.negative ? most_negative : most))
        return false;
      value = static_cast<T>(number.negative ? 0 - number.magnitude : number.magnitude);
    } else if constexpr (std::is_same_v<T, double>) {
      value = number.real;
    } else {
      // A double has too few digits for the largest integers.
      const double exact =
          number.whole ? std::copysign(integer_rounded_to_odd(number.magnitude), number.real)
                       : number.real;
      value = std::is_same_v<T, float> ? static_cast<float>(exact) : rounded_to_odd(exact);
      if (std::isfinite(number.real) && !std::isfinite(static_cast<float>(value))) return false;
    }
    std::memcpy(to, &value, sizeof value);
    return true;
  });
}

std::string number_text(DType type, const void* number) {
  const Number value = load(type, number);
  if (!value.whole) return text("{}", value.real);
  return text("{}{}", value.negative ? "-" : "", value.magnitude);
}

}  // namespace plait::detail

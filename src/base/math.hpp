// Size arithmetic. Sizes that come from users saturate, so that a huge one is refused, not wrapped.
#pragma once

#include <cstdint>
#include <limits>

namespace plait {

inline constexpr std::uint64_t kSaturated = std::numeric_limits<std::uint64_t>::max();

constexpr std::uint64_t saturating_add(std::uint64_t a, std::uint64_t b) {
#if defined(__GNUC__)
  std::uint64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? kSaturated : sum;
#else
  return a > kSaturated - b ? kSaturated : a + b;
#endif
}

constexpr std::uint64_t saturating_multiply(std::uint64_t a, std::uint64_t b) {
#if defined(__GNUC__)
  std::uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kSaturated : product;
#else
  return (a | b) >> 32 != 0 && b != 0 && a > kSaturated / b ? kSaturated : a * b;
#endif
}

constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t step) {
  return value / step + (value % step != 0 ? 1 : 0);
}

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t step) {
  return saturating_multiply(divide_up(value, step), step);
}

template <class T>
T* pointer_at(std::uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline std::uint64_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

}  // namespace plait

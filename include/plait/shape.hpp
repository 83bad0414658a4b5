#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <type_traits>

#include <plait/api.hpp>

namespace plait {

inline constexpr std::size_t kMaxRank = 8;

/// A short list of extents or strides, stored inline. More than kMaxRank is invalid_argument.
class PLAIT_API Shape {
 public:
  /// Takes any integer type. A value past the range of int64 saturates, so it is refused where it
  /// is used rather than wrapped.
  template <class... Ints>
    requires(std::is_integral_v<Ints> && ...)
  Shape(Ints... values) {
    (push_back(saturate(values)), ...);
  }
  Shape(std::span<const std::int64_t> values) {
    for (std::int64_t value : values) push_back(value);
  }

  std::size_t size() const { return size_; }
  std::int64_t operator[](std::size_t axis) const { return values_[checked(axis)]; }
  std::int64_t& operator[](std::size_t axis) { return values_[checked(axis)]; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + size_; }

  void push_back(std::int64_t value) {
    if (size_ == kMaxRank) refuse_rank();
    values_[size_++] = value;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  template <class Int>
  static std::int64_t saturate(Int value) {
    if constexpr (std::is_unsigned_v<Int>) {
      constexpr std::uint64_t kMax = std::numeric_limits<std::int64_t>::max();
      return static_cast<std::int64_t>(std::min<std::uint64_t>(value, kMax));
    } else {
      return value;
    }
  }
  std::size_t checked(std::size_t axis) const {
    if (axis >= size_) refuse_axis(axis);
    return axis;
  }
  [[noreturn]] static void refuse_rank();
  [[noreturn]] void refuse_axis(std::size_t axis) const;

  std::array<std::int64_t, kMaxRank> values_ = {};
  std::size_t size_ = 0;
};

/// "[2, 3]".
PLAIT_API std::string to_string(const Shape& shape);

}  // namespace plait

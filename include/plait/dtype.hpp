// Element types, and the two 16-bit floats that C++20 lacks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <plait/api.hpp>

namespace plait {

/// IEEE 754 half precision. Conversion from float rounds to nearest even.
struct PLAIT_API f16 {
  std::uint16_t bits;

  f16() = default;
  f16(float value);
  operator float() const;
  static f16 from_bits(std::uint16_t bits) {
    f16 result;
    result.bits = bits;
    return result;
  }
};

/// The upper half of a float. Conversion from float rounds to nearest even.
struct PLAIT_API bf16 {
  std::uint16_t bits;

  bf16() = default;
  bf16(float value);
  operator float() const;
  static bf16 from_bits(std::uint16_t bits) {
    bf16 result;
    result.bits = bits;
    return result;
  }
};

/// `opaque` is any other trivially copyable type, such as a struct. A DataType says what is in it.
enum class DType { opaque, boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64 };

/// "f32", "bool", "opaque" and so on.
PLAIT_API std::string_view to_string(DType dtype);

/// Bytes in one element. An opaque element whose type is not known is one byte.
constexpr std::size_t size_of(DType dtype) {
  switch (dtype) {
    case DType::i16:
    case DType::u16:
    case DType::f16:
    case DType::bf16:
      return 2;
    case DType::i32:
    case DType::u32:
    case DType::f32:
      return 4;
    case DType::i64:
    case DType::u64:
    case DType::f64:
      return 8;
    default:
      return 1;
  }
}

template <class T>
constexpr DType dtype_of() {
  using U = std::remove_cv_t<T>;
  static_assert(std::is_trivially_copyable_v<U>, "a device holds only trivially copyable types");
  if constexpr (std::is_same_v<U, bool>) return DType::boolean;
  if constexpr (std::is_same_v<U, f16>) return DType::f16;
  if constexpr (std::is_same_v<U, bf16>) return DType::bf16;
  if constexpr (std::is_same_v<U, float>) return DType::f32;
  if constexpr (std::is_same_v<U, double>) return DType::f64;
  if constexpr (std::is_integral_v<U>) {
    constexpr bool kSigned = std::is_signed_v<U>;
    if (sizeof(U) == 1) return kSigned ? DType::i8 : DType::u8;
    if (sizeof(U) == 2) return kSigned ? DType::i16 : DType::u16;
    if (sizeof(U) == 4) return kSigned ? DType::i32 : DType::u32;
    if (sizeof(U) == 8) return kSigned ? DType::i64 : DType::u64;
  }
  return DType::opaque;
}

}  // namespace plait

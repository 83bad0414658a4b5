#include "array.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

#include "error.hpp"

namespace plait::cli {
namespace {

template <class T, class... Others, class Action>
auto with_one_of(DType dtype, const Action& action) {
  if constexpr (sizeof...(Others) != 0) {
    if (dtype != dtype_of<T>()) return with_one_of<Others...>(dtype, action);
  }
  return action(T{});
}

/// Calls `action` with a value of the type that holds `dtype`: a byte, if it is no number.
template <class Action>
auto with_type(DType dtype, const Action& action) {
  return with_one_of<f16, bf16, float, double, std::int8_t, std::int16_t, std::int32_t,
                     std::int64_t, std::uint64_t, std::uint32_t, std::uint16_t, std::uint8_t>(
      dtype, action);
}

/// The odd one of the floats around an inexact `value`, so that rounding again to 16 bits gives
/// what rounding once would.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const std::uint32_t too_far = std::abs(nearest) > std::abs(value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - too_far) | 1);
}

/// Empty if `value` does not fit.
template <class To, class From>
std::optional<To> narrow(From value) {
  if constexpr (std::is_integral_v<To>) {
    return std::in_range<To>(value) ? std::optional(static_cast<To>(value)) : std::nullopt;
  } else {
    const double wide = value;
    const To result = sizeof(To) == 2 ? To(round_to_odd(wide)) : static_cast<To>(wide);
    const bool overflowed = std::isinf(static_cast<double>(result)) && !std::isinf(wide);
    return overflowed ? std::nullopt : std::optional(result);
  }
}

template <class To, class From>
void convert_elements(const Array& from, Array& to) {
  for (std::size_t i = 0, size = from.size(); i < size; ++i) {
    const std::optional<To> value = narrow<To>(element_at<From>(from, i));
    if (!value) {
      refuse("element {} is {}, which does not fit {}", i, format_element(from, i),
             to_string(to.dtype));
    }
    std::memcpy(&to.data[i * sizeof(To)], &*value, sizeof(To));
  }
}

template <class T>
std::optional<T> parse(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const char* last = std::to_address(text.end());
  std::from_chars_result result = std::from_chars(std::to_address(text.begin()), last, value);
  if (text.starts_with("0x") && !text.starts_with("0x-")) {
    result = std::from_chars(&text[1] + 1, last, value, 16);
  }
  return result.ec == std::errc{} && result.ptr == last ? std::optional(value) : std::nullopt;
}

// macOS has no from_chars for doubles. strtod would also take spaces and hexadecimal.
template <>
std::optional<double> parse(std::string_view text) {
  if (text.empty() || text.find_first_of(" \t\n\v\f\rxX") != std::string_view::npos) return {};
  const std::string ended(text);
  char* last = nullptr;
  errno = 0;
  const double value = std::strtod(ended.c_str(), &last);
  const bool fits = errno != ERANGE || (value != 0 && std::isfinite(value));
  return fits && last == ended.c_str() + ended.size() ? std::optional(value) : std::nullopt;
}

template <class T>
T parse_number(std::string_view text, DType dtype) {
  constexpr double kExactIntegers = 0x1p53;
  const std::optional<double> real = parse<double>(text);
  std::optional<T> value;
  if constexpr (std::is_integral_v<T>) {
    if (const auto whole = parse<std::int64_t>(text)) {
      value = narrow<T>(*whole);
    } else if (const auto large = parse<std::uint64_t>(text)) {
      value = narrow<T>(*large);
    } else if (!real || *real != std::trunc(*real)) {
      refuse("'{}' is not a whole number, which {} needs", text, to_string(dtype));
    } else if (std::abs(*real) < kExactIntegers) {
      value = narrow<T>(static_cast<std::int64_t>(*real));
    }
  } else {
    if (!real) refuse("'{}' is not a number that {} can hold", text, to_string(dtype));
    value = narrow<T>(*real);
  }
  if (!value) refuse("{} does not fit {}", text, to_string(dtype));
  return *value;
}

}  // namespace

std::size_t bytes_of(std::span<const std::int64_t> shape, std::size_t item_bytes) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return 0;
  auto bytes = static_cast<std::int64_t>(item_bytes);
  for (const std::int64_t extent : shape) {
    if (extent > 0 && bytes > INT64_MAX / extent) refuse("its shape is too large for memory");
    bytes *= extent;
  }
  return bytes;
}

Kind kind_of(DType dtype) {
  if (dtype == DType::opaque) return Kind::opaque;
  if (dtype == DType::boolean) return Kind::boolean;
  return with_type(dtype, [](auto zero) {
    return std::is_integral_v<decltype(zero)> ? Kind::integer : Kind::floating;
  });
}

std::string numpy_name(DType dtype) {
  if (dtype == DType::opaque) return "records";
  if (dtype == DType::boolean) return "bool";
  const char letter = to_string(dtype).front();
  const char* family = letter == 'i' ? "int" : letter == 'u' ? "uint" : "float";
  return fmt::format("{}{}", family, dtype == DType::bf16 ? 32 : 8 * size_of(dtype));
}

Array convert(const Array& array, DType dtype) {
  Array result{dtype, size_of(dtype), array.shape, {}};
  result.data.resize(array.size() * result.item_bytes);
  with_type(array.dtype, [&]<class From>(From) {
    with_type(dtype, [&]<class To>(To) {
      if constexpr (std::is_integral_v<From> == std::is_integral_v<To>) {
        convert_elements<To, From>(array, result);
      } else {
        refuse("{} does not convert to {}", to_string(array.dtype), to_string(dtype));
      }
    });
  });
  return result;
}

std::vector<std::byte> parse_element(std::string_view text, DType dtype) {
  if (dtype == DType::boolean) {
    if (text == "true" || text == "True" || text == "1") return {std::byte{1}};
    if (text == "false" || text == "False" || text == "0") return {std::byte{0}};
    refuse("'{}' is neither true nor false", text);
  }
  return with_type(dtype, [&]<class T>(T) {
    const T value = parse_number<T>(text, dtype);
    const auto bytes = std::as_bytes(std::span(&value, 1));
    return std::vector(bytes.begin(), bytes.end());
  });
}

std::string format_element(const Array& array, std::size_t index) {
  if (array.dtype == DType::boolean) return array.data[index] != std::byte{0} ? "true" : "false";
  return with_type(array.dtype, [&]<class T>(T) {
    using Shown = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    return fmt::format("{}", static_cast<Shown>(element_at<T>(array, index)));
  });
}

}  // namespace plait::cli

// A kernel's parameters, as reflection finds them or as a KernelDesc declares them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include <plait/api.hpp>
#include <plait/data_type.hpp>
#include <plait/dtype.hpp>

namespace plait {

/// write may read too. accumulate is a write by commuting atomics: such uses need no mutual order.
enum class Access { read, write, accumulate };

/// What a parameter takes, if that is neither a buffer nor a value.
enum class ObjectKind : std::uint8_t { none, texture, sampler, structure };

enum class Dimension : std::uint8_t { d2, d2_array, cube, cube_array, d3 };

struct Parameter {
  std::string name;
  std::optional<Access> access;  ///< Empty for a value passed by copy.
  /// The scalar type, also of a vector or matrix; opaque for a struct. A buffer of opaque one-byte
  /// elements takes any dense view as raw bytes.
  DType dtype = DType::opaque;
  std::size_t size = 0;  ///< Of one element, or of the value.
  std::size_t rank = 0;  ///< N of a Tensor<T, N>, which takes strided views; otherwise 0.
  /// An object is read, but for a storage texture, which is written. A texture's `dtype` and `size`
  /// are those of its element: f32 and 16 for a float4.
  ObjectKind object = ObjectKind::none;
  Dimension dimension = Dimension::d2;  ///< Of a texture.
  bool depth = false;  ///< A texture that must have a depth format, or a sampler that compares.
  bool multisampled = false;
  std::uint32_t inputs = 0, outputs = 0;  ///< Of an MlpLayer<T, Inputs, Outputs>; otherwise 0.
  /// A buffer of a built-in operation, which takes a view of any type and layout. Its size is 0.
  bool any_view = false;
  /// Of an element or a value that is a struct, an array, a vector or a matrix. It is empty for the
  /// others, and in bundles of format version 1.
  DataType type = {};
};

namespace detail {

template <class T>
Parameter parameter_of(std::string name, std::optional<Access> access) {
  Parameter parameter = {std::move(name), access, dtype_of<T>(), sizeof(T)};
  if constexpr (kHasParts<std::remove_cv_t<T>>) parameter.type = parts_of<T>();
  return parameter;
}

}  // namespace detail

template <class T>
Parameter reads(std::string name) {
  return detail::parameter_of<T>(std::move(name), Access::read);
}
template <class T>
Parameter writes(std::string name) {
  return detail::parameter_of<T>(std::move(name), Access::write);
}
template <class T>
Parameter value(std::string name) {
  return detail::parameter_of<T>(std::move(name), std::nullopt);
}

enum class Stage : std::uint8_t {
  compute,
  vertex,
  fragment,
  ray_generation,
  miss,
  closest_hit,
  any_hit,
  intersection,
  callable,
};

/// The enumerator's name.
PLAIT_API std::string_view to_string(Stage stage);
PLAIT_API std::string_view to_string(Dimension dimension);

/// The value of an `extern static const` in a Slang kernel. It converts to the declared type if it
/// fits.
struct Constant {
  std::string name;
  std::variant<bool, std::int32_t, std::uint32_t, float, std::int64_t, std::uint64_t, double> value;
};

inline constexpr std::size_t kMaxArguments = 31;
inline constexpr std::size_t kMaxValueBytes = 4096;  ///< All of a dispatch's values together.

}  // namespace plait

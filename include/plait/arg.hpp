// Arguments of a dispatch. An Arg owns its buffer or value, so it can be stored. Commands::dispatch
// goes through the borrowing ArgView instead, and so copies no handle and allocates nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <plait/buffer.hpp>
#include <plait/data_type.hpp>
#include <plait/dtype.hpp>
#include <plait/object.hpp>

namespace plait {

class Arg;
class MlpLayer;

namespace detail {

enum ArgFlag : std::uint8_t {
  kPerThread = 1,
  kAccumulating = 2,
  kAliased = 4,
  kObject = 8,
  kLayer = 16,
  kTyped = 32  ///< Only of a value, so it never reaches the flags of an operand.
};

}  // namespace detail

/// An argument that is borrowed, for Commands::dispatch_views. It is a plain struct, so an array of
/// them costs nothing until it is filled.
struct ArgView {
  /// Of a buffer, an object, a number, a plain struct or an Arg, which must outlive the view.
  template <class T>
  static ArgView of(const T& argument) {
    if constexpr (std::is_same_v<T, ArgView>) {
      return argument;
    } else if constexpr (std::is_same_v<T, Arg> || std::is_same_v<T, MlpLayer>) {
      return argument.view();
    } else if constexpr (std::is_base_of_v<AnyBuffer, T>) {
      return {&argument, nullptr, 0, DType::opaque, 0, {}};
    } else if constexpr (std::is_base_of_v<detail::ObjectHandle, T>) {
      const detail::ObjectHandle* object = &argument;
      return {nullptr, object, 0, DType::opaque, detail::kObject, {}};
    } else if constexpr (std::is_enum_v<T>) {
      return {nullptr, &argument, sizeof(T), dtype_of<std::underlying_type_t<T>>(), 0, {}};
    } else {
      static_assert(!std::is_pointer_v<T> && std::is_trivially_copyable_v<T>,
                    "an argument is a buffer, a texture, a sampler, a number or a plain struct");
      if constexpr (detail::kHasParts<T>) {
        return bytes(std::as_bytes(std::span(&argument, 1)), detail::parts_of<T>());
      } else {
        return {nullptr, &argument, sizeof(T), dtype_of<T>(), 0, {}};
      }
    }
  }
  /// A value of exactly the parameter's size.
  static ArgView bytes(std::span<const std::byte> value) {
    return {nullptr, value.data(), value.size(), DType::opaque, 0, {}};
  }
  /// A value of that type, which must outlive the view too. Its fields go to the parameter's by
  /// name.
  static ArgView bytes(std::span<const std::byte> value, const DataType& type) {
    return {nullptr, value.data(), value.size(), DType::opaque, detail::kTyped, &type};
  }
  static ArgView bytes(std::span<const std::byte> value, const DataType&& type) = delete;

  const AnyBuffer* buffer;  ///< Null for a value.
  const void* value;        ///< With kObject, an ObjectHandle.
  std::size_t size;
  DType dtype;  ///< Of a number; opaque for a value that is taken as bytes.
  std::uint8_t flags;
  const DataType* type;  ///< With kTyped.
};

/// A buffer, an object such as a texture, or a value. Numbers convert to the parameter's type if
/// they fit, and throw if not.
class Arg {
 public:
  template <class T>
  Arg(const T& argument) {
    const ArgView source = ArgView::of(argument);
    is_buffer_ = source.buffer != nullptr;
    if (is_buffer_) buffer_ = *source.buffer;
    flags_ = source.flags;
    if (is_object()) object_ = *static_cast<const detail::ObjectHandle*>(source.value);
    const auto* bytes = static_cast<const std::byte*>(source.value);
    value_.assign(bytes, bytes + source.size);
    dtype_ = source.dtype;
    if ((flags_ & detail::kTyped) != 0) type_ = *source.type;
  }
  /// A value of exactly the parameter's size.
  static Arg bytes(std::span<const std::byte> value) {
    Arg result;
    result.value_.assign(value.begin(), value.end());
    return result;
  }
  /// A value of that type. Its fields go to the parameter's by name.
  static Arg bytes(std::span<const std::byte> value, DataType type) {
    return ArgView::bytes(value, type);
  }
  std::string_view name() const { return name_; }  ///< Empty unless named() gave it one.

 private:
  friend struct ArgView;
  friend Arg named(std::string parameter, Arg argument);
  friend Arg per_thread(Arg buffer);
  friend Arg accumulating(Arg buffer);
  friend Arg aliased(Arg buffer);

  Arg() = default;
  bool is_object() const { return (flags_ & detail::kObject) != 0; }
  ArgView view() const {
    if (is_object()) return {nullptr, &object_, 0, DType::opaque, flags_, {}};
    return {is_buffer_ ? &buffer_ : nullptr, value_.data(), value_.size(), dtype_, flags_, &type_};
  }

  std::string name_;
  AnyBuffer buffer_;
  detail::ObjectHandle object_;
  std::vector<std::byte> value_;
  DataType type_;
  DType dtype_ = DType::opaque;
  bool is_buffer_ = false;
  std::uint8_t flags_ = 0;
};

/// The argument for the parameter of that name, such as "scale" or "material.weights". Named
/// arguments follow the others, in any order.
inline Arg named(std::string parameter, Arg argument) {
  argument.name_ = std::move(parameter);
  return argument;
}

namespace detail {

template <class... Args>
inline constexpr bool kMayBeNamed = (std::is_same_v<Args, Arg> || ...);

template <class T>
std::string_view name_of_argument([[maybe_unused]] const T& argument) {
  if constexpr (std::is_same_v<T, Arg>) return argument.name();
  return {};
}

}  // namespace detail

// These three mark a buffer, and may be nested.

/// Refused unless the buffer has one element for each thread.
inline Arg per_thread(Arg buffer) {
  buffer.flags_ |= detail::kPerThread;
  return buffer;
}
/// Access::accumulate: the kernel changes the buffer only by atomics that commute.
inline Arg accumulating(Arg buffer) {
  buffer.flags_ |= detail::kAccumulating;
  return buffer;
}
/// The buffer may partly overlap another argument; the kernel copes.
inline Arg aliased(Arg buffer) {
  buffer.flags_ |= detail::kAliased;
  return buffer;
}

}  // namespace plait

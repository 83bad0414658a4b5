// Arguments of a dispatch. An Arg owns its buffer or value, so it can be stored. Commands::dispatch
// goes through the borrowing ArgView instead, and so copies no handle and allocates nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include <plait/buffer.hpp>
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
  kLayer = 16
};

struct ArgView {
  const AnyBuffer* buffer = nullptr;  ///< Null for a value.
  const void* value = nullptr;        ///< With kObject, an ObjectHandle.
  std::size_t size = 0;
  DType dtype = DType::opaque;  ///< Of a number; opaque for a value that is taken as bytes.
  std::uint8_t flags = 0;
};

template <class T>
ArgView view_of(const T& argument) {
  if constexpr (std::is_same_v<T, Arg> || std::is_same_v<T, MlpLayer>) {
    return argument.view();
  } else if constexpr (std::is_base_of_v<AnyBuffer, T>) {
    return {.buffer = &argument};
  } else if constexpr (std::is_base_of_v<ObjectHandle, T>) {
    return {.value = static_cast<const ObjectHandle*>(&argument), .flags = kObject};
  } else if constexpr (std::is_enum_v<T>) {
    return {.value = &argument, .size = sizeof(T), .dtype = dtype_of<std::underlying_type_t<T>>()};
  } else {
    static_assert(!std::is_pointer_v<T> && std::is_trivially_copyable_v<T>,
                  "an argument is a buffer, a texture, a sampler, a number or a plain struct");
    return {.value = &argument, .size = sizeof(T), .dtype = dtype_of<T>()};
  }
}

}  // namespace detail

/// A buffer, an object such as a texture, or a value. Numbers convert to the parameter's type if
/// they fit, and throw if not.
class Arg {
 public:
  template <class T>
  Arg(const T& argument) {
    const detail::ArgView source = detail::view_of(argument);
    is_buffer_ = source.buffer != nullptr;
    if (is_buffer_) buffer_ = *source.buffer;
    flags_ = source.flags;
    if (is_object()) object_ = *static_cast<const detail::ObjectHandle*>(source.value);
    const auto* bytes = static_cast<const std::byte*>(source.value);
    value_.assign(bytes, bytes + source.size);
    dtype_ = source.dtype;
  }
  /// A value of exactly the parameter's size.
  static Arg bytes(std::span<const std::byte> value) {
    Arg result;
    result.value_.assign(value.begin(), value.end());
    return result;
  }

 private:
  template <class T>
  friend detail::ArgView detail::view_of(const T&);
  friend Arg per_thread(Arg buffer);
  friend Arg accumulating(Arg buffer);
  friend Arg aliased(Arg buffer);

  Arg() = default;
  bool is_object() const { return (flags_ & detail::kObject) != 0; }
  detail::ArgView view() const {
    if (is_object()) return {.value = &object_, .flags = flags_};
    return {is_buffer_ ? &buffer_ : nullptr, value_.data(), value_.size(), dtype_, flags_};
  }

  AnyBuffer buffer_;
  detail::ObjectHandle object_;
  std::vector<std::byte> value_;
  DType dtype_ = DType::opaque;
  bool is_buffer_ = false;
  std::uint8_t flags_ = 0;
};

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

// Crossing between C and C++: exceptions become statuses, and what C cannot check is checked.
// Everything else is validated by the C++ API, which is all of Plait that this folder uses.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>

#include "c/handles.hpp"

#include "base/sizes.hpp"

namespace plait::c {

/// A mistake that only C lets one make. Its message is given the function's name.
struct Refusal : Error {
  using Error::Error;
};

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(fmt::format_string<Args...> format,
                                                   Args&&... args) {
  throw Refusal(Errc::invalid_argument, fmt::format(format, std::forward<Args>(args)...));
}

plait_status status_of(Errc code);
/// Calls a user's function, and throws if it returns a failure.
void call_back(const char* what, const std::function<plait_status()>& function);
/// Makes the exception being handled this thread's last error.
plait_status report(const char* function) noexcept;

template <class Body>
plait_status guarded(const char* function, const Body& body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return PLAIT_OK;
    } else {
      return body();
    }
  } catch (...) {
    return report(function);
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse("`{}` is null", name);
  return pointer;
}

/// The same as guarded, for a body that returns a new handle.
template <class T, class Body>
plait_status giving(const char* function, T** out, const Body& body) noexcept {
  if (out != nullptr) *out = nullptr;
  return guarded(function, [&] {
    if (out == nullptr) refuse("the place for the new {} is null", +T::kType);
    *out = body();
  });
}

template <class T>
bool is_valid(const T* handle) {
  return handle != nullptr && static_cast<const Handle*>(handle)->type == T::kType;
}

[[noreturn]] void refuse_handle(const Handle* handle, std::string_view name, const char* wanted);

/// The C++ object of a handle.
template <class T>
auto& held(T* handle, const char* name) {
  if (!is_valid(handle)) refuse_handle(handle, name, T::kType);
  return handle->value;
}

/// The same for one in an array, where `name` has a place for its index.
template <class T>
auto& held(T* handle, fmt::format_string<std::size_t&> name, std::size_t index) {
  if (!is_valid(handle)) refuse_handle(handle, fmt::format(name, index), T::kType);
  return handle->value;
}

template <class T>
std::span<T> array_of(T* first, std::uint64_t count, const char* name) {
  if (first == nullptr && count != 0) refuse("`{}` is null, but its length is {}", name, count);
  if (count > PTRDIFF_MAX / sizeof(T)) refuse("`{}` cannot have the length {}", name, count);
  return {first, to_size(count)};
}

inline std::span<const std::byte> bytes_of(const void* data, std::uint64_t size, const char* name) {
  return array_of(static_cast<const std::byte*>(data), size, name);
}

inline bool flag_of(std::uint32_t value, const char* name) {
  if (value > 1) refuse("`{}` is {}, but must be 0 or 1", name, value);
  return value != 0;
}

Shape shape_of(const std::int64_t* values, std::uint32_t rank, const char* name);
DType dtype_from(plait_dtype dtype);

/// The struct_size of a struct whose first release had `least` bytes.
std::size_t struct_size_of(const void* given, std::size_t least, const char* name);
/// Refuses a struct of a later release that sets a field past the `known` bytes.
void require_known(const void* given, std::size_t known, const char* name);

/// Null is all defaults. When a struct grows, pass its first size as `least`, here and below.
template <class T>
T read_struct(const T* given, const char* name, std::size_t least = sizeof(T)) {
  T result = {};
  if (given == nullptr) return result;
  std::memcpy(&result, given, std::min(struct_size_of(given, least, name), sizeof(T)));
  require_known(given, sizeof(T), name);
  return result;
}

/// Fields of a later release become zero, and struct_size stays.
template <class T>
void write_struct(T value, T* to, const char* name, std::size_t least = sizeof(T)) {
  value.struct_size = struct_size_of(required(to, name), least, name);
  std::memset(to, 0, value.struct_size);
  std::memcpy(to, &value, std::min<std::size_t>(value.struct_size, sizeof(T)));
}

/// Drops `user` with its last copy, or at once if it throws. So make it before anything can fail.
std::shared_ptr<void> owner_of(void* user, plait_drop_fn drop);

}  // namespace plait::c

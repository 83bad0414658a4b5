#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <plait/api.hpp>
#include <plait/dtype.hpp>

namespace plait {
namespace hal {
struct Signature;
}

/// One slice of a dispatch handed to a C++ kernel: threads [begin, end) of its grid, which is
/// numbered with x fastest. Slices of one dispatch run at the same time on several threads. Each
/// starts at a multiple of the group's size.
struct PLAIT_API CpuCall {
  std::size_t begin, end;
  const hal::Signature* signature;
  const std::byte* arguments;

  /// The whole view that was passed. Throws unless T is the declared type, const or not. A
  /// parameter that is declared as read must not be written.
  template <class T>
  std::span<T> buffer(std::size_t parameter) const {
    const auto bytes = buffer_bytes(parameter, dtype_of<T>(), sizeof(T));
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  template <class T>
  T value(std::size_t parameter) const {
    T result;
    std::memcpy(&result, value_bytes(parameter, dtype_of<T>(), sizeof(T)), sizeof(T));
    return result;
  }
  /// The grid's threads along each axis.
  std::array<std::uint32_t, 3> extent() const;

 private:
  std::span<std::byte> buffer_bytes(std::size_t parameter, DType, std::size_t size) const;
  const std::byte* value_bytes(std::size_t parameter, DType, std::size_t size) const;
};

}  // namespace plait

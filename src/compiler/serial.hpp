// Plain data to bytes and back, for the cache, for bundles and for talking to the compiler process.
//
// Integers and enumerations are little-endian at their own width, a bool is one byte, and a string
// or vector is a 32-bit count and its elements. A struct is its fields in the order that a function
// `fields(archive, value)`, declared in this namespace, lists them; it serves both directions.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "base/error.hpp"
#include "compiler/strings.hpp"

namespace plait::compiler {

static_assert(std::endian::native == std::endian::little);

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class Writer {
 public:
  template <class... T>
  void operator()(const T&... values) {
    (put(values), ...);
  }
  std::string bytes;

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (Number<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires(T copy) { copy.resize(0); }) {
      put(static_cast<std::uint32_t>(value.size()));
      if constexpr (sizeof(value[0]) == 1) {
        bytes.append(reinterpret_cast<const char*>(value.data()), value.size());
      } else {
        for (const auto& element : value) put(element);
      }
    } else {
      fields(*this, const_cast<T&>(value));
    }
  }
};

/// Throws io on data that ends early.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <class... T>
  void operator()(T&... values) {
    (get(values), ...);
  }
  std::string_view take(std::size_t size) {
    if (size > rest_.size()) fail(Errc::io, "the data is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  std::string_view rest() const { return rest_; }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = take(1)[0] != 0;
    } else if constexpr (Number<T>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else if constexpr (requires { value.resize(0); }) {
      std::uint32_t count = 0;
      get(count);
      value.clear();
      if constexpr (sizeof(value[0]) == 1) {
        const auto* first = reinterpret_cast<const typename T::value_type*>(take(count).data());
        value.assign(first, first + count);
      } else {
        while (value.size() < count) get(value.emplace_back());
      }
    } else {
      fields(*this, value);
    }
  }

  std::string_view rest_;
};

template <class... T>
std::string encode(const T&... values) {
  Writer writer;
  writer(values...);
  return std::move(writer.bytes);
}

template <class T>
T decode(std::string_view bytes) {
  T value{};
  Reader reader(bytes);
  reader(value);
  return value;
}

template <class Archive, class T, std::size_t N>
void fields(Archive& archive, std::array<T, N>& values) {
  for (T& value : values) archive(value);
}

template <class Archive>
void fields(Archive& archive, hal::Varying& varying) {
  static_assert(sizeof(DType) == 4, "bundles hold it");
  archive(varying.name, varying.semantic, varying.location, varying.dtype, varying.lanes);
}

// Bundles hold these, so their encodings never change. serial.cpp spells them out. Reading throws
// io for anything that the compiler could not have written.
void fields(Writer& writer, const Constant& constant);
void fields(Reader& reader, Constant& constant);
void fields(Writer& writer, const DataType& type);
void fields(Reader& reader, DataType& type);
void fields(Writer& writer, const hal::Signature& signature);
void fields(Reader& reader, hal::Signature& signature);
void fields(Writer& writer, const hal::Artifact& artifact);
void fields(Reader& reader, hal::Artifact& artifact);

/// Without the white space that means nothing.
std::string canonical_name(std::string_view name);

/// Such as "add<half> N=4". Equal for constants in any order, and for 4, 4u, 4.0f and 4.0.
std::string specialisation_key(std::string_view name, std::vector<Constant> constants);

}  // namespace plait::compiler

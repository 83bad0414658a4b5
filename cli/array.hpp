// Arrays on the host, and conversion between their element types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <plait/data_type.hpp>
#include <plait/dtype.hpp>

namespace plait::cli {

/// Row-major and little-endian.
struct Array {
  DType dtype = DType::opaque;
  std::size_t item_bytes = 1;
  std::vector<std::int64_t> shape;
  std::vector<std::byte> data;
  std::string record = {};  ///< Of an opaque array: its fields, as a .npy header spells them.
  DataType type = {};       ///< Of records.

  std::size_t size() const { return data.size() / item_bytes; }
};

template <class T>
T element_at(const Array& array, std::size_t index) {
  T value;
  std::memcpy(&value, &array.data[index * sizeof value], sizeof value);
  return value;
}

/// The bytes that `shape` takes. Throws if no machine could hold them.
std::size_t bytes_of(std::span<const std::int64_t> shape, std::size_t item_bytes);

enum class Kind { opaque, boolean, integer, floating };
Kind kind_of(DType dtype);

/// "float32" and so on.
std::string numpy_name(DType dtype);

/// To a type of the same kind. Floats round to nearest; throws at a value that does not fit.
Array convert(const Array& array, DType dtype);

/// One element of `dtype`. Throws unless `text` is a number that fits.
std::vector<std::byte> parse_element(std::string_view text, DType dtype);

/// Text that reads back as the same element.
std::string format_element(const Array& array, std::size_t index);

}  // namespace plait::cli

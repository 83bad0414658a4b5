#include "base/data_type.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/math.hpp"
#include "base/sizes.hpp"

namespace plait {

using detail::DataTypeParts;
using detail::DataTypeState;

namespace {

constexpr std::size_t kMaxTypeBytes = std::size_t{1} << 30;

std::size_t hash_of_type(const DataTypeParts& parts) {
  std::size_t hash = std::hash<std::string>()(parts.name);
  const auto add = [&](std::size_t value) { hash = hash * 1000003 + value; };
  add(parts.size);
  add(parts.count);
  for (const Field& field : parts.fields) add(std::hash<std::string>()(field.name) + field.offset);
  return hash;
}

}  // namespace

const DataTypeState& DataTypeState::of(DataType type) {
  if (!type) fail(Errc::invalid_argument, "the data type is an empty handle");
  return *type.state_;
}

DataType DataTypeState::intern(DataTypeParts parts) {
  if (parts.size == 0 || parts.size > kMaxTypeBytes) {
    fail(Errc::invalid_argument, "a data type has 1 to {} bytes, not {}", kMaxTypeBytes,
         parts.size);
  }
  if (parts.depth > detail::kMaxTypeDepth) {
    fail(Errc::invalid_argument, "structs and arrays nest at most {} deep", detail::kMaxTypeDepth);
  }
  static std::array<detail::GrowingList<DataTypeState>, 1021> buckets;
  DataType type;
  type.state_ = &buckets[hash_of_type(parts) % buckets.size()].find_or_add(
      [&](const DataTypeParts& known) { return known == parts; },
      [&] { return DataTypeState{parts}; });
  return type;
}

DataType DataType::number(DType dtype) {
  return DataTypeState::intern({.size = size_of(dtype), .dtype = dtype, .scalar = dtype});
}

DataType DataType::bytes(std::size_t size) { return DataTypeState::intern({.size = size}); }

DataType DataType::array(DataType element, std::size_t count, std::size_t stride) {
  const DataTypeState& inner = DataTypeState::of(element);
  if (stride == 0) stride = inner.size;
  if (stride < inner.size) {
    fail(Errc::invalid_argument, "an array of {} cannot have a stride of {} bytes",
         to_string(element), stride);
  }
  return DataTypeState::intern({.size = to_size(saturating_multiply(count, stride)),
                                .dtype = inner.dtype,
                                .element = element,
                                .count = count,
                                .stride = stride,
                                .scalar = inner.scalar,
                                .depth = inner.depth + 1});
}

DataType DataType::structure(std::string name, std::size_t size, std::vector<Field> fields) {
  std::ranges::stable_sort(fields, {}, &Field::offset);
  DataTypeParts parts = {.size = size, .name = std::move(name)};
  std::set<std::string_view> names;
  std::size_t end = 0;
  for (const Field& field : fields) {
    const auto require = [&](bool holds, const char* fault) {
      if (holds) return;
      fail(Errc::invalid_argument, "field '{}' of the struct '{}' {}", field.name, parts.name,
           fault);
    };
    require(static_cast<bool>(field.type), "has no type");
    const DataTypeState& inner = DataTypeState::of(field.type);
    require(field.offset >= end, "overlaps the one before it");
    require(field.name.empty() || names.insert(field.name).second, "is listed twice");
    parts.scalar = end == 0 || parts.scalar == inner.scalar ? inner.scalar : DType::opaque;
    parts.depth = std::max(parts.depth, inner.depth + 1);
    end = to_size(saturating_add(field.offset, inner.size));
    require(end <= size, "reaches past its end");
  }
  parts.fields = std::move(fields);
  return DataTypeState::intern(std::move(parts));
}

std::size_t DataType::size() const { return DataTypeState::of(*this).size; }
DType DataType::dtype() const { return DataTypeState::of(*this).dtype; }
DataType DataType::element() const { return DataTypeState::of(*this).element; }
std::size_t DataType::count() const { return DataTypeState::of(*this).count; }
std::size_t DataType::stride() const { return DataTypeState::of(*this).stride; }
std::string_view DataType::name() const { return DataTypeState::of(*this).name; }
std::span<const Field> DataType::fields() const { return DataTypeState::of(*this).fields; }

std::string_view to_string(DType dtype) {
  static constexpr std::array kNames = {"opaque", "bool", "i8",  "u8",  "i16",  "u16", "i32",
                                        "u32",    "i64",  "u64", "f16", "bf16", "f32", "f64"};
  const auto index = static_cast<std::size_t>(dtype);
  return index < kNames.size() ? kNames[index] : "unknown";
}

std::string to_string(DataType type) {
  std::string axes;
  for (; type.element(); type = type.element()) {
    axes += type.stride() == type.element().size()
                ? text("[{}]", type.count())
                : text("[{}, {} bytes apart]", type.count(), type.stride());
  }
  if (type.dtype() != DType::opaque) return std::string(to_string(type.dtype())) + axes;
  if (type.fields().empty()) return text("{} bytes{}", type.size(), axes);
  std::string fields;
  for (const Field& field : type.fields()) {
    fields += text("{}{}{}{} at {}", fields.empty() ? "" : ", ", field.name,
                   field.name.empty() ? "" : ": ", to_string(field.type), field.offset);
  }
  return text("{}{}{{{}; {} bytes}}{}", type.name(), type.name().empty() ? "" : " ", fields,
              type.size(), axes);
}

}  // namespace plait

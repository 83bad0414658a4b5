#include "base/foreign_parameters.hpp"

#include <algorithm>
#include <set>

#include "base/data_type.hpp"
#include "base/error.hpp"
#include "base/math.hpp"
#include "base/sizes.hpp"

namespace plait {
namespace {

// A struct can hold another twice, so only its size bounds the time that comparing takes.
constexpr std::uint64_t kMostDescribedBytes = 1 << 16;

bool can_be_part(DataType type) {
  return type && detail::DataTypeState::of(type).depth + 1 < detail::kMaxTypeDepth;
}

}  // namespace

DataType array_if_known(DataType element, std::uint64_t count, std::uint64_t stride) {
  if (!can_be_part(element) || count == 0 || stride < element.size() ||
      saturating_multiply(count, stride) > kMostDescribedBytes) {
    return {};
  }
  return DataType::array(element, to_size(count), to_size(stride));
}

DataType struct_if_known(std::string name, std::uint64_t size, std::vector<Field> fields) {
  if (fields.empty() || size > kMostDescribedBytes) return {};
  std::ranges::sort(fields, {}, &Field::offset);
  std::set<std::string> names = {""};
  bool named = true;
  std::size_t end = 0;
  for (const Field& field : fields) {
    if (!can_be_part(field.type) || field.offset < end) return {};
    end = field.offset + field.type.size();
    named = names.insert(field.name).second && named;
  }
  if (end > size) return {};
  for (Field& field : fields) {
    if (!named) field.name.clear();
  }
  return DataType::structure(std::move(name), to_size(size), std::move(fields));
}

DataType padded_to(DataType type, std::size_t size) {
  if (!type) return {};
  if (type.element()) return type.size() == size ? type : DataType();
  const std::span<const Field> fields = type.fields();
  return struct_if_known(std::string(type.name()), size, {fields.begin(), fields.end()});
}

void compare_fields(const Parameter& declared, DataType in_code) {
  const DataType wanted = padded_to(in_code, declared.size);
  if (!declared.type || declared.type.fields().empty() || !wanted || wanted.element()) return;
  const std::string& reason = detail::match_fields(declared.type, wanted).cannot_share;
  if (reason.empty()) return;
  fail(Errc::invalid_argument, "its code has {} for parameter '{}', but in the declared type {}",
       to_string(wanted), declared.name, reason);
}

void make_names_unique(std::vector<Parameter>& parameters) {
  std::set<std::string> taken = {""};
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    std::string& name = parameters[index].name;
    while (!taken.insert(name).second) name = text("{}_{}", name.empty() ? "arg" : name, index);
  }
}

}  // namespace plait

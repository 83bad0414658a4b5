// What the entry point of a foreign shader takes from outside. Errors do not name the kernel.
#pragma once

#include <array>
#include <vector>

#include <plait/parameter.hpp>

#include "base/wgsl/shader.hpp"

namespace plait::wgsl {

/// Throws invalid_argument if there is no compute entry point of this name.
const Declaration& find_entry(const Shader& shader, std::string_view name);
bool is_entry_point(const Declaration& declaration);
std::array<std::uint32_t, 3> group_size_of(const Shader& shader, const Declaration& entry);

struct Resource {
  enum class Kind : std::uint8_t { buffer, values, object };

  const Declaration* variable = nullptr;
  Kind kind = Kind::buffer;
  std::int64_t group = 0, binding = 0;
  bool used = false;
};
/// In the order of groups and bindings. Of variables with the same numbers it has the one that
/// `entry` uses, or else the first.
std::vector<Resource> resources_of(const Shader& shader, const Declaration& entry);

/// One element of a buffer, whether its variable is an array, wraps one, or is one element. An
/// array of `declared_size` bytes is one element.
const Type& element_of(const Type& buffer, std::size_t declared_size);
/// The members of a uniform struct, or a uniform of any other type itself.
std::vector<Type::Member> values_in(Shader& shader, const Declaration& uniform);

/// What a caller would have had to declare.
std::vector<Parameter> parameters_of(Shader& shader, const Declaration& entry, bool guards_edge);

}  // namespace plait::wgsl

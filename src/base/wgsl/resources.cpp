#include "base/wgsl/resources.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/foreign_parameters.hpp"
#include "base/sizes.hpp"

namespace plait::wgsl {
namespace {

Parameter plain_parameter(std::string_view name, std::optional<Access> access, const Type& type,
                          std::uint64_t size) {
  return {.name = std::string(name),
          .access = access,
          .dtype = type.dtype,
          .size = to_size(size),
          .type = padded_to(type.described, to_size(size))};
}

Parameter buffer_parameter(Shader& shader, const Declaration& variable) {
  const Access access = matches(variable.space, 2, "read_write") ? Access::write : Access::read;
  const Type& element = element_of(shader.type(variable.type), 0);
  const Type& last = element.members.empty() ? element : *element.members.back().type;
  if (last.kind == Type::Kind::array && last.count == 0) {
    return {std::string(variable.name), access, DType::opaque, 1};
  }
  return plain_parameter(variable.name, access, element, element.layout.stride());
}

bool take_prefix(std::string_view& name, std::string_view prefix) {
  const bool has = name.starts_with(prefix);
  if (has) name.remove_prefix(prefix.size());
  return has;
}

/// Returns whether Plait has such a texture.
bool read_texture(Shader& shader, Tokens type, Parameter& texture) {
  std::string_view name = type[0].text;
  if (!take_prefix(name, "texture_")) return false;
  const bool stores = take_prefix(name, "storage_");
  texture.depth = take_prefix(name, "depth_");
  texture.multisampled = take_prefix(name, "multisampled_");
  using enum Dimension;
  static const std::map<std::string_view, Dimension> kDimensions = {
      {"2d", d2}, {"2d_array", d2_array}, {"3d", d3}, {"cube", cube}, {"cube_array", cube_array}};
  if (!kDimensions.contains(name) || (!texture.depth && type.size() < (stores ? 6 : 4))) {
    return false;
  }
  texture.dimension = kDimensions.at(name);
  texture.dtype = texture.depth || stores ? DType::f32 : shader.type(type.subspan(2, 1)).dtype;
  texture.size = texture.depth ? 4 : 16;
  if (!stores) return true;
  const std::string_view format = type[2].text;
  texture.access = Access::write;
  texture.size = 4 * std::min<std::size_t>(format.find_first_of("0123456789"), 4);
  if (format == "r32uint") texture.dtype = DType::u32;
  return format == "r32uint" || (!format.ends_with("int") && format.size() > 2 &&
                                 (texture.size == 4 || texture.size == 8 || texture.size == 16));
}

Parameter object_parameter(Shader& shader, const Declaration& variable) {
  Parameter object = {.name = std::string(variable.name), .access = Access::read};
  const Tokens type = variable.type;
  object.depth = matches(type, 0, "sampler_comparison");
  object.object =
      object.depth || matches(type, 0, "sampler") ? ObjectKind::sampler : ObjectKind::texture;
  if (object.object == ObjectKind::texture &&
      (type.empty() || !read_texture(shader, type, object))) {
    fail(
        Errc::unsupported,
        "'{}' is a {}; textures are 2D, 2D arrays, multisampled 2D, cubes, cube arrays and 3D, and "
        "storage textures hold floats or r32uint",
        variable.name, spelling(type));
  }
  return object;
}

}  // namespace

bool is_entry_point(const Declaration& declaration) {
  const auto& attributes = declaration.attributes;
  return attributes.contains("compute") || attributes.contains("vertex") ||
         attributes.contains("fragment");
}

const Declaration& find_entry(const Shader& shader, std::string_view name) {
  std::vector<const Declaration*> all;
  std::string names;
  for (const Declaration& each : shader.declarations()) {
    const auto& attributes = each.attributes;
    if (!attributes.contains("compute") || !attributes.contains("workgroup_size")) continue;
    if (each.name == name) return each;
    all.push_back(&each);
    names += text("{}'{}'", names.empty() ? "" : ", ", each.name);
  }
  if (name == "main" && all.size() == 1) return *all.front();
  fail(Errc::invalid_argument, "the WGSL has no @compute entry point '{}'; it has {}", name,
       names.empty() ? "none" : names);
}

std::array<std::uint32_t, 3> group_size_of(const Shader& shader, const Declaration& entry) {
  std::array<std::uint32_t, 3> size = {1, 1, 1};
  const auto arguments = split(entry.attributes.at("workgroup_size"));
  for (std::size_t axis = 0; axis < size.size() && axis < arguments.size(); ++axis) {
    size[axis] = static_cast<std::uint32_t>(
        std::clamp<std::int64_t>(shader.evaluate(arguments[axis]), 0, UINT32_MAX));
  }
  return size;
}

std::vector<Resource> resources_of(const Shader& shader, const Declaration& entry) {
  const std::vector<const Declaration*> named = shader.used_by(entry);
  const std::set<const Declaration*> used(named.begin(), named.end());
  std::map<std::pair<std::int64_t, std::int64_t>, Resource> by_numbers;
  for (const Declaration& variable : shader.declarations()) {
    const auto binding = shader.attribute(variable, "binding");
    if (!binding) continue;
    using enum Resource::Kind;
    const Resource resource = {&variable,
                               variable.in_space("storage")   ? buffer
                               : variable.in_space("uniform") ? values
                                                              : object,
                               shader.attribute(variable, "group").value_or(0), *binding,
                               used.contains(&variable)};
    Resource& kept = by_numbers.try_emplace({resource.group, *binding}, resource).first->second;
    if (resource.used && !kept.used) kept = resource;
  }
  std::vector<Resource> resources;
  resources.reserve(by_numbers.size());
  for (const auto& [numbers, resource] : by_numbers) resources.push_back(resource);
  return resources;
}

const Type& element_of(const Type& buffer, std::size_t declared_size) {
  const bool wraps =
      buffer.members.size() == 1 && buffer.members[0].type->kind == Type::Kind::array;
  const Type& type = wraps ? *buffer.members[0].type : buffer;
  const bool one_element = type.count != 0 && type.layout.size == declared_size;
  return type.kind == Type::Kind::array && !one_element ? *type.element : type;
}

std::vector<Type::Member> values_in(Shader& shader, const Declaration& uniform) {
  const Type& type = shader.type(uniform.type);
  if (type.members.empty()) return {{uniform.name, &type, 0}};
  return type.members;
}

std::vector<Parameter> parameters_of(Shader& shader, const Declaration& entry, bool guards_edge) {
  const bool alone = std::ranges::count_if(shader.declarations(), is_entry_point) == 1;
  std::vector<Parameter> parameters;
  for (const Resource& resource : resources_of(shader, entry)) {
    const Declaration& variable = *resource.variable;
    if (!resource.used && !alone) continue;
    if (resource.kind == Resource::Kind::buffer) {
      parameters.push_back(buffer_parameter(shader, variable));
    } else if (resource.kind == Resource::Kind::object) {
      parameters.push_back(object_parameter(shader, variable));
    } else {
      for (const auto& [name, type, offset] : values_in(shader, variable)) {
        parameters.push_back(plain_parameter(name, std::nullopt, *type, type->layout.size));
      }
    }
  }
  const auto extent = std::find_if(parameters.rbegin(), parameters.rend(),
                                   [](const Parameter& one) { return !one.access; });
  if (guards_edge && extent != parameters.rend()) parameters.erase(std::next(extent).base());
  make_names_unique(parameters);
  return parameters;
}

}  // namespace plait::wgsl

#include "backends/webgpu/kernels/foreign.hpp"

#include <algorithm>
#include <cstddef>
#include <map>

#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::webgpu {
namespace {

using wgsl::Declaration;
using wgsl::Type;

template <class... Args>
[[noreturn]] void refuse(const hal::Artifact& artifact, fmt::format_string<Args...> format,
                         Args&&... args) {
  fail(Errc::invalid_argument, "kernel '{}': {}", artifact.name,
       text(format, std::forward<Args>(args)...));
}

// The entry point's resources by binding. Other entry points may reuse the numbers.
std::map<std::int64_t, const Declaration*> find_bindings(const wgsl::Shader& shader,
                                                         const Declaration& entry,
                                                         const hal::Artifact& artifact,
                                                         std::int64_t count) {
  std::map<std::int64_t, const Declaration*> bindings;
  for (const Declaration* used : shader.used_by(entry)) {
    const auto binding = shader.attribute(*used, "binding");
    if (!binding) continue;
    const std::int64_t group = shader.attribute(*used, "group").value_or(0);
    if (group != 0 || *binding >= count) {
      refuse(artifact,
             "the WGSL uses '{}' at @group({}) @binding({}), but the declared parameters fill only "
             "{} bindings of group 0",
             used->name, group, *binding, count);
    }
    bindings.emplace(*binding, used);
  }
  for (const Declaration& declaration : shader.declarations()) {
    if (shader.attribute(declaration, "group") != 0) continue;
    bindings.emplace(shader.attribute(declaration, "binding").value_or(-1), &declaration);
  }
  return bindings;
}

// What one element of a buffer is, whether the variable is an array, wraps one, or is one element.
const Type& element_of(const Type* type, std::size_t declared_size) {
  if (type->members.size() == 1 && type->members[0].type->kind == Type::Kind::array) {
    type = type->members[0].type;
  }
  const bool one_element = type->count != 0 && type->layout.size == declared_size;
  return type->kind == Type::Kind::array && !one_element ? *type->element : *type;
}

void match_type(const hal::Artifact& artifact, const Parameter& parameter, const Type& type,
                std::uint64_t size) {
  const bool same_scalar = parameter.dtype == DType::opaque || parameter.dtype == type.dtype;
  if (same_scalar && size == parameter.size) return;
  refuse(artifact, "parameter '{}' is declared as {} of {} bytes, but the WGSL has {} of {} bytes",
         parameter.name, to_string(parameter.dtype), parameter.size, type.name, size);
}

std::uint64_t match_buffer(wgsl::Shader& shader, const hal::Artifact& artifact,
                           const Parameter& parameter, std::int64_t binding,
                           const Declaration* variable) {
  if (variable == nullptr || !variable->in_space("storage")) {
    refuse(artifact, "buffer parameter '{}' needs a var<storage> at @group(0) @binding({})",
           parameter.name, binding);
  }
  if (parameter.access == Access::read && wgsl::matches(variable->space, 2, "read_write")) {
    refuse(artifact,
           "parameter '{}' is declared as only read, but '{}' is read_write in the WGSL; declare "
           "it as written, or make it var<storage, read>",
           parameter.name, variable->name);
  }
  const Type& type = shader.type(variable->type);
  const Type& element = element_of(&type, parameter.size);
  const bool raw_bytes = parameter.dtype == DType::opaque && parameter.size == 1;
  if (!raw_bytes) match_type(artifact, parameter, element, element.layout.stride());

  const Type& last = type.members.empty() ? type : *type.members.back().type;
  const bool unsized = last.kind == Type::Kind::array && last.count == 0;
  const std::uint64_t least = type.layout.size + (unsized ? last.element->layout.stride() : 0);
  return round_up(least, std::max<std::uint64_t>(type.layout.alignment, 4));
}

struct Value {
  Parameter parameter;
  std::uint32_t offset;  // In the argument block.
};

void match_values(wgsl::Shader& shader, const hal::Artifact& artifact,
                  const std::vector<Value>& values, std::int64_t binding,
                  const Declaration* variable, Convention& convention) {
  if (variable == nullptr || !variable->in_space("uniform")) {
    refuse(artifact, "parameter '{}' needs a var<uniform> at @group(0) @binding({})",
           values[0].parameter.name, binding);
  }
  const Type& type = shader.type(variable->type);
  std::vector<Type::Member> members = type.members;
  if (values.size() == 1 && members.size() != 1) members = {{variable->name, &type, 0}};
  if (members.size() != values.size()) {
    refuse(artifact, "the uniform '{}' must be a struct of {} members, one for each value{}",
           variable->name, values.size(),
           artifact.signature.whole_groups ? "" : " and a last vec3<u32> for the grid's extent");
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    const auto& [parameter, offset] = values[index];
    match_type(artifact, parameter, *members[index].type, members[index].type->layout.size);
    convention.fields.push_back({offset, static_cast<std::uint32_t>(members[index].offset),
                                 static_cast<std::uint32_t>(parameter.size)});
  }
  // The least maxUniformBufferBindingSize that WebGPU allows a device.
  constexpr std::uint64_t kMaxUniformBytes = 16384;
  if (type.layout.size > kMaxUniformBytes) {
    fail(Errc::unsupported, "kernel '{}': the uniform '{}' has {} bytes, and the limit is {}",
         artifact.name, variable->name, type.layout.size, kMaxUniformBytes);
  }
  convention.uniform_bytes = static_cast<std::uint32_t>(round_up(type.layout.size, 16));
}

}  // namespace

Convention match_signature(wgsl::Shader& shader, const Declaration& entry,
                           const hal::Artifact& artifact) {
  const hal::Signature& signature = artifact.signature;
  std::vector<const Parameter*> buffers;
  std::vector<Value> values;
  for (std::size_t index = 0; index < signature.parameters.size(); ++index) {
    const Parameter& parameter = signature.parameters[index];
    if (parameter.access) {
      buffers.push_back(&parameter);
    } else {
      values.push_back({parameter, signature.placements[index].offset});
    }
  }
  if (!signature.whole_groups) {
    values.push_back({{"the grid's extent", {}, DType::u32, sizeof(hal::GridHeader::threads)},
                      offsetof(hal::GridHeader, threads)});
  }

  auto bindings =
      find_bindings(shader, entry, artifact, std::ssize(buffers) + (values.empty() ? 0 : 1));
  Convention convention;
  std::int64_t binding = 0;
  for (const Parameter* buffer : buffers) {
    convention.least_bytes.push_back(
        match_buffer(shader, artifact, *buffer, binding, bindings[binding]));
    ++binding;
  }
  if (!values.empty()) {
    match_values(shader, artifact, values, binding, bindings[binding], convention);
  }
  return convention;
}

}  // namespace plait::webgpu

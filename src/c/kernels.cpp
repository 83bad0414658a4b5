#include <bit>

#include <plait/ops/library.hpp>

#include "c/arguments.hpp"
#include "c/boundary.hpp"
#include "os/paths.hpp"

using namespace plait;
using namespace plait::c;

namespace {

std::int32_t kind_of(const Parameter& parameter) {
  if (parameter.object != ObjectKind::none || parameter.inputs != 0) return PLAIT_PARAMETER_OTHER;
  return parameter.access ? PLAIT_PARAMETER_BUFFER : PLAIT_PARAMETER_VALUE;
}

Bounds bounds_from(plait_bounds bounds, const char* name) {
  if (bounds < PLAIT_BOUNDS_REPORT || bounds > PLAIT_BOUNDS_UNCHECKED) {
    refuse("`{}` is {}, which is no plait_bounds", name, bounds);
  }
  return static_cast<Bounds>(bounds);
}

KernelDesc kernel_desc_of(const plait_kernel_desc* desc) {
  const auto given = read_struct(required(desc, "desc"), "desc");
  KernelDesc result = {.entry = given.entry != nullptr ? given.entry : "main",
                       .guards_edge = flag_of(given.guards_edge, "desc->guards_edge"),
                       .wgsl = given.wgsl != nullptr ? given.wgsl : "",
                       .bounds = bounds_from(given.bounds, "desc->bounds")};
  for (std::size_t axis = 0; axis < result.group_size.size(); ++axis) {
    if (given.group_size[axis] != 0) result.group_size[axis] = given.group_size[axis];
  }
  const std::span code = bytes_of(given.spirv, given.spirv_size, "desc->spirv");
  if (code.size() % sizeof(std::uint32_t) != 0) {
    refuse("`desc->spirv_size` is {}, but SPIR-V is of 4-byte words", code.size());
  }
  result.spirv.resize(code.size() / sizeof(std::uint32_t));
  std::ranges::copy(code, std::as_writable_bytes(std::span(result.spirv)).begin());
  return result;
}

CompileOptions compile_options_of(const plait_compile_options* options) {
  const auto given = read_struct(options, "options", offsetof(plait_compile_options, bounds));
  if (given.reserved != 0) refuse("`options->reserved` is {}, but must be 0", given.reserved);
  CompileOptions result = {.fast_math = flag_of(given.fast_math, "options->fast_math"),
                           .bounds = bounds_from(given.bounds, "options->bounds")};
  for (const char* folder :
       array_of(given.include_dirs, given.include_dir_count, "options->include_dirs")) {
    if (folder == nullptr)
      refuse("`options->include_dirs[{}]` is null", result.include_dirs.size());
    result.include_dirs.push_back(to_path(folder));
  }
  for (const auto& [name, value] :
       array_of(given.defines, given.define_count, "options->defines")) {
    if (name == nullptr) refuse("`options->defines[{}].name` is null", result.defines.size());
    if (!result.defines.emplace(name, value != nullptr ? value : "1").second) {
      refuse("`options->defines` has '{}' twice", name);
    }
  }
  return result;
}

plait_status compile_library(const char* function, const plait_device* device, const char* source,
                             const plait_compile_options* options, plait_library** library) {
  return giving(function, library, [&] {
    return new plait_library(
        held(device, "device")
            .compile(required(source, "slang_source"), compile_options_of(options)));
  });
}

plait_status load_library(const char* function, const plait_device* device, const char* path,
                          const plait_compile_options* options, plait_library** library) {
  return giving(function, library, [&] {
    return new plait_library(
        held(device, "device").load(to_path(required(path, "path")), compile_options_of(options)));
  });
}

}  // namespace

plait_kernel::plait_kernel(Kernel kernel, bool is_operation)
    : Holder(std::move(kernel)), is_operation(is_operation), name(value.name()) {
  for (const Parameter& each : value.parameters()) parameter_types.push_back(handle_of(each.type));
}

const plait_type* plait_kernel::handle_of(DataType described) {
  if (!described) return nullptr;
  const auto [at, added] = types_.try_emplace(std::bit_cast<std::uintptr_t>(described), described);
  plait_type& handle = at->second;
  if (!added) return &handle;
  if (described.element()) handle.parts.push_back(handle_of(described.element()));
  for (const Field& field : described.fields()) handle.parts.push_back(handle_of(field.type));
  return &handle;
}

plait_status plait_device_compile(const plait_device* device, const char* slang_source,
                                  plait_library** library) {
  return compile_library(__func__, device, slang_source, nullptr, library);
}

plait_status plait_device_compile_with(const plait_device* device, const char* slang_source,
                                       const plait_compile_options* options,
                                       plait_library** library) {
  return compile_library(__func__, device, slang_source, options, library);
}

plait_status plait_device_load(const plait_device* device, const char* path,
                               plait_library** library) {
  return load_library(__func__, device, path, nullptr, library);
}

plait_status plait_device_load_with(const plait_device* device, const char* path,
                                    const plait_compile_options* options, plait_library** library) {
  return load_library(__func__, device, path, options, library);
}

plait_status plait_device_load_bundle(const plait_device* device, const void* bytes, uint64_t size,
                                      plait_library** library) {
  return giving(__func__, library, [&] {
    return new plait_library(held(device, "device").load(bytes_of(bytes, size, "bytes")));
  });
}

plait_status plait_device_kernel(const plait_device* device, const plait_kernel_desc* desc,
                                 plait_kernel** kernel) {
  return giving(__func__, kernel, [&] {
    return new plait_kernel(held(device, "device").kernel(kernel_desc_of(desc)), false);
  });
}

plait_status plait_device_ops(const plait_device* device, plait_library** library) {
  return giving(__func__, library,
                [&] { return new plait_library(ops::library(held(device, "device")), true); });
}

plait_status plait_library_names(const plait_library* library, uint64_t* count,
                                 const char* const** names) {
  return guarded(__func__, [&] {
    held(library, "library");
    required(names, "names");
    *required(count, "count") = library->c_names.size();
    *names = library->c_names.data();
  });
}

plait_status plait_library_kernel(const plait_library* library, const char* name,
                                  const plait_arg* constants, uint64_t count,
                                  plait_kernel** kernel) {
  return giving(__func__, kernel, [&] {
    Kernel made =
        held(library, "library")
            .kernel(required(name, "name"), constants_of(array_of(constants, count, "constants")));
    return new plait_kernel(std::move(made), library->of_operations);
  });
}

plait_status plait_kernel_get_info(const plait_kernel* kernel, plait_kernel_info* info) {
  return guarded(__func__, [&] {
    const Kernel& own = held(kernel, "kernel");
    plait_kernel_info result = {.name = kernel->name.c_str(),
                                .parameter_count = own.parameters().size()};
    std::ranges::copy(own.group_size(), result.group_size);
    write_struct(result, info, "info");
  });
}

plait_status plait_kernel_parameter(const plait_kernel* kernel, uint64_t index,
                                    plait_parameter* parameter) {
  return guarded(__func__, [&] {
    const auto all = held(kernel, "kernel").parameters();
    if (index >= all.size()) {
      refuse("`index` is {}, but '{}' has {} parameters", index, kernel->name, all.size());
    }
    const Parameter& own = all[index];
    write_struct({.kind = kind_of(own),
                  .name = own.name.c_str(),
                  .access = static_cast<plait_access>(own.access.value_or(Access::read)),
                  .dtype = static_cast<plait_dtype>(own.dtype),
                  .size = own.size,
                  .rank = own.rank,
                  .type = kernel->parameter_types[index]},
                 parameter, "parameter", offsetof(plait_parameter, type));
  });
}

plait_status plait_type_get_info(const plait_type* type, plait_type_info* info) {
  return guarded(__func__, [&] {
    const DataType own = held(type, "type");
    write_struct({.dtype = static_cast<plait_dtype>(own.dtype()),
                  .size = own.size(),
                  .element = own.element() ? type->parts[0] : nullptr,
                  .count = own.count(),
                  .stride = own.stride(),
                  .name = type->name.c_str(),
                  .field_count = own.fields().size()},
                 info, "info");
  });
}

plait_status plait_type_field(const plait_type* type, uint64_t index, plait_field* field) {
  return guarded(__func__, [&] {
    const auto all = held(type, "type").fields();
    if (index >= all.size()) refuse("`index` is {}, but the type has {} fields", index, all.size());
    write_struct(
        {.name = all[index].name.c_str(), .type = type->parts[index], .offset = all[index].offset},
        field, "field");
  });
}

#include "c/boundary.hpp"
#include "os/paths.hpp"

using namespace plait;
using namespace plait::c;

namespace {

static_assert(std::size(plait_buffer_info{}.shape) == kMaxRank);

BufferOptions buffer_options_of(const plait_buffer_options* options) {
  const auto given = read_struct(options, "options");
  if (given.memory != PLAIT_MEMORY_DEVICE && given.memory != PLAIT_MEMORY_SHARED) {
    refuse("`options->memory` is {}, which is no PLAIT_MEMORY_*", given.memory);
  }
  if (given.reserved != 0) refuse("`options->reserved` is {}, but must be 0", given.reserved);
  return {.memory = given.memory == PLAIT_MEMORY_SHARED ? Memory::shared : Memory::device,
          .zeroed = !flag_of(given.unzeroed, "options->unzeroed"),
          .label = given.label != nullptr ? given.label : ""};
}

bool is_writing(plait_access access) {
  if (access != PLAIT_ACCESS_READ && access != PLAIT_ACCESS_WRITE) {
    refuse("`access` is {}, but must be PLAIT_ACCESS_READ or PLAIT_ACCESS_WRITE", access);
  }
  return access == PLAIT_ACCESS_WRITE;
}

// The size of the type decides whether the file's pages are aligned well enough to use in place.
AnyBuffer map_by_size(const Device& device, const std::filesystem::path& path,
                      std::size_t element_bytes, std::size_t offset,
                      std::optional<std::size_t> count) {
  if (element_bytes == 1) return device.map_file<std::uint8_t>(path, offset, count);
  if (element_bytes == 2) return device.map_file<std::uint16_t>(path, offset, count);
  if (element_bytes == 4) return device.map_file<std::uint32_t>(path, offset, count);
  return device.map_file<std::uint64_t>(path, offset, count);
}

template <class Derive>
plait_status derived(const char* function, const plait_buffer* buffer, plait_buffer** view,
                     const Derive& derive) {
  return giving(function, view, [&] { return new plait_buffer(derive(held(buffer, "buffer"))); });
}

}  // namespace

plait_status plait_device_buffer(const plait_device* device, plait_dtype dtype,
                                 const int64_t* shape, uint32_t rank,
                                 const plait_buffer_options* options, plait_buffer** buffer) {
  return giving(__func__, buffer, [&] {
    return new plait_buffer(
        held(device, "device")
            .buffer(dtype_from(dtype), shape_of(shape, rank, "shape"), buffer_options_of(options)));
  });
}

plait_status plait_device_import(const plait_device* device, void* native, plait_access access,
                                 plait_dtype dtype, const int64_t* shape, uint32_t rank, void* user,
                                 plait_drop_fn drop, plait_buffer** buffer) {
  if (buffer != nullptr) *buffer = nullptr;
  return guarded(__func__, [&] {
    const auto owner = owner_of(user, drop);
    plait_buffer*& out = *required(buffer, "buffer");
    const Device& own = held(device, "device");
    const DType type = dtype_from(dtype);
    const Shape extents = shape_of(shape, rank, "shape");
    out = new plait_buffer(is_writing(access) ? own.import(native, type, extents, owner)
                                              : own.import_read_only(native, type, extents, owner));
  });
}

plait_status plait_device_map_file(const plait_device* device, const char* path, plait_dtype dtype,
                                   uint64_t byte_offset, int64_t count, plait_buffer** buffer) {
  return giving(__func__, buffer, [&] {
    const DType type = dtype_from(dtype);
    if (count < -1) refuse("`count` is {}; -1 takes the rest of the file", count);
    const auto elements = count >= 0 ? std::optional(to_size(count)) : std::nullopt;
    const AnyBuffer file = map_by_size(held(device, "device"), to_path(required(path, "path")),
                                       size_of(type), to_size(byte_offset), elements);
    return new plait_buffer(file.reinterpret(type));
  });
}

plait_status plait_buffer_get_info(const plait_buffer* buffer, plait_buffer_info* info) {
  return guarded(__func__, [&] {
    const AnyBuffer& own = held(buffer, "buffer");
    plait_buffer_info result = {.dtype = static_cast<plait_dtype>(own.dtype()),
                                .rank = static_cast<std::uint32_t>(own.shape().size()),
                                .dense = own.dense(),
                                .count = own.size(),
                                .element_bytes = own.element_bytes(),
                                .offset = own.offset(),
                                .read_only = own.read_only()};
    std::ranges::copy(own.shape(), result.shape);
    std::ranges::copy(own.strides(), result.strides);
    write_struct(result, info, "info");
  });
}

plait_status plait_buffer_native(const plait_buffer* buffer, void** native) {
  return guarded(__func__, [&] { *required(native, "native") = held(buffer, "buffer").native(); });
}

plait_status plait_buffer_slice(const plait_buffer* buffer, uint64_t first, uint64_t count,
                                plait_buffer** view) {
  return derived(__func__, buffer, view,
                 [&](const AnyBuffer& own) { return own.slice(to_size(first), to_size(count)); });
}

plait_status plait_buffer_subview(const plait_buffer* buffer, const int64_t* origin,
                                  const int64_t* shape, uint32_t rank, plait_buffer** view) {
  return derived(__func__, buffer, view, [&](const AnyBuffer& own) {
    return own.subview(shape_of(origin, rank, "origin"), shape_of(shape, rank, "shape"));
  });
}

plait_status plait_buffer_reshape(const plait_buffer* buffer, const int64_t* shape, uint32_t rank,
                                  plait_buffer** view) {
  return derived(__func__, buffer, view,
                 [&](const AnyBuffer& own) { return own.reshape(shape_of(shape, rank, "shape")); });
}

plait_status plait_buffer_transpose(const plait_buffer* buffer, const int64_t* axes, uint32_t rank,
                                    plait_buffer** view) {
  return derived(__func__, buffer, view,
                 [&](const AnyBuffer& own) { return own.transpose(shape_of(axes, rank, "axes")); });
}

plait_status plait_buffer_broadcast(const plait_buffer* buffer, const int64_t* shape, uint32_t rank,
                                    plait_buffer** view) {
  return derived(__func__, buffer, view, [&](const AnyBuffer& own) {
    return own.broadcast(shape_of(shape, rank, "shape"));
  });
}

plait_status plait_buffer_view(const plait_buffer* buffer, const int64_t* shape,
                               const int64_t* strides, uint32_t rank, int64_t offset,
                               plait_buffer** view) {
  return derived(__func__, buffer, view, [&](const AnyBuffer& own) {
    return own.view(shape_of(shape, rank, "shape"), shape_of(strides, rank, "strides"), offset);
  });
}

plait_status plait_buffer_reinterpret(const plait_buffer* buffer, plait_dtype dtype,
                                      plait_buffer** view) {
  return derived(__func__, buffer, view,
                 [&](const AnyBuffer& own) { return own.reinterpret(dtype_from(dtype)); });
}

plait_status plait_buffer_read(const plait_buffer* buffer, void* to, uint64_t size) {
  return guarded(__func__, [&] {
    held(buffer, "buffer").read_bytes(array_of(static_cast<std::byte*>(to), size, "to"));
  });
}

plait_status plait_buffer_write(const plait_buffer* buffer, const void* from, uint64_t size) {
  return guarded(__func__,
                 [&] { held(buffer, "buffer").write_bytes(bytes_of(from, size, "from")); });
}

plait_status plait_buffer_map(const plait_buffer* buffer, plait_access access, void** data,
                              plait_mapping** mapping) {
  if (data != nullptr) *data = nullptr;
  return giving(__func__, mapping, [&] {
    const AnyBuffer& own = held(buffer, "buffer");
    required(data, "data");
    const bool writing = is_writing(access);
    if (!own.dense()) {
      refuse("the view must be dense, but has shape {} and strides {}", to_string(own.shape()),
             to_string(own.strides()));
    }
    const auto bytes = own.reshape({own.size()}).reinterpret<std::byte>();
    auto* made = writing ? new plait_mapping(bytes.map_mut()) : new plait_mapping(bytes.map());
    std::visit([&](const auto& mapped) { *data = const_cast<std::byte*>(mapped.span().data()); },
               made->value);
    return made;
  });
}

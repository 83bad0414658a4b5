// Making buffers, and moving their contents to and from the host.
#include <bit>
#include <cstring>

#include "arrays.hpp"
#include "binding.hpp"
#include "dispatch.hpp"
#include "elements.hpp"
#include "sharers.hpp"

namespace plait::python {
namespace {

constexpr std::size_t kWriteThatMayWait = std::size_t{1} << 20;

// The base of the array that map() returns.
struct MappedBytes {
  Mapping<const std::byte> readable;
  Mapping<std::byte> writable;
  bool read_only;
};

int export_mapping(PyObject* self, Py_buffer* view, int flags) {
  if (!nb::inst_ready(self)) {
    PyErr_SetString(PyExc_BufferError, "only Buffer.map makes a mapping");
    return -1;
  }
  const MappedBytes& mapped = *nb::inst_ptr<MappedBytes>(self);
  const std::span<const std::byte> bytes =
      mapped.read_only ? mapped.readable.span() : mapped.writable.span();
  return PyBuffer_FillInfo(view, self, const_cast<std::byte*>(bytes.data()),
                           static_cast<Py_ssize_t>(bytes.size()), mapped.read_only ? 1 : 0, flags);
}

Array map_array(const AnyBuffer& buffer, bool read_only) {
  if (!buffer.dense()) {
    refuse("map: the view must be dense, but has shape " + to_string(buffer.shape()) +
           " and strides " + to_string(buffer.strides()));
  }
  MappedBytes mapped = {.read_only = read_only};
  {
    const Unlocked unlocked;
    const auto bytes = buffer.reshape({buffer.size()}).reinterpret(DType::opaque).as<std::byte>();
    if (read_only) {
      mapped.readable = bytes.map();
    } else {
      mapped.writable = bytes.map_mut();
    }
  }
  return with_numpy("mapped", std::move(mapped), buffer);
}

// Views come and go often, and giving up the GIL for each would hand it to other threads.
void deallocate_buffer(PyObject* self) {
  const bool shares = nb::inst_ready(self) && !nb::inst_ptr<AnyBuffer>(self)->unique();
  shares ? deallocate(self) : deallocate_unlocked<AnyBuffer>(self);
}

// `owner` has the bytes, and is kept by a write that Ctrl-C leaves behind.
void write_from(const AnyBuffer& buffer, std::span<const std::byte> bytes, nb::handle owner) {
  if (bytes.size() >= kWriteThatMayWait || write_may_block()) {
    return blocking(
        [buffer, bytes, kept = share(nb::borrow(owner))] { buffer.write_bytes(bytes); });
  }
  const Unlocked unlocked;
  buffer.write_bytes(bytes);
}

void write_memory(const AnyBuffer& buffer, const BytesLike& data) {
  const Pinned from = pin(data);
  write_from(buffer, from.bytes, static_cast<PyObject*>(from.pin.get()));
}

Array read_as_numpy(const AnyBuffer& buffer) {
  const DType dtype = buffer.dtype();
  if (dtype == DType::opaque || dtype == DType::bf16) return with_numpy("read", buffer);
  nb::object array = new_numpy_array(dtype, buffer.shape());
  const auto plain = plain_array(array.ptr());
  const std::span bytes = plain ? plain->bytes : std::span<std::byte>();
  blocking([buffer, bytes, kept = share(array)] { buffer.read_bytes(bytes); });
  return array;
}

AnyBuffer buffer_from(const Device& device, const ArrayLike& values, const DTypeLike& dtype,
                      Memory memory, const std::string& label) {
  if (const auto plain = dtype.is_none() ? plain_array(values.ptr()) : std::nullopt) {
    AnyBuffer buffer =
        allocate(device, DataType::number(plain->dtype), plain->shape, memory, false, label);
    write_from(buffer, plain->bytes, values);
    return buffer;
  }
  const nb::object made = with_numpy("describe", values, dtype);
  AnyBuffer buffer =
      allocate(device, nb::cast<DataType>(made[0]), shape_from(made[1]), memory, false, label);
  write_memory(buffer, nb::object(made[2]));
  return buffer;
}

Annotated<"typing.Any"> read_item(const AnyBuffer& buffer) {
  if (buffer.size() != 1) {
    refuse("item: the view must have one element, but has the shape " + to_string(buffer.shape()));
  }
  if (buffer.dtype() == DType::opaque) {
    return invoke(with_numpy("read", buffer).attr("item"), nb::tuple());
  }
  const auto bytes = std::make_shared<std::array<std::byte, 8>>();
  blocking([=] { buffer.read_bytes(std::span(*bytes).first(buffer.element_bytes())); });
  const auto as = [&]<class Stored, class Wide = Stored>(Stored number, Wide /*type*/ = {}) {
    std::memcpy(static_cast<void*>(&number), bytes->data(), sizeof number);
    return nb::cast(static_cast<Wide>(number));
  };
  switch (buffer.dtype()) {
    case DType::boolean:
      return as(std::uint8_t{}, false);
    case DType::i8:
      return as(std::int8_t{});
    case DType::u8:
      return as(std::uint8_t{});
    case DType::i16:
      return as(std::int16_t{});
    case DType::u16:
      return as(std::uint16_t{});
    case DType::i32:
      return as(std::int32_t{});
    case DType::u32:
      return as(std::uint32_t{});
    case DType::i64:
      return as(std::int64_t{});
    case DType::u64:
      return as(std::uint64_t{});
    case DType::f16:
      return as(f16{}, 0.0F);
    case DType::bf16:
      return as(bf16{}, 0.0F);
    case DType::f32:
      return as(0.0F);
    default:
      return as(0.0);
  }
}

AnyBuffer map_file(const Device& device, const std::filesystem::path& path, const DTypeLike& dtype,
                   std::size_t byte_offset, std::optional<std::size_t> count) {
  const DataType element = element_from(dtype);
  return result_of([=] {
    // The library reads in place what is aligned for the type, and copies the rest.
    const auto as = [&]<class Word>(Word /*type*/) {
      std::optional<std::size_t> words = count;
      if (const std::size_t each = element.size() / sizeof(Word); count) {
        words = each != 0 && *count > SIZE_MAX / each ? SIZE_MAX : *count * each;
      }
      return device.map_file<Word>(path, byte_offset, words).reinterpret(element);
    };
    if (element.size() % 8 == 0) return as(std::uint64_t{});
    if (element.size() % 4 == 0) return as(std::uint32_t{});
    return element.size() % 2 == 0 ? as(std::uint16_t{}) : as(std::uint8_t{});
  });
}

void bind_properties(nb::class_<AnyBuffer>& buffer) {
  buffer.def_prop_ro("dtype", &AnyBuffer::dtype, "The type of its elements.")
      .def_prop_ro(
          "type", [](const AnyBuffer& self) { return numpy_type(self.type()); },
          "NumPy's dtype of its records, which is compared with a kernel's. None if it has none.")
      .def("_element",
           [](const AnyBuffer& self) {
             if (self.type()) return self.type();
             return self.dtype() != DType::opaque ? DataType::number(self.dtype())
                                                  : DataType::bytes(self.element_bytes());
           })
      .def_prop_ro("element_bytes", &AnyBuffer::element_bytes, "The size of one element.")
      .def_prop_ro("size_bytes", &AnyBuffer::size_bytes, "The size of all its elements.")
      .def_prop_ro(
          "shape", [](const AnyBuffer& self) { return tuple_from(self.shape()); },
          "Its extent along each axis.")
      .def_prop_ro(
          "ndim", [](const AnyBuffer& self) { return self.shape().size(); }, "Its number of axes.")
      .def_prop_ro(
          "strides", [](const AnyBuffer& self) { return tuple_from(self.strides()); },
          "In elements, where NumPy's are in bytes.")
      .def_prop_ro("offset", &AnyBuffer::offset,
                   "Of its first element from the start of the allocation, in elements.")
      .def_prop_ro("dense", &AnyBuffer::dense, "Whether it is row-major, without gaps.")
      .def_prop_ro("label", &AnyBuffer::label, "Its name in errors and schedules.")
      .def_prop_ro("device", &AnyBuffer::device, "The device that made it.")
      .def(
          "native",
          [](const AnyBuffer& self) { return reinterpret_cast<std::uintptr_t>(self.native()); },
          "The address of its first element, for native commands. Access there is not checked.")
      .def("unique", &AnyBuffer::unique, "Whether no other view and no Program shares its memory.")
      .def("__repr__", [](const AnyBuffer& self) {
        const std::string label(self.label());
        return "<plait.Buffer " + (label.empty() ? "" : "'" + label + "' ") +
               std::string(to_string(self.dtype())) + to_string(self.shape()) + " on " +
               self.device().info().id + ">";
      });
}

void bind_transfers(nb::class_<AnyBuffer>& buffer) {
  using Self = nb::handle_t<AnyBuffer>;
  buffer
      .def("numpy", read_as_numpy,
           "Waits for the work that writes this view, raises its error, and returns a copy.\n\n"
           "bf16 comes back as float32.")
      .def(
          "__array__",
          [](Self self, const Annotated<"numpy.typing.DTypeLike">& dtype, std::optional<bool> copy)
              -> Array { return with_numpy("as_array", self, dtype, copy); },
          "dtype"_a.none() = nb::none(), "copy"_a = nb::none())
      .def("item", read_item,
           "As numpy(), but it returns the view's one element as Python's own number.")
      .def(
          "write",
          [](const AnyBuffer& self, const ArrayLike& values) { write_values(self, values); },
          "values"_a,
          "Ordered like a submitted command. The values broadcast, and convert if they fit.")
      .def(
          "read_bytes",
          [](const AnyBuffer& self, const BytesLike& to) {
            blocking([self, pinned = pin(to, true)] { self.read_bytes(pinned.bytes); });
          },
          "to"_a, "As numpy(), into contiguous memory of the same size.")
      .def("write_bytes", write_memory, "data"_a,
           "As write(), from contiguous memory of the same size.")
      .def(
          "map", [](const AnyBuffer& self) { return map_array(self, true); },
          "A read-only array of the memory itself: shared memory, or what a host step declared.\n\n"
          "It never waits: it raises buffer_in_use if a write is pending. While the array or a\n"
          "view of it lives, work that conflicts with it is refused. bf16 shows as its bits.")
      .def(
          "map_mut", [](const AnyBuffer& self) { return map_array(self, false); },
          "As map(), but writable. It raises buffer_in_use if any use is pending.");
}

void bind_makers(DeviceClass& device) {
  device
      .def(
          "buffer",
          [](const Device& self, const DTypeLike& dtype, const ShapeLike& shape, Memory memory,
             bool zeroed, const std::string& label) {
            return allocate(self, element_from(dtype), shape_from(shape), memory, zeroed, label);
          },
          "dtype"_a, "shape"_a, nb::kw_only(), "memory"_a = Memory::device, "zeroed"_a = true,
          "label"_a = "", "A new buffer. Zeroing costs a fill, so turn it off for outputs.")
      .def("buffer_from", buffer_from, "values"_a, "dtype"_a.none() = nb::none(), nb::kw_only(),
           "memory"_a = Memory::device, "label"_a = "",
           "A new buffer with a copy of the values.\n\n"
           "Without a dtype an array keeps its own, Python's floats are f32 and its integers i32.")
      .def("map_file", map_file, "path"_a, "dtype"_a, "byte_offset"_a = 0, "count"_a = nb::none(),
           "A read-only buffer of part of a file, which must not change while the buffer lives.")
      .def(
          "import_",
          [](const Device& self, std::uintptr_t address, const DTypeLike& dtype,
             const ShapeLike& shape, nb::object owner) {
            const DataType element = element_from(dtype);
            const Shape extents = shape_from(shape);
            const auto sharer = owner_of_address(self);
            const auto shared = owner_with(share(std::move(owner)), sharer);
            const Unlocked unlocked;
            return make_buffer(element, extents, [&](DType type, const Shape& dense) {
              AnyBuffer buffer = self.import(std::bit_cast<void*>(address), type, dense, shared);
              plait::share(buffer, sharer);
              return buffer;
            });
          },
          "address"_a, "dtype"_a, "shape"_a, "owner"_a.none() = nb::none(),
          "A buffer of dense memory that someone else allocated. Needs Feature.native_interop.\n\n"
          "`owner` is kept until no buffer and no work needs the memory.");
}

}  // namespace

AnyBuffer allocate(const Device& device, DataType element, const Shape& shape, Memory memory,
                   bool zeroed, const std::string& label) {
  const auto job = [=] {
    return make_buffer(element, shape, [&](DType dtype, const Shape& extents) {
      return device.buffer(dtype, extents, {memory, zeroed, label});
    });
  };
  {
    // Only at its limit does the allocator wait for work.
    const Unlocked unlocked;
    auto bytes = static_cast<double>(element.size());
    for (const std::int64_t extent : shape) bytes *= static_cast<double>(extent);
    const MemoryStats stats = device.memory();
    bytes += static_cast<double>(stats.active + stats.cached + stats.mapped);
    if (bytes < static_cast<double>(stats.limit)) return job();
  }
  return result_of(job, [](auto call) { blocking(std::move(call)); });
}

void write_values(const AnyBuffer& buffer, nb::handle values) {
  constexpr std::size_t kMostRepeatedBytes = 4096;
  const std::size_t size = buffer.size_bytes(), each = buffer.element_bytes();
  if (std::array<std::byte, 8> number;
      size <= kMostRepeatedBytes && pack_number(values.ptr(), buffer.dtype(), number.data())) {
    const nb::object repeated =
        checked(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
    const std::span bytes(reinterpret_cast<std::byte*>(PyBytes_AsString(repeated.ptr())), size);
    for (std::size_t at = 0; at < size; at += each) std::memcpy(&bytes[at], number.data(), each);
    return write_from(buffer, bytes, repeated);
  }
  const Contents contents(values, buffer);
  write_from(buffer, contents.bytes, contents.owner);
}

Contents::Contents(nb::handle values, const AnyBuffer& buffer) : owner(nb::borrow(values)) {
  auto plain = plain_array(owner.ptr());
  if (!plain || plain->dtype != buffer.dtype() || !(plain->shape == buffer.shape())) {
    owner = with_numpy("contents", values, buffer);
    plain = plain_array(owner.ptr());
  }
  if (plain) bytes = plain->bytes;
}

nb::class_<AnyBuffer> bind_buffers(nb::module_& module, DeviceClass& device) {
  const std::array<PyType_Slot, 3> mapping_slots = {
      {{Py_tp_dealloc, reinterpret_cast<void*>(deallocate_unlocked<MappedBytes>)},
       {Py_bf_getbuffer, reinterpret_cast<void*>(export_mapping)},
       {}}};
  const nb::class_<MappedBytes> mapping(module, "_Mapping", nb::is_final(),
                                        nb::type_slots(mapping_slots.data()));

  const std::array<PyType_Slot, 3> slots = {
      {{Py_tp_dealloc, reinterpret_cast<void*>(deallocate_buffer)},
       {Py_tp_getset, buffer_attributes()},
       {}}};
  nb::class_<AnyBuffer> buffer(module, "Buffer",
                               "A strided view of a device's memory. Views share the allocation.",
                               nb::is_final(), nb::type_slots(slots.data()));
  bind_properties(buffer);
  bind_transfers(buffer);
  bind_makers(device);
  return buffer;
}

}  // namespace plait::python

#include "arrays.hpp"

#include <fmt/format.h>

#include <bit>

#include "dlpack.hpp"
#include "elements.hpp"
#include "hand_over.hpp"
#include "sharers.hpp"

namespace plait::python {
namespace {

template <class... Args>
nb::object from_libraries(const char* function, Args&&... arguments) {
  return call_helper("plait._libraries", function,
                     nb::make_tuple(std::forward<Args>(arguments)...));
}

const char* name_of(ArrayKind kind) {
  constexpr std::array kNames = {"", "buffer", "other", "numpy", "jax", "cupy", "torch"};
  return kNames.at(static_cast<std::size_t>(kind));
}

nb::object call_with(PyObject* function, PyObject* argument = nullptr) {
  return checked(
      park_if_ended([&] { return PyObject_CallFunctionObjArgs(function, argument, nullptr); }));
}

// What a call on tensors needs of PyTorch. It is looked up once, and kept for good.
struct Torch {
  static const Torch& get() {
    // Not a static's initialiser, whose lock would be held while other threads take the GIL.
    static const Torch* torch = nullptr;
    if (torch == nullptr) torch = new Torch(from_libraries("torch_entries"));
    return *torch;
  }

  explicit Torch(const nb::object& entries)
      : empty_like(kept(entries[0])),
        is_grad_enabled(kept(entries[1])),
        increment_version(kept(entries[2])),
        is_neg(kept(entries[3])),
        requires_grad(PyUnicode_InternFromString("requires_grad")),
        forward_mode(kept(entries[5])),
        dual_level(PyUnicode_InternFromString("_current_level")) {
    const nb::object capsule = entries[4];
    if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return;
    const auto* found = static_cast<const DLPackExchangeAPI*>(
        PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
    if (found->header.version.major == DLPACK_MAJOR_VERSION &&
        found->dltensor_from_py_object_no_sync != nullptr) {
      exchange = found;
    }
  }
  static PyObject* kept(nb::object object) { return object.release().ptr(); }

  PyObject *empty_like, *is_grad_enabled, *increment_version, *is_neg, *requires_grad;
  PyObject *forward_mode, *dual_level;          // The globals of forward_ad, and a key among them.
  const DLPackExchangeAPI* exchange = nullptr;  // Null in older versions.
};

bool take_description(const DLTensor& tensor, Place place, ForeignArray& array) {
  return tensor.device.device_type == place.type &&
         (place.is_cpu() || tensor.device.device_id == place.ordinal) &&
         dlpack::describe(tensor, array);
}

bool describe_tensor(PyObject* object, Place place, ForeignArray& array) {
  const Torch& torch = Torch::get();
  if (torch.exchange == nullptr) return false;
  DLTensor tensor;
  if (torch.exchange->dltensor_from_py_object_no_sync(object, &tensor) != 0) {
    PyErr_Clear();
    return false;
  }
  return take_description(tensor, place, array) && !call_with(torch.is_neg, object).is(Py_True);
}

bool describe_cupy_array(PyObject* object, Place place, ForeignArray& array) {
  const nb::dict keywords;
  keywords["stream"] = -1;
  nb::object capsule;
  try {
    capsule = invoke(nb::handle(object).attr("__dlpack__"), nb::tuple(), keywords);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return false;
  }
  const char* name = dlpack::CapsuleName<DLManagedTensor>::kFresh;
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return false;
  const auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), name));
  return take_description(managed->dl_tensor, place, array);
}

// Opaque for all but one number in the host's byte order.
DType number_in(const Py_buffer& memory) {
  if (memory.format[0] == '\0' || memory.format[1] != '\0') return DType::opaque;
  constexpr std::string_view kLetters = "?bBhHiIqQlLefd";
  constexpr std::array kTypes = {DType::boolean, DType::i8,  DType::u8,  DType::i16, DType::u16,
                                 DType::i32,     DType::u32, DType::i64, DType::u64, DType::i64,
                                 DType::u64,     DType::f16, DType::f32, DType::f64};
  const std::size_t at = kLetters.find(memory.format[0]);
  const bool known =
      at != std::string_view::npos && std::cmp_equal(size_of(kTypes[at]), memory.itemsize);
  return known ? kTypes[at] : DType::opaque;
}

bool describe_numbers(PyObject* object, ForeignArray& array) {
  Py_buffer memory;
  if (PyObject_GetBuffer(object, &memory, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return false;
  }
  array.first = memory.buf;
  array.dtype = number_in(memory);
  array.read_only = memory.readonly != 0;
  bool plain = array.dtype != DType::opaque && std::cmp_less_equal(memory.ndim, kMaxRank);
  for (int axis = 0; plain && axis < memory.ndim; ++axis) {
    array.shape.push_back(memory.shape[axis]);
    array.strides.push_back(memory.strides[axis] / memory.itemsize);
    plain = memory.strides[axis] % memory.itemsize == 0;
  }
  PyBuffer_Release(&memory);
  return plain;
}

void describe_numpy_array(PyObject* object, ForeignArray& array) {
  if (describe_numbers(object, array)) return;
  const nb::object found = with_numpy("in_place", nb::handle(object));
  const auto element = nb::cast<DataType>(found[1]);
  array = {std::bit_cast<void*>(nb::cast<std::uintptr_t>(found[0])),
           is_record(element) ? DType::opaque : element.dtype(),
           shape_from(found[2]),
           shape_from(found[3]),
           nb::cast<bool>(found[4]),
           is_record(element) ? element : DataType()};
}

}  // namespace

ArrayKind kind_of(PyObject* object) {
  constexpr std::size_t kMostKnownTypes = 64;
  static auto& known = *new std::vector<std::pair<PyTypeObject*, ArrayKind>>;
  PyTypeObject* const type = Py_TYPE(object);
  if (type == &PyFloat_Type || type == &PyLong_Type) return ArrayKind::none;
  for (const auto& [each, kind] : known) {
    if (each == type) return kind;
  }
  const nb::handle own(reinterpret_cast<PyObject*>(type));
  auto kind = ArrayKind::buffer;
  if (!own.is(nb::type<AnyBuffer>())) {
    const auto name = nb::cast<std::string>(from_libraries("kind_of", own));
    for (kind = ArrayKind::torch; kind != ArrayKind::none && name != name_of(kind);) {
      kind = static_cast<ArrayKind>(static_cast<int>(kind) - 1);
    }
  }
  if (known.size() < kMostKnownTypes) {
    own.inc_ref();
    known.emplace_back(type, kind);
  }
  return kind;
}

Place::Place(const Device& device) {
  const dlpack::Pair place = dlpack::place_of(device);
  type = static_cast<std::int32_t>(place.first);
  ordinal = static_cast<std::int32_t>(place.second);
}

bool Place::is_cpu() const { return type == kDLCPU; }
bool Place::has_streams() const { return type == kDLCUDA || type == kDLROCM; }

bool describe_array(PyObject* object, ArrayKind kind, Place place, ForeignArray& array) {
  if (kind == ArrayKind::torch) return describe_tensor(object, place, array);
  if (kind == ArrayKind::cupy) return describe_cupy_array(object, place, array);
  if (kind != ArrayKind::numpy || !place.is_cpu()) return false;
  describe_numpy_array(object, array);
  return true;
}

std::optional<PlainArray> plain_array(PyObject* object) {
  ForeignArray array;
  if (kind_of(object) != ArrayKind::numpy || !describe_numbers(object, array)) return {};
  std::int64_t count = 1;
  for (std::size_t axis = array.shape.size(); axis-- > 0; count *= array.shape[axis]) {
    if (array.shape[axis] != 1 && array.strides[axis] != count) return {};
  }
  return PlainArray{{static_cast<std::byte*>(array.first), count * size_of(array.dtype)},
                    array.dtype,
                    array.shape};
}

void* current_stream(ArrayKind kind, Place place) {
  if (const auto* exchange = kind == ArrayKind::torch ? Torch::get().exchange : nullptr) {
    void* stream = nullptr;
    if (exchange->current_work_stream(static_cast<DLDeviceType>(place.type), place.ordinal,
                                      &stream) != 0) {
      throw nb::python_error();
    }
    return gpu_stream(std::bit_cast<std::intptr_t>(stream));
  }
  const auto streams =
      nb::cast<nb::dict>(from_libraries("current_streams", place.ordinal, name_of(kind)));
  return gpu_stream(!streams.empty() ? nb::cast<std::int64_t>((*streams.begin()).first) : 0);
}

AnyBuffer import_argument(const Device& device, nb::handle object, ArrayKind kind,
                          std::string_view name) {
  ForeignArray array;
  if (!describe_array(object.ptr(), kind, Place(device), array)) {
    return dlpack::import_tensor(
        device, from_libraries("importable", object, name_of(kind), device.info().id, name));
  }
  const auto sharer = producer(device, name_of(kind), false);
  const auto owner = owner_with(share(nb::borrow(object)), sharer);
  const Unlocked unlocked;
  AnyBuffer buffer = dlpack::import_array(device, array, owner);
  plait::share(buffer, sharer);
  return buffer;
}

nb::object new_array(ArrayKind kind, const ArrayType& type, const Device& device) {
  if (kind == ArrayKind::numpy && !type.record) return new_numpy_array(type.dtype, type.shape);
  const nb::object element =
      type.record ? nb::object(numpy_type(type.record)) : nb::cast(type.dtype);
  return from_libraries("new_array", name_of(kind), tuple_from(type.shape), element,
                        device.info().id);
}

nb::object new_numpy_array(DType dtype, const Shape& shape) {
  static PyObject* empty = nullptr;
  static std::array<PyObject*, static_cast<std::size_t>(DType::f64) + 1> dtypes = {};
  PyObject*& theirs = dtypes.at(static_cast<std::size_t>(dtype));
  if (theirs == nullptr) {
    empty = nb::object(import_module("numpy").attr("empty")).release().ptr();
    theirs = from_libraries("numpy_dtype", dtype).release().ptr();
  }
  return checked(PyObject_CallFunctionObjArgs(empty, tuple_from(shape).ptr(), theirs, nullptr));
}

nb::object new_tensor_like(PyObject* dense) { return call_with(Torch::get().empty_like, dense); }

bool needs_gradient(PyObject* tensor) {
  const Torch& torch = Torch::get();
  PyObject* const level = PyDict_GetItem(torch.forward_mode, torch.dual_level);
  if (level == nullptr || PyLong_AsLong(level) >= 0) {
    from_libraries("refuse_tangent", nb::handle(tensor));
  }
  return checked(PyObject_GetAttr(tensor, torch.requires_grad)).is(Py_True) &&
         call_with(torch.is_grad_enabled).is(Py_True);
}

void note_write(PyObject* tensor) {
  call_with(Torch::get().increment_version, checked(PyTuple_Pack(1, tensor)).ptr());
}

}  // namespace plait::python

#include "dispatch.hpp"

#include <cmath>

#include "arguments.hpp"
#include "binding.hpp"
#include "graphics.hpp"

namespace plait::python {
namespace {

// The classes are final, so one comparison checks an argument.
PyTypeObject* buffer_type = nullptr;
PyTypeObject* grid_type = nullptr;
PyTypeObject* kernel_type = nullptr;

template <class T>
PyTypeObject* type_of() {
  return reinterpret_cast<PyTypeObject*>(nb::type<T>().inc_ref().ptr());
}

Arg integer_argument(nb::handle value) {
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow == 0) return number;
  if (std::uint64_t large = 0; nb::try_cast(value, large)) return large;
  const double rounded = PyLong_AsDouble(value.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  // Below this, rounding could bring it into the range of int64.
  return rounded < 0 ? std::min(rounded, std::nextafter(-0x1p63, -0x1p64)) : rounded;
}

// The usual arguments are buffers, and values that a ValuePacker takes. They are borrowed, where an
// Arg would copy the buffer's handle and allocate the value.
struct BorrowedArguments {
  // False if there is an argument of another kind.
  bool fill(const NamedKernel& kernel, std::span<PyObject* const> values) {
    std::span<std::byte> room = packed;
    for (std::size_t at = 0; at < values.size(); ++at) {
      const ValuePacker* packer = kernel.packers[at];
      if (Py_TYPE(values[at]) == buffer_type) {
        views[at] = ArgView::of(unwrap<AnyBuffer>(values[at]));
      } else if (packer != nullptr && packer->size() <= room.size() &&
                 packer->pack(values[at], kernel.parameters[at].name, room.data())) {
        views[at] = packer->view_of(room.data());
        room = room.subspan(packer->size());
      } else if (const std::optional<ArgView> object = object_argument(values[at])) {
        views[at] = *object;
      } else {
        return false;
      }
    }
    return true;
  }

  std::array<ArgView, kMaxArguments> views;
  std::array<std::byte, kMaxValueBytes> packed;
};

std::size_t dispatch_through(Call& call, const NamedKernel& kernel, const Grid& grid,
                             std::span<PyObject* const> values) {
  Arguments arguments;
  const std::span views = arguments.of_kernel(call, kernel, values);
  std::size_t index = 0;
  call.run([&](Commands& list) { index = list.dispatch_views(kernel.kernel, grid, views); });
  return index;
}

[[gnu::noinline]] std::size_t dispatch_any(const List& list, const NamedKernel& kernel,
                                           const Grid& grid, std::span<PyObject* const> values) {
  Call call(list);
  return dispatch_through(call, kernel, grid, values);
}

PyObject* call_kernel(PyObject* self, PyObject* positional, PyObject* keywords) noexcept try {
  NamedKernel& kernel = unwrap<NamedKernel>(self);
  const FlatCall flat(positional, keywords, false);
  if (flat.positional().empty() || Py_TYPE(flat.positional()[0]) != grid_type) {
    refuse_type("a kernel takes a Grid such as plait.threads(n), and then its arguments");
  }
  if (!kernel.runner) kernel.runner = std::make_shared<Runner>(device_of(kernel.kernel));
  Arranged room;
  Call call(*kernel.runner);
  dispatch_through(call, kernel, unwrap<Grid>(flat.positional()[0]),
                   kernel.arrange(flat.positional().subspan(1), flat.keywords(), room));
  return Py_NewRef(Py_None);
} catch (...) {
  return raise_current();
}

PyObject* dispatch(PyObject* self, PyObject* const* values, Py_ssize_t count,
                   PyObject* keywords) noexcept try {
  if (count < 2 || Py_TYPE(values[0]) != kernel_type || Py_TYPE(values[1]) != grid_type) {
    refuse_type("dispatch takes a Kernel, a Grid such as plait.threads(n), and then the arguments");
  }
  const NamedKernel& kernel = unwrap<NamedKernel>(values[0]);
  const Grid& grid = unwrap<Grid>(values[1]);
  const List& list = unwrap<List>(self);
  Arranged room;
  const std::span arguments = kernel.arrange({values + 2, values + count}, keywords, room);
  BorrowedArguments borrowed;
  return PyLong_FromSize_t(
      borrowed.fill(kernel, arguments)
          ? list.use().commands.dispatch_views(kernel.kernel, grid,
                                               std::span(borrowed.views).first(arguments.size()))
          : dispatch_any(list, kernel, grid, arguments));
} catch (...) {
  return raise_current();
}

template <Grid (*Make)(std::uint64_t, std::uint64_t, std::uint64_t)>
PyObject* make_grid(PyObject* /*module*/, PyObject* const* values, Py_ssize_t count) noexcept try {
  if (count < 1 || count > 3) refuse_type("a grid has one, two or three extents");
  std::array<std::uint64_t, 3> extent = {1, 1, 1};
  for (Py_ssize_t axis = 0; axis < count; ++axis) {
    int overflow = 0;
    const long long number = PyLong_AsLongLongAndOverflow(values[axis], &overflow);
    if (number < 0) {
      if (PyErr_Occurred() != nullptr) return nullptr;
      refuse("a grid cannot have the extent " +
             std::string(nb::str(nb::handle(values[axis])).c_str()));
    }
    extent[axis] = number;
  }
  nb::object grid = nb::inst_alloc(reinterpret_cast<PyObject*>(grid_type));
  if (!grid) return nullptr;
  new (nb::inst_ptr<Grid>(grid)) Grid(Make(extent[0], extent[1], extent[2]));
  nb::inst_mark_ready(grid);
  return grid.release().ptr();
} catch (...) {
  return raise_current();
}

PyObject* buffer_size(PyObject* self, void* /*closure*/) noexcept try {
  return PyLong_FromSize_t(unwrap<AnyBuffer>(self).size());
} catch (...) {
  return raise_current();
}

}  // namespace

void refuse_uninitialised(PyObject* object) {
  refuse_type("the " + class_name(object) + " was never initialised");
}

NamedKernel::NamedKernel(Kernel made)
    : Callee("dispatch '" + std::string(made.name()) + "'", made.parameters()),
      kernel(std::move(made)) {}

List List::of(Commands commands, Stream stream, bool joins_stream) {
  List list = {std::make_shared<Recorder>(), std::move(stream), joins_stream};
  list.recorder->commands = std::move(commands);
  list.recorder->made_during = handled_exception();
  return list;
}

std::shared_ptr<Recorder> List::lend() const {
  use().lent = true;
  return {recorder.get(), [owner = recorder](Recorder* lent) { lent->lent = false; }};
}

void List::refuse_second_thread() {
  refuse(
      "the list is in use by another thread, or by an interrupted call; give each thread its own");
}

Arg argument_from(nb::handle value, const Parameter* parameter) {
  PyObject* const object = value.ptr();
  if (PyBool_Check(object)) return object == Py_True;
  if (PyLong_Check(object)) return integer_argument(value);
  if (PyFloat_Check(object)) return PyFloat_AsDouble(object);
  if (Py_TYPE(object) == buffer_type) return unwrap<AnyBuffer>(object);
  if (nb::isinstance<Arg>(value)) return unwrap<Arg>(object);
  if (nb::isinstance<MlpLayer>(value)) return unwrap<MlpLayer>(object);
  if (const std::optional<ArgView> view = object_argument(value)) return *view;
  if (const ValuePacker* packer = parameter != nullptr ? ValuePacker::of(*parameter) : nullptr) {
    std::vector<std::byte> packed(packer->size());
    if (packer->pack(object, parameter->name, packed.data())) return packer->view_of(packed.data());
  }
  const std::optional<Parameter> known =
      parameter != nullptr ? std::optional(*parameter) : std::nullopt;
  const nb::object plain = with_numpy("uniform", value, known);
  if (!nb::isinstance<nb::tuple>(plain)) return argument_from(plain, parameter);
  const nb::bytes held(static_cast<nb::handle>(plain[0]));
  const std::span bytes(static_cast<const std::byte*>(held.data()), held.size());
  return plain[1].is_none() ? Arg::bytes(bytes) : Arg::bytes(bytes, nb::cast<DataType>(plain[1]));
}

PyMethodDef* commands_methods() {
  static std::array<PyMethodDef, 2> methods = {
      {{"dispatch", erased(dispatch), METH_FASTCALL | METH_KEYWORDS,
        "dispatch(self, kernel: Kernel, grid: Grid, /, *args: object, **kwargs: object) -> int\n\n"
        "Records a call of the kernel, and returns the command's index.\n\n"
        "Arguments follow the kernel's parameters, by position or by name. A buffer may be\n"
        "another library's array on this device. Numbers convert if they fit.\n"
        "A vector or matrix is a sequence or an array. A struct is a dict, a dataclass,\n"
        "a NumPy record, a ctypes structure or bytes."}}};
  return methods.data();
}

const PyType_Slot* kernel_slots() {
  static std::array<PyMethodDef, 2> methods = {
      {{"__call__", erased(call_kernel), METH_VARARGS | METH_KEYWORDS | METH_COEXIST,
        "__call__(self, grid: Grid, /, *args: object, **kwargs: object) -> None\n\n"
        "Runs it at once, with the arguments of Commands.dispatch.\n\n"
        "On another library's arrays it is ordered as one of that library's own calls."}}};
  static const std::array<PyType_Slot, 3> slots = {
      {{Py_tp_call, reinterpret_cast<void*>(call_kernel)}, {Py_tp_methods, methods.data()}, {}}};
  return slots.data();
}

PyGetSetDef* buffer_attributes() {
  static std::array<PyGetSetDef, 2> attributes = {
      {{"size", buffer_size, nullptr, "size(self) -> int\n\nIts number of elements."}}};
  return attributes.data();
}

void bind_grids(nb::module_& module) {
  const nb::class_<Grid> grid(module, "Grid", "How many threads a dispatch runs.", nb::is_final(),
                              nb::pooled());
  static std::array<PyMethodDef, 3> functions = {
      {{"threads", erased(make_grid<threads>), METH_FASTCALL,
        "threads(x: SupportsIndex, y: SupportsIndex = 1, z: SupportsIndex = 1, /) -> Grid\n\n"
        "Exactly these threads. A kernel that needs whole groups refuses a partial one."},
       {"groups", erased(make_grid<groups>), METH_FASTCALL,
        "groups(x: SupportsIndex, y: SupportsIndex = 1, z: SupportsIndex = 1, /) -> Grid\n\n"
        "This many whole groups."}}};
  if (PyModule_AddFunctions(module.ptr(), functions.data()) != 0) throw nb::python_error();
}

void prepare_dispatch() {
  buffer_type = type_of<AnyBuffer>();
  grid_type = type_of<Grid>();
  kernel_type = type_of<NamedKernel>();
}

}  // namespace plait::python

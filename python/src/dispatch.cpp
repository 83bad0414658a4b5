#include "dispatch.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "binding.hpp"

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

// Cls.__new__(Cls) makes an instance that holds nothing.
[[noreturn, gnu::cold]] void refuse_uninitialised(PyObject* object) {
  refuse_type("the " + class_name(object) + " was never initialised");
}

template <class T>
T& unwrap(PyObject* object) {
  if (!nb::inst_ready(object)) refuse_uninitialised(object);
  return *nb::inst_ptr<T>(object);
}

bool is_vector(const Parameter& parameter) {
  return !parameter.access && parameter.dtype != DType::opaque &&
         parameter.size != size_of(parameter.dtype);
}

bool is_word(const Parameter& parameter) {
  const DType type = parameter.dtype;
  return !parameter.access && parameter.size == sizeof(std::uint32_t) &&
         (type == DType::f32 || type == DType::i32 || type == DType::u32);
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

// False for anything but one of Python's own numbers that plainly fits. The library judges the
// rest.
bool pack_word(PyObject* value, DType type, std::uint32_t& word) {
  double number = 0;
  if (Py_TYPE(value) == &PyLong_Type) {
    int overflow = 0;
    const long long whole = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow != 0) return false;
    word = static_cast<std::uint32_t>(whole);
    if (type == DType::opaque) return false;
    if (type == DType::u32) return std::in_range<std::uint32_t>(whole);
    if (type == DType::i32) return std::in_range<std::int32_t>(whole);
    number = static_cast<double>(whole);
  } else if (Py_TYPE(value) == &PyFloat_Type && type == DType::f32) {
    number = PyFloat_AsDouble(value);
  } else {
    return false;
  }
  word = std::bit_cast<std::uint32_t>(static_cast<float>(number));
  return std::fabs(number) <= std::numeric_limits<float>::max();
}

// The usual arguments are buffers and 32-bit numbers. They are borrowed, where an Arg would copy
// the buffer's handle and allocate the value.
struct BorrowedArguments {
  // False if there is an argument of another kind.
  bool fill(const NamedKernel& kernel, std::span<PyObject* const> values) {
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (Py_TYPE(values[at]) == buffer_type) {
        views[at] = ArgView::of(unwrap<AnyBuffer>(values[at]));
      } else if (pack_word(values[at], kernel.words[at], words[at])) {
        views[at] = ArgView::of(words[at]);
        views[at].dtype = kernel.words[at];
      } else {
        return false;
      }
    }
    return true;
  }

  std::array<ArgView, kMaxArguments> views;
  std::array<std::uint32_t, kMaxArguments> words;
};

[[gnu::noinline]] std::size_t dispatch_any(const List& list, const NamedKernel& kernel,
                                           const Grid& grid, std::span<PyObject* const> values) {
  std::vector<Arg> arguments;
  arguments.reserve(values.size());
  for (std::size_t at = 0; at < values.size(); ++at) {
    arguments.push_back(argument_from(values[at], &kernel.parameters[at]));
  }
  // Only now, since converting an argument may have let another thread run.
  Recorder& recorder = list.use();
  const std::size_t index = recorder.commands.dispatch_args(kernel.kernel, grid, arguments);
  if (kernel.takes_vectors) recorder.kernels.insert_or_assign(index, kernel.kernel);
  return index;
}

[[noreturn, gnu::cold]] void refuse_call(const NamedKernel& kernel, const std::string& why) {
  std::string names;
  for (const Parameter& each : kernel.parameters) names += (names.empty() ? "" : ", ") + each.name;
  refuse("dispatch '" + std::string(kernel.kernel.name()) + "' takes " +
         std::to_string(kernel.parameters.size()) + " arguments (" + names + "), but " + why);
}

[[gnu::cold]] std::size_t find_by_text(const NamedKernel& kernel, nb::handle name) {
  for (std::size_t at = 0; at < kernel.names.size(); ++at) {
    if (kernel.names[at].equal(name)) return at;
  }
  refuse_call(kernel, "got " + std::string(nb::repr(name).c_str()));
}

// Puts the values in the parameters' order. Those of the keywords follow the positional ones.
std::span<PyObject* const> arrange(const NamedKernel& kernel, std::span<PyObject* const> positional,
                                   PyObject* keywords, std::span<PyObject*> room) {
  const std::span arranged = room.first(kernel.parameters.size());
  const std::size_t given = positional.size();
  if (given > arranged.size()) refuse_call(kernel, "got " + std::to_string(given));
  std::uint64_t filled = (std::uint64_t{1} << given) - 1;
  std::ranges::copy(positional, arranged.begin());
  const Py_ssize_t count = keywords != nullptr ? Py_SIZE(keywords) : 0;
  for (Py_ssize_t keyword = 0; keyword < count; ++keyword) {
    const nb::handle name = PyTuple_GetItem(keywords, keyword);
    std::size_t at = given;
    while (at < arranged.size() && !kernel.names[at].is(name)) ++at;
    if (at == arranged.size()) at = find_by_text(kernel, name);
    if ((filled >> at & 1) != 0)
      refuse_call(kernel, "got '" + kernel.parameters[at].name + "' twice");
    filled |= std::uint64_t{1} << at;
    arranged[at] = *(positional.data() + given + keyword);
  }
  if (const std::size_t missing = std::countr_one(filled); missing < arranged.size()) {
    refuse_call(kernel, "got no '" + kernel.parameters[missing].name + "'");
  }
  return arranged;
}

PyObject* dispatch(PyObject* self, PyObject* const* values, Py_ssize_t count,
                   PyObject* keywords) noexcept try {
  if (count < 2 || Py_TYPE(values[0]) != kernel_type || Py_TYPE(values[1]) != grid_type) {
    refuse_type("dispatch takes a Kernel, a Grid such as plait.threads(n), and then the arguments");
  }
  const NamedKernel& kernel = unwrap<NamedKernel>(values[0]);
  const Grid& grid = unwrap<Grid>(values[1]);
  const List& list = unwrap<List>(self);
  std::span arguments(values + 2, values + count);
  std::array<PyObject*, kMaxArguments> room;
  if (keywords != nullptr || arguments.size() != kernel.parameters.size()) {
    arguments = arrange(kernel, arguments, keywords, room);
  }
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

template <class Function>
PyCFunction erased(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

}  // namespace

NamedKernel::NamedKernel(Kernel made) : kernel(std::move(made)), parameters(kernel.parameters()) {
  for (const Parameter& parameter : parameters) {
    if (is_word(parameter)) words[names.size()] = parameter.dtype;
    names.push_back(checked(PyUnicode_InternFromString(parameter.name.c_str())));
    takes_vectors |= is_vector(parameter);
  }
}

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
  const std::optional<Parameter> known =
      parameter != nullptr ? std::optional(*parameter) : std::nullopt;
  const nb::object plain = with_numpy("uniform", value, known);
  if (!nb::isinstance<nb::tuple>(plain)) return argument_from(plain, parameter);
  const nb::bytes held(plain[0]);
  const std::span bytes(static_cast<const std::byte*>(held.data()), held.size());
  return plain[1].is_none() ? Arg::bytes(bytes) : Arg::bytes(bytes, nb::cast<DataType>(plain[1]));
}

PyMethodDef* commands_methods() {
  static std::array<PyMethodDef, 2> methods = {
      {{"dispatch", erased(dispatch), METH_FASTCALL | METH_KEYWORDS,
        "dispatch(self, kernel: Kernel, grid: Grid, /, *args: object, **kwargs: object) -> int\n\n"
        "Records a call of the kernel, and returns the command's index.\n\n"
        "Arguments follow the kernel's parameters, by position or by name. Numbers convert if\n"
        "they fit. A vector or matrix is a sequence or an array. A struct is a NumPy record, a\n"
        "ctypes structure or bytes."}}};
  return methods.data();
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

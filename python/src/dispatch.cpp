#include "dispatch.hpp"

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
template <class T>
T& unwrap(PyObject* object) {
  if (!nb::inst_ready(object)) refuse_type("the " + class_name(object) + " was never initialised");
  return *nb::inst_ptr<T>(object);
}

bool is_vector(const Parameter& parameter) {
  return !parameter.access && parameter.dtype != DType::opaque &&
         parameter.size != size_of(parameter.dtype);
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

// The library converts numbers too, but takes longer over it.
[[gnu::always_inline]] inline Arg usual_argument(PyObject* value, const Parameter& parameter) {
  const PyTypeObject* type = Py_TYPE(value);
  if (type == buffer_type) return unwrap<AnyBuffer>(value);
  if (type == &PyFloat_Type && parameter.dtype == DType::f32) {
    const double number = PyFloat_AsDouble(value);
    if (std::fabs(number) <= std::numeric_limits<float>::max()) return static_cast<float>(number);
  } else if (type == &PyLong_Type) {
    int overflow = 0;
    const long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow == 0 && parameter.dtype == DType::u32 && std::in_range<std::uint32_t>(number)) {
      return static_cast<std::uint32_t>(number);
    }
    if (overflow == 0 && parameter.dtype == DType::i32 && std::in_range<std::int32_t>(number)) {
      return static_cast<std::int32_t>(number);
    }
  }
  return argument_from(value, &parameter);
}

// Room for a dispatch's arguments, of which only those in use are constructed.
class Arguments {
 public:
  Arguments() {}  // NOLINT(modernize-use-equals-default): the union has no default.
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() { std::destroy_n(items, size_); }

  void add(PyObject* value, const Parameter& parameter) {
    new (&items[size_]) Arg(usual_argument(value, parameter));
    ++size_;
  }
  std::span<const Arg> all() const { return {items, size_}; }

 private:
  union {
    Arg items[kMaxArguments];
  };
  std::size_t size_ = 0;
};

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
void arrange(const NamedKernel& kernel, PyObject* const* values, std::size_t positional,
             PyObject* keywords, std::span<PyObject*> arranged) {
  for (std::size_t at = 0; at < arranged.size(); ++at) {
    arranged[at] = at < positional ? values[at] : nullptr;
  }
  const Py_ssize_t count = keywords != nullptr ? Py_SIZE(keywords) : 0;
  for (Py_ssize_t keyword = 0; keyword < count; ++keyword) {
    const nb::handle name = PyTuple_GetItem(keywords, keyword);
    std::size_t at = positional;
    while (at < arranged.size() && !kernel.names[at].is(name)) ++at;
    if (at == arranged.size()) at = find_by_text(kernel, name);
    if (arranged[at] != nullptr) {
      refuse_call(kernel, "got '" + kernel.parameters[at].name + "' twice");
    }
    arranged[at] = values[positional + keyword];
  }
}

PyObject* dispatch(PyObject* self, PyObject* const* values, Py_ssize_t count,
                   PyObject* keywords) noexcept try {
  if (count < 2 || Py_TYPE(values[0]) != kernel_type || Py_TYPE(values[1]) != grid_type) {
    refuse_type("dispatch takes a Kernel, a Grid such as plait.threads(n), and then the arguments");
  }
  const NamedKernel& kernel = unwrap<NamedKernel>(values[0]);
  const std::size_t wanted = kernel.parameters.size();
  const auto positional = static_cast<std::size_t>(count) - 2;
  if (positional > wanted) refuse_call(kernel, "got " + std::to_string(positional));

  std::array<PyObject*, kMaxArguments> arranged;
  arrange(kernel, values + 2, positional, keywords, std::span(arranged).first(wanted));
  Arguments arguments;
  for (std::size_t at = 0; at < wanted; ++at) {
    const Parameter& parameter = kernel.parameters[at];
    if (arranged[at] == nullptr) refuse_call(kernel, "got no '" + parameter.name + "'");
    arguments.add(arranged[at], parameter);
  }
  // Only now, since converting an argument may have let another thread run.
  Recorder& recorder = unwrap<List>(self).use();
  const std::size_t index =
      recorder.commands.dispatch_args(kernel.kernel, unwrap<Grid>(values[1]), arguments.all());
  if (kernel.takes_vectors) recorder.kernels.insert_or_assign(index, kernel.kernel);
  return PyLong_FromSize_t(index);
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
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function));
}

}  // namespace

NamedKernel::NamedKernel(Kernel made) : kernel(std::move(made)), parameters(kernel.parameters()) {
  for (const Parameter& parameter : parameters) {
    names.push_back(checked(PyUnicode_InternFromString(parameter.name.c_str())));
    takes_vectors |= is_vector(parameter);
  }
}

List List::of(Commands commands, Stream stream, bool joins_stream) {
  List list = {std::make_shared<Recorder>(), std::move(stream), joins_stream};
  list.recorder->commands = std::move(commands);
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
  if (!nb::isinstance<nb::bytes>(plain)) return argument_from(plain, parameter);
  const auto bytes = nb::borrow<nb::bytes>(plain);
  return Arg::bytes({static_cast<const std::byte*>(bytes.data()), bytes.size()});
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
        "threads(x: int, y: int = 1, z: int = 1, /) -> Grid\n\n"
        "Exactly these threads. A kernel that needs whole groups refuses a partial one."},
       {"groups", erased(make_grid<groups>), METH_FASTCALL,
        "groups(x: int, y: int = 1, z: int = 1, /) -> Grid\n\nThis many whole groups."}}};
  if (PyModule_AddFunctions(module.ptr(), functions.data()) != 0) throw nb::python_error();
}

void prepare_dispatch() {
  buffer_type = type_of<AnyBuffer>();
  grid_type = type_of<Grid>();
  kernel_type = type_of<NamedKernel>();
}

}  // namespace plait::python

#include "values.hpp"

#include <bit>
#include <unordered_map>

#include "binding.hpp"
#include "elements.hpp"

namespace plait::python {
namespace {

constexpr std::size_t kMostRememberedSources = 256;

template <class T>
bool store(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
  return true;
}

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
bool store_if_fits(std::int64_t number, std::byte* to) {
  return std::in_range<T>(number) && store(static_cast<T>(number), to);
}

// Rounding to odd first makes the second rounding give what a single one would.
template <class Half>
bool store_half(double number, std::byte* to) {
  auto single = static_cast<float>(number);
  if (single != number && (std::bit_cast<std::uint32_t>(single) & 1) == 0) {
    single = std::nexttowardf(single, number);
  }
  const Half half = single;
  return std::isfinite(static_cast<float>(half)) && store(half, to);
}

bool convert_lane(DType given, const std::byte* from, DType wanted, std::byte* to) {
  switch (given) {
    case DType::f32:
      return pack_real(load<float>(from), wanted, to);
    case DType::f64:
      return pack_real(load<double>(from), wanted, to);
    case DType::i32:
      return pack_whole(load<std::int32_t>(from), wanted, to);
    case DType::u32:
      return pack_whole(load<std::uint32_t>(from), wanted, to);
    case DType::i64:
      return pack_whole(load<std::int64_t>(from), wanted, to);
    default:
      return false;
  }
}

nb::object attribute(PyObject* object, nb::handle name) {
  return checked(park_if_ended([&] { return PyObject_GetAttr(object, name.ptr()); }));
}

nb::object member_names(PyObject* value) {
  return call_helper("plait._types", "member_names", nb::make_tuple(nb::handle(value)));
}

// What is known of the objects of one class, or of the arrays of one NumPy dtype.
struct Source {
  nb::object key;
  bool has_dtype = false;  // The class is NumPy's, so each object's dtype is looked up in turn.
  DataType item = {};      // Empty if the memory cannot be read as it lies.
  nb::object names = {};   // Of a dtype with fields, which can be renamed in place.
};

// The type of each item in the memory of a NumPy or ctypes object.
DataType item_type(PyObject* value) {
  static auto& sources = *new std::unordered_map<PyObject*, Source>;
  static const nb::handle dtype_name = PyUnicode_InternFromString("dtype");
  static const nb::handle names_name = PyUnicode_InternFromString("names");
  const auto find = [&](nb::handle key) -> const Source& {
    if (const auto found = sources.find(key.ptr()); found != sources.end()) return found->second;
    const nb::object answer = call_helper("plait._types", "memory_type", nb::make_tuple(key));
    Source source = {nb::borrow(key), answer.is(Py_True)};
    if (nb::isinstance<DataType>(answer)) source.item = nb::cast<DataType>(answer);
    if (source.item && !source.item.fields().empty() && !key.is_type()) {
      source.names = attribute(key.ptr(), names_name);
    }
    // Dropping a key can run Python code, so that happens once the table is in order.
    if (sources.size() >= kMostRememberedSources) std::exchange(sources, {});
    return sources.try_emplace(key.ptr(), std::move(source)).first->second;
  };
  const Source& of_class = find(reinterpret_cast<PyObject*>(Py_TYPE(value)));
  if (!of_class.has_dtype) return of_class.item;
  const nb::object dtype = attribute(value, dtype_name);
  const Source& source = find(dtype);
  const bool renamed = source.names && !source.names.is(attribute(dtype.ptr(), names_name));
  return renamed ? DataType() : source.item;
}

}  // namespace

bool pack_real(double number, DType type, std::byte* to) {
  if (type == DType::f64) return store(number, to);
  if (!(std::fabs(number) <= std::numeric_limits<float>::max())) {
    return type == DType::f32 && !std::isfinite(number) && store(static_cast<float>(number), to);
  }
  if (type == DType::f32) return store(static_cast<float>(number), to);
  if (type == DType::f16) return store_half<f16>(number, to);
  return type == DType::bf16 && store_half<bf16>(number, to);
}

bool pack_whole(std::int64_t number, DType type, std::byte* to) {
  constexpr std::int64_t kMostExact = std::int64_t{1} << std::numeric_limits<double>::digits;
  switch (type) {
    case DType::boolean:
      return (number == 0 || number == 1) && store(number == 1, to);
    case DType::i8:
      return store_if_fits<std::int8_t>(number, to);
    case DType::u8:
      return store_if_fits<std::uint8_t>(number, to);
    case DType::i16:
      return store_if_fits<std::int16_t>(number, to);
    case DType::u16:
      return store_if_fits<std::uint16_t>(number, to);
    case DType::i32:
      return store_if_fits<std::int32_t>(number, to);
    case DType::u32:
      return store_if_fits<std::uint32_t>(number, to);
    case DType::i64:
      return store(number, to);
    case DType::u64:
      return store_if_fits<std::uint64_t>(number, to);
    default:
      return -kMostExact <= number && number <= kMostExact &&
             pack_real(static_cast<double>(number), type, to);
  }
}

std::string ValuePath::text() const {
  if (whole == nullptr) return std::string(name);
  return whole->text() +
         (name.empty() ? "[" + std::to_string(index) + "]" : "." + std::string(name));
}

bool has_named_members(PyObject* value) {
  if (PyDict_Check(value)) return true;
  const bool plainly_not = PyNumber_Check(value) != 0 || PyObject_CheckBuffer(value) != 0 ||
                           PyList_Check(value) || PyTuple_CheckExact(value) ||
                           nb::inst_check(value);
  return !plainly_not && !member_names(value).is_none();
}

void StructMembers::add(const std::string& name) {
  names_.push_back(checked(PyUnicode_InternFromString(name.c_str())));
}

bool StructMembers::are_in(PyObject* value, const ValuePath& path) const {
  if (PyDict_Check(value)) {
    if (static_cast<std::size_t>(PyDict_Size(value)) != size()) require_same(value, value, path);
    return true;
  }
  const nb::handle kind = reinterpret_cast<PyObject*>(Py_TYPE(value));
  if (kind.is(checked_class_)) return true;
  if (!has_named_members(value)) return false;
  require_same(member_names(value), value, path);
  checked_class_ = nb::borrow(kind);
  return true;
}

nb::object StructMembers::get(PyObject* value, std::size_t member, const ValuePath& path) const {
  if (!PyDict_Check(value)) return attribute(value, names_[member]);
  PyObject* const found = PyDict_GetItemWithError(value, names_[member].ptr());
  if (found != nullptr) return nb::borrow(found);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  require_same(value, value, path);
  refuse("parameter '" + path.text() + "': the dict changed while it was read");
}

void StructMembers::require_same(nb::handle given, nb::handle value, const ValuePath& path) const {
  nb::list wanted;
  for (const nb::object& name : names_) wanted.append(name);
  call_helper("plait._types", "require_members", nb::make_tuple(path.text(), wanted, given, value));
}

ValuePacker::ValuePacker(DataType type)
    : type_(type),
      size_(type.size()),
      dtype_(type.dtype()),
      is_number_(dtype_ != DType::opaque && !type.element()),
      count_(type.count()),
      stride_(type.stride()),
      fields_(type.fields()) {
  if (is_number_) lanes_ = {0};
  if (type.element()) element_ = &of(type.element());
  for (std::size_t index = 0; index < count_; ++index) {
    for (const std::size_t lane : element_->lanes_) lanes_.push_back(index * stride_ + lane);
  }
  for (const Field& field : fields_) {
    field_packers_.push_back(&of(field.type));
    members_.add(field.name);
  }
}

const ValuePacker& ValuePacker::of(DataType type) {
  static auto& all = *new std::unordered_map<std::uintptr_t, const ValuePacker*>;
  const auto key = std::bit_cast<std::uintptr_t>(type);
  if (const auto found = all.find(key); found != all.end()) return *found->second;
  const auto* made = new ValuePacker(type);
  return *all.emplace(key, made).first->second;
}

const ValuePacker* ValuePacker::of(const Parameter& parameter) {
  const DataType type = parameter.access ? DataType() : data_type_in(parameter);
  return type ? &of(type) : nullptr;
}

bool ValuePacker::pack_parts(PyObject* value, const ValuePath& path, std::byte* to) const {
  if (is_number_) return pack_number(value, dtype_, to) || pack_memory(value, to);
  if (element_ != nullptr && (PyTuple_Check(value) || PyList_Check(value))) {
    return pack_sequence(value, path, to);
  }
  return (!fields_.empty() && pack_members(value, path, to)) || pack_memory(value, to);
}

bool ValuePacker::pack_sequence(PyObject* value, const ValuePath& path, std::byte* to) const {
  const auto item_of = PyTuple_Check(value) ? PyTuple_GetItem : PyList_GetItem;
  const auto item = [&](std::size_t index) {
    PyObject* const found = item_of(value, static_cast<Py_ssize_t>(index));
    if (found == nullptr) throw nb::python_error();  // Packing an earlier item has shortened it.
    return found;
  };
  const auto given = static_cast<std::size_t>(Py_SIZE(value));
  if (given == lanes_.size() && given != 0) {
    std::size_t lane = 0;
    while (lane < given && pack_number(item(lane), dtype_, to + lanes_[lane])) ++lane;
    if (lane == given) return true;
  }
  if (given != count_) {
    if (dtype_ != DType::opaque) return false;
    refuse("parameter '" + path.text() + "' takes " + std::to_string(count_) + " elements, not " +
           std::to_string(given));
  }
  for (std::size_t index = 0; index < count_; ++index) {
    const nb::object held = nb::borrow(item(index));
    const ValuePath part = {&path, {}, index};
    if (element_->pack_parts(held.ptr(), part, to + index * stride_)) continue;
    if (dtype_ != DType::opaque) return false;
    element_->pack_or_refuse(held.ptr(), part, to + index * stride_);
  }
  return true;
}

bool ValuePacker::pack_members(PyObject* value, const ValuePath& path, std::byte* to) const {
  if (!members_.are_in(value, path)) return false;
  for (std::size_t index = 0; index < fields_.size(); ++index) {
    const nb::object member = members_.get(value, index, path);
    const ValuePacker& packer = *field_packers_[index];
    const ValuePath part = {&path, fields_[index].name};
    std::byte* const place = to + fields_[index].offset;
    if (!packer.pack_parts(member.ptr(), part, place)) {
      packer.pack_or_refuse(member.ptr(), part, place);
    }
  }
  return true;
}

bool ValuePacker::pack_memory(PyObject* value, std::byte* to) const {
  if (PyBytes_CheckExact(value)) {
    if (static_cast<std::size_t>(Py_SIZE(value)) != size_) return false;
    std::memcpy(to, PyBytes_AsString(value), size_);
    return true;
  }
  if (PyObject_CheckBuffer(value) == 0) return false;
  const DataType item = item_type(value);
  if (!item) return false;
  Py_buffer memory;
  if (PyObject_GetBuffer(value, &memory, PyBUF_ND) != 0) {  // It has gaps, or another order.
    PyErr_Clear();
    return false;
  }
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&memory, PyBuffer_Release);
  const std::span bytes(static_cast<const std::byte*>(memory.buf),
                        static_cast<std::size_t>(memory.len));
  if ((item == type_ || item == alike_) && bytes.size() == size_) {
    std::memcpy(to, bytes.data(), size_);
    return true;
  }
  if (item.dtype() != DType::opaque && !item.element()) return pack_lanes(memory, item.dtype(), to);
  if (bytes.size() != item.size() || item.fields().empty() || fields_.empty()) return false;
  try {
    copy_fields(item, bytes, type_, {to, size_});
    if (layout_difference(item, type_).empty()) alike_ = item;
    return true;
  } catch (const Error&) {
    return false;  // The general route names the call and the parameter too.
  }
}

bool ValuePacker::has_shape(const Py_buffer& memory) const {
  const ValuePacker* level = this;
  for (int axis = 0; axis < memory.ndim; ++axis, level = level->element_) {
    if (level->element_ == nullptr || std::cmp_not_equal(memory.shape[axis], level->count_)) {
      return false;
    }
  }
  return level->is_number_;
}

bool ValuePacker::pack_lanes(const Py_buffer& memory, DType given, std::byte* to) const {
  const std::size_t step = size_of(given);
  if (lanes_.empty() || std::cmp_not_equal(memory.len, lanes_.size() * step)) return false;
  if (memory.ndim > 1 && !has_shape(memory)) return false;
  const auto* from = static_cast<const std::byte*>(memory.buf);
  if (given == dtype_ && lanes_.size() * step == size_) {
    std::memcpy(to, from, size_);
    return true;
  }
  if (given == DType::f64 && dtype_ == DType::f32) {  // NumPy's default, and a kernel's.
    return std::ranges::all_of(lanes_, [&](std::size_t lane) {
      const auto number = load<double>(std::exchange(from, from + step));
      return std::fabs(number) <= std::numeric_limits<float>::max() &&
             store(static_cast<float>(number), to + lane);
    });
  }
  for (const std::size_t lane : lanes_) {
    if (given == dtype_) {
      std::memcpy(to + lane, from, step);
    } else if (!convert_lane(given, from, dtype_, to + lane)) {
      return false;
    }
    from += step;
  }
  return true;
}

// For a part that pack_parts has left. NumPy judges it as if it were a parameter of its own.
void ValuePacker::pack_or_refuse(PyObject* value, const ValuePath& path, std::byte* to) const {
  Parameter parameter = {path.text(), std::nullopt, dtype_, size_};
  if (!is_number_) parameter.type = type_;
  const std::string subject = "parameter '" + parameter.name + "'";
  nb::object plain = with_numpy("uniform", nb::handle(value), parameter);
  // One of NumPy's numbers has become Python's, and has yet to be converted.
  if (!nb::isinstance<nb::tuple>(plain)) plain = with_numpy("uniform", plain, parameter);
  const nb::bytes held(static_cast<nb::handle>(plain[0]));
  const std::span bytes(static_cast<const std::byte*>(held.data()), held.size());
  if (plain[1].is_none()) {
    if (bytes.size() != size_) {
      refuse(subject + " takes " + std::to_string(size_) + " bytes, not " +
             std::to_string(bytes.size()));
    }
    std::memcpy(to, bytes.data(), size_);
    return;
  }
  try {
    copy_fields(nb::cast<DataType>(plain[1]), bytes, type_, {to, size_});
  } catch (const Error& error) {
    refuse(subject + ": " + error.what());
  }
}

}  // namespace plait::python

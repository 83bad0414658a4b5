// The arrays of NumPy, PyTorch, CuPy and JAX as arguments and results. All of it needs the GIL.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <plait/direct.hpp>

#include "convert.hpp"

namespace plait::python {

/// Where a call has several kinds, its results are of the last.
enum class ArrayKind : std::uint8_t { none, buffer, other, numpy, jax, cupy, torch };

/// `other` is whatever else has __dlpack__.
ArrayKind kind_of(PyObject* object);

/// A device as DLPack names it.
struct Place {
  explicit Place(const Device& device);

  bool is_cpu() const;
  bool has_streams() const;

  std::int32_t type, ordinal;
};

/// Where the array's elements are, with no ordering. False for an array that needs DLPack's whole
/// protocol, or is not in that place. The description holds nothing.
bool describe_array(PyObject* object, ArrayKind kind, Place place, ForeignArray& array);

/// A dense NumPy array of numbers. Its bytes last as long as it does.
struct PlainArray {
  std::span<std::byte> bytes;
  DType dtype;
  Shape shape;
};
/// Empty for any other object.
std::optional<PlainArray> plain_array(PyObject* object);

/// This thread's CUstream in PyTorch or CuPy.
void* current_stream(ArrayKind kind, Place place);

/// A buffer that holds the array, and takes turns with its library. Throws, with the remedy, if the
/// array is not on the device. `name` is the parameter's, or empty.
AnyBuffer import_argument(const Device& device, nb::handle object, ArrayKind kind,
                          std::string_view name);

/// The elements and the shape of a result.
struct ArrayType {
  DType dtype;
  Shape shape;
  DataType record = {};  ///< The element, if `dtype` is opaque.
};

/// A dense and unset array of NumPy, CuPy or PyTorch.
nb::object new_array(ArrayKind kind, const ArrayType& type, const Device& device);
nb::object new_numpy_array(DType dtype, const Shape& shape);
/// The same, but quicker. `dense` is a tensor of the wanted type and shape.
nb::object new_tensor_like(PyObject* dense);

/// Whether PyTorch expects what is computed from the tensor to be differentiated.
bool needs_gradient(PyObject* tensor);
/// Lets autograd notice that a tensor which it has saved is being overwritten.
void note_write(PyObject* tensor);

}  // namespace plait::python

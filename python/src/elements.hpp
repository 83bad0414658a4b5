// Buffers whose element size is known only at run time, as that of a NumPy record is.
#pragma once

#include <plait/buffer.hpp>

#include "convert.hpp"

namespace plait::python {

/// As AnyBuffer::reinterpret.
AnyBuffer reinterpreted(const AnyBuffer& buffer, Element element);

/// Of a type that the C++ API can name at run time: a number, or else a byte.
using MakeBuffer = std::function<AnyBuffer(DType, const Shape&)>;
/// A dense buffer of any element, through a function that makes one of such a type.
AnyBuffer make_buffer(Element element, const Shape& shape, const MakeBuffer& make);

}  // namespace plait::python

// AnyBuffer's properties, and the views that can be made of one.
#include <algorithm>
#include <cstdlib>

#include <plait/device.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/common/internal.hpp"
#include "core/common/layout.hpp"
#include "core/state/device_state.hpp"

namespace plait {

using detail::Internal;
using detail::Layout;

namespace {

// A view of `parent`'s allocation. `offset` counts elements from the first of `parent`.
AnyBuffer derive(const AnyBuffer& parent, const Shape& shape, const Shape& strides,
                 std::int64_t offset) {
  const Layout& from = Internal::layout(parent);
  Layout layout = detail::dense_layout(from.dtype, from.element_bytes, shape);
  layout.first_byte = from.first_byte;
  layout.type = from.type;
  if (layout.count != 0) {
    layout.first_byte += offset * static_cast<std::int64_t>(from.element_bytes);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      layout.dense &= shape[axis] == 1 || strides[axis] == layout.strides[axis];
    }
  }
  layout.strides = strides;
  return Internal::buffer(Internal::allocation(parent).share(), layout);
}

// How many elements a view reaches below and above its first one.
std::array<std::uint64_t, 2> reach(const Shape& shape, const Shape& strides) {
  std::array<std::uint64_t, 2> result = {};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::uint64_t& side = result[strides[axis] < 0 ? 0 : 1];
    side = saturating_add(side, saturating_multiply(std::abs(strides[axis]), shape[axis] - 1));
  }
  return result;
}

}  // namespace

DType AnyBuffer::dtype() const { return Internal::layout(*this).dtype; }
DataType AnyBuffer::type() const { return Internal::layout(*this).type; }
std::size_t AnyBuffer::size() const { return Internal::layout(*this).count; }
std::size_t AnyBuffer::element_bytes() const { return Internal::layout(*this).element_bytes; }
Shape AnyBuffer::shape() const { return Internal::layout(*this).shape; }
Shape AnyBuffer::strides() const { return Internal::layout(*this).strides; }
bool AnyBuffer::dense() const { return Internal::layout(*this).dense; }
std::string_view AnyBuffer::label() const { return Internal::allocation(*this).label; }

std::int64_t AnyBuffer::offset() const {
  return layout_.first_byte / static_cast<std::int64_t>(element_bytes());
}

Device AnyBuffer::device() const {
  return Internal::make<Device>(Internal::allocation(*this).device);
}

void* AnyBuffer::native() const {
  const detail::Allocation& allocation = Internal::allocation(*this);
  allocation.device->check();
  allocation.device->require_interop("a native pointer");
  if (allocation.memory == nullptr) {
    fail(Errc::invalid_argument,
         "a temporary has no address yet; use the buffers that a native command is handed");
  }
  return pointer_at<void>(allocation.address() + layout_.first_byte);
}

bool AnyBuffer::unique() const {
  // An import is never unique, since its memory has owners that Plait cannot count.
  const detail::Allocation& allocation = Internal::allocation(*this);
  return allocation.users.load() == 1 && allocation.root == &allocation && !allocation.read_only;
}

bool AnyBuffer::read_only() const { return Internal::allocation(*this).read_only; }

void AnyBuffer::require_element(DType dtype, std::size_t bytes) const {
  if (dtype == this->dtype() && bytes == element_bytes()) return;
  fail(Errc::invalid_argument, "{} holds {}, not {}; use reinterpret if that is meant",
       Internal::allocation(*this).name(), detail::element_name(this->dtype(), element_bytes()),
       detail::element_name(dtype, bytes));
}

void AnyBuffer::describe_elements(DataType type) {
  if (const std::string_view why = layout_difference(layout_.type, type); !why.empty()) {
    fail(Errc::invalid_argument, "{} does not hold {}: {}; use reinterpret if that is meant",
         Internal::allocation(*this).name(), to_string(type), why);
  }
  layout_.type = type;
}

AnyBuffer AnyBuffer::reinterpret(DataType type) const {
  if (!type.element() && type.fields().empty()) return retyped(type.dtype(), type.size());
  AnyBuffer result = retyped(DType::opaque, type.size());
  result.layout_.type = type;
  return result;
}

AnyBuffer AnyBuffer::slice(std::size_t first, std::size_t count) const {
  Shape extents = shape();
  if (extents.size() == 0) fail(Errc::invalid_argument, "slice: a scalar view has no axis");
  if (saturating_add(first, count) > static_cast<std::size_t>(extents[0])) {
    fail(Errc::invalid_argument, "slice: {} from {} is past the end of shape {}, a view of {}",
         count, first, to_string(extents), allocation_.get()->name());
  }
  extents[0] = static_cast<std::int64_t>(count);
  const std::int64_t offset =
      size() == 0 ? 0 : static_cast<std::int64_t>(first) * layout_.strides[0];
  return derive(*this, extents, layout_.strides, offset);
}

AnyBuffer AnyBuffer::subview(Shape origin, Shape shape) const {
  const Shape& whole = Internal::layout(*this).shape;
  bool inside = origin.size() == whole.size() && shape.size() == whole.size();
  std::int64_t offset = 0;
  for (std::size_t axis = 0; inside && axis < whole.size(); ++axis) {
    inside = origin[axis] >= 0 && shape[axis] >= 0 && shape[axis] <= whole[axis] - origin[axis];
    if (inside && size() != 0) offset += origin[axis] * layout_.strides[axis];
  }
  if (!inside) {
    fail(Errc::invalid_argument, "subview: {} at {} does not lie within shape {}, a view of {}",
         to_string(shape), to_string(origin), to_string(whole), allocation_.get()->name());
  }
  return derive(*this, shape, layout_.strides, offset);
}

AnyBuffer AnyBuffer::reshape(Shape shape) const {
  Layout result = detail::dense_layout(dtype(), element_bytes(), shape);
  if (result.count != size()) {
    fail(Errc::invalid_argument, "reshape: {} has {} elements, but {} has {}",
         to_string(layout_.shape), size(), to_string(shape), result.count);
  }
  if (layout_.dense) return derive(*this, shape, result.strides, 0);

  // Each new axis must come out of one evenly spaced stretch of the old ones.
  schedule::Strided old = detail::strided(layout_);
  old.run = std::uint64_t{1} << 62;  // No stride is this, so the last axis stays an axis.
  old = old.simplified();
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    const std::uint32_t last = old.rank - 1;
    if (old.extent[last] % shape[axis] != 0) {
      fail(Errc::invalid_argument,
           "reshape: {} with strides {} cannot become {} in place; copy it to a dense buffer first",
           to_string(layout_.shape), to_string(layout_.strides), to_string(shape));
    }
    result.strides[axis] = old.stride[last] / static_cast<std::int64_t>(layout_.element_bytes);
    old.stride[last] *= shape[axis];
    old.extent[last] /= shape[axis];
    if (old.extent[last] == 1) --old.rank;
  }
  return derive(*this, shape, result.strides, 0);
}

AnyBuffer AnyBuffer::transpose(Shape axes) const {
  Shape extents = shape();
  Shape steps = strides();
  for (std::size_t axis = 0; axis < std::max(axes.size(), extents.size()); ++axis) {
    if (axes.size() != extents.size() ||
        std::count(axes.begin(), axes.end(), static_cast<std::int64_t>(axis)) != 1) {
      fail(Errc::invalid_argument, "transpose: {} is no permutation of the axes of shape {}",
           to_string(axes), to_string(extents));
    }
  }
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    extents[axis] = layout_.shape[axes[axis]];
    steps[axis] = layout_.strides[axes[axis]];
  }
  return derive(*this, extents, steps, 0);
}

AnyBuffer AnyBuffer::broadcast(Shape shape) const {
  const Shape& old = Internal::layout(*this).shape;
  bool fits = shape.size() >= old.size();
  Shape steps;
  for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
    const bool added = axis + old.size() < shape.size();
    const std::size_t own = axis + old.size() - shape.size();
    const bool kept = !added && old[own] == shape[axis];
    fits = added || kept || old[own] == 1;
    steps.push_back(kept ? layout_.strides[own] : 0);
  }
  if (!fits) {
    fail(Errc::invalid_argument, "broadcast: shape {} cannot stretch to {}", to_string(old),
         to_string(shape));
  }
  return derive(*this, shape, steps, 0);
}

AnyBuffer AnyBuffer::view(Shape shape, Shape strides, std::int64_t offset) const {
  const bool empty = detail::dense_layout(dtype(), element_bytes(), shape).count == 0;
  const auto most = static_cast<std::int64_t>((std::uint64_t{1} << 56) / element_bytes());
  const auto sane = [&](std::int64_t value) { return -most <= value && value <= most; };
  bool inside = shape.size() == strides.size() && sane(offset) &&
                std::all_of(strides.begin(), strides.end(), sane);
  if (inside && !empty) {
    const auto room = reach(layout_.shape, layout_.strides);
    const auto need = reach(shape, strides);
    const auto fits = [](std::uint64_t needed, std::int64_t left) {
      return left >= 0 && needed <= static_cast<std::uint64_t>(left);
    };
    inside = size() != 0 && fits(need[0], static_cast<std::int64_t>(room[0]) + offset) &&
             fits(need[1], static_cast<std::int64_t>(room[1]) - offset);
  }
  if (!inside) {
    fail(Errc::invalid_argument,
         "view: shape {} with strides {} at offset {} does not lie within shape {} with strides {}",
         to_string(shape), to_string(strides), offset, to_string(layout_.shape),
         to_string(layout_.strides));
  }
  return derive(*this, shape, strides, offset);
}

AnyBuffer AnyBuffer::retyped(DType dtype, std::size_t bytes) const {
  Layout layout = Internal::layout(*this);
  const auto from = static_cast<std::int64_t>(layout.element_bytes);
  const auto to = static_cast<std::int64_t>(bytes);
  const auto require = [&](bool holds, const char* what) {
    if (holds) return;
    fail(Errc::invalid_argument, "reinterpret: {} cannot become {}: {}", detail::describe(layout_),
         detail::element_name(dtype, bytes), what);
  };
  if (from != to) {
    require(layout.shape.size() != 0, "it has no axis to rescale");
    const std::size_t last = layout.shape.size() - 1;
    require(layout.dense || layout.shape[last] == 1 || layout.strides[last] == 1,
            "its last axis has gaps");
    require(layout.shape[last] * from % to == 0, "its last axis is no whole number of them");
    require(layout.first_byte % to == 0, "it does not start at a multiple of their size");
    layout.shape[last] = layout.shape[last] * from / to;
    layout.strides[last] = 1;
    for (std::size_t axis = 0; axis < last; ++axis) {
      require(layout.shape[axis] <= 1 || layout.strides[axis] * from % to == 0,
              "its strides are no whole number of them");
      layout.strides[axis] = layout.strides[axis] * from / to;
    }
    layout.count = detail::bytes_in(layout_) / bytes;
  }
  layout.dtype = dtype;
  layout.element_bytes = bytes;
  layout.type = {};
  return {allocation_, layout};
}

}  // namespace plait

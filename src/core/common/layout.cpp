#include "core/common/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::detail {

Layout dense_layout(DType dtype, std::size_t element_bytes, const Shape& shape, Errc too_large) {
  // So a size_t can hold the size of every view.
  constexpr int kMostBits = sizeof(std::size_t) == 8 ? 60 : 31;
  constexpr std::uint64_t kMostBytes = std::uint64_t{1} << kMostBits;
  Layout layout = {dtype, true, element_bytes, 1, 0, shape, shape};
  std::uint64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] < 0) fail(Errc::invalid_argument, "shape {} is negative", to_string(shape));
    layout.strides[axis] = static_cast<std::int64_t>(stride);
    layout.count *= shape[axis];
    stride = saturating_multiply(stride, std::max<std::int64_t>(shape[axis], 1));
  }
  if (saturating_multiply(stride, element_bytes) > kMostBytes) {
    fail(too_large, "shape {} of {} is past the limit of 2^{} bytes", to_string(shape),
         element_name(dtype, element_bytes), kMostBits);
  }
  return layout;
}

Layout byte_layout(std::size_t bytes, std::size_t first_byte) {
  return {DType::u8, true, 1, bytes, static_cast<std::int64_t>(first_byte), {bytes}, {1}};
}

Layout packed(const Layout& layout, std::size_t first_byte) {
  Layout result = dense_layout(layout.dtype, layout.element_bytes, layout.shape);
  result.first_byte = static_cast<std::int64_t>(first_byte);
  return result;
}

schedule::Strided strided(const Layout& layout) {
  if (layout.count == 0) return {layout.first_byte, 0};
  schedule::Strided result = {layout.first_byte, layout.element_bytes};
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    if (layout.shape[axis] == 1) continue;
    result.add_axis(layout.shape[axis],
                    layout.strides[axis] * static_cast<std::int64_t>(layout.element_bytes));
  }
  return result;
}

bool step_alike(const Layout& a, const Layout& b) {
  if (a.element_bytes == b.element_bytes && a.shape == b.shape && a.strides == b.strides) {
    return true;
  }
  schedule::Strided moved = strided(a);
  moved.first = b.first_byte;
  return moved == strided(b);
}

bool lie_alike(const Layout& a, const Layout& b) {
  return a.dtype == b.dtype && a.element_bytes == b.element_bytes && a.shape == b.shape &&
         step_alike(a, b);
}

schedule::Cover cover_of_strided(const Layout& layout) { return schedule::cover(strided(layout)); }

hal::Transfer make_transfer(std::uint64_t from_address, const Layout& from,
                            std::uint64_t to_address, const Layout& to) {
  hal::Transfer transfer = {};
  transfer.from = from_address + from.first_byte;
  transfer.to = to_address + to.first_byte;
  transfer.run = bytes_in(to);
  if (from.dense && to.dense) return transfer;

  // Walk the target in the order of its memory, and merge the axes that both sides allow.
  const schedule::Strided source = strided(from);
  const schedule::Strided target = strided(to);
  std::vector<std::uint32_t> order(target.rank);
  std::iota(order.begin(), order.end(), 0U);
  std::sort(order.begin(), order.end(), [&](std::uint32_t a, std::uint32_t b) {
    return std::abs(target.stride[a]) > std::abs(target.stride[b]);
  });
  std::uint32_t& rank = transfer.rank;
  const auto continues = [&](std::int64_t from_step, std::int64_t to_step) {
    return rank > 0 && transfer.from_stride[rank - 1] == from_step &&
           transfer.to_stride[rank - 1] == to_step;
  };
  for (const std::uint32_t axis : order) {
    const std::int64_t extent = target.extent[axis];
    if (!continues(source.stride[axis] * extent, target.stride[axis] * extent)) {
      transfer.extent[rank++] = 1;
    }
    transfer.extent[rank - 1] *= extent;
    transfer.from_stride[rank - 1] = source.stride[axis];
    transfer.to_stride[rank - 1] = target.stride[axis];
  }
  transfer.run = to.element_bytes;
  const auto element = static_cast<std::int64_t>(to.element_bytes);
  if (continues(element, element)) transfer.run *= transfer.extent[--rank];
  return transfer;
}

std::string element_name(DType dtype, std::size_t bytes) {
  if (dtype == DType::opaque) return bytes == 1 ? "raw bytes" : text("{}-byte structs", bytes);
  if (bytes == size_of(dtype)) return std::string(to_string(dtype));
  return text("{} x {}", bytes / size_of(dtype), to_string(dtype));
}

std::string describe(const Layout& layout) {
  return text("{} of {} with strides {}", to_string(layout.shape),
              element_name(layout.dtype, layout.element_bytes), to_string(layout.strides));
}

}  // namespace plait::detail

// Arithmetic on where a view's elements lie.
#pragma once

#include <cstddef>
#include <string>

#include <plait/buffer.hpp>
#include <plait/error.hpp>
#include <plait/hal/batch.hpp>

#include "schedule/footprint.hpp"

namespace plait::detail {

/// Row-major from byte 0. Throws invalid_argument for a negative extent, and `too_large` for more
/// bytes than any memory has.
Layout dense_layout(DType dtype, std::size_t element_bytes, const Shape& shape,
                    Errc too_large = Errc::invalid_argument);
Layout byte_layout(std::size_t bytes, std::size_t first_byte = 0);
/// The same elements, packed.
Layout packed(const Layout& layout, std::size_t first_byte = 0);

inline std::size_t bytes_in(const Layout& layout) { return layout.count * layout.element_bytes; }

/// Axes of extent 1 are left out.
schedule::Strided strided(const Layout& layout);
/// Whether their elements take the same bytes in the same order, if they start at one place.
bool step_alike(const Layout& a, const Layout& b);
/// Whether they agree in type, shape and strides, wherever they start.
bool lie_alike(const Layout& a, const Layout& b);
schedule::Cover cover_of_strided(const Layout& layout);
inline schedule::Cover cover(const Layout& layout) {
  if (!layout.dense) return cover_of_strided(layout);
  return {{static_cast<std::uint64_t>(layout.first_byte), bytes_in(layout)}};
}

/// Between two layouts of one shape that is not empty, in allocations at the given addresses.
hal::Transfer make_transfer(std::uint64_t from_address, const Layout& from,
                            std::uint64_t to_address, const Layout& to);

/// "f32", or "12-byte structs".
std::string element_name(DType dtype, std::size_t bytes);
/// "[2, 3] of f32 with strides [3, 1]".
std::string describe(const Layout& layout);

}  // namespace plait::detail

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace plait {

/// A size_t has 32 bits in a browser. A larger size saturates, so that it is refused, not wrapped.
constexpr std::size_t to_size(std::uint64_t size) {
  return static_cast<std::size_t>(std::min<std::uint64_t>(size, SIZE_MAX));
}

}  // namespace plait

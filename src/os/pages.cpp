#include <plait/memory.hpp>

#include "base/math.hpp"
#include "base/sizes.hpp"

namespace plait {

std::size_t allocation_size(std::size_t bytes) {
  const std::size_t step = bytes <= page_size() ? 256 : page_size();
  return bytes > SIZE_MAX - step ? SIZE_MAX : (bytes + step - 1) & ~(step - 1);
}

std::size_t mapping_size(std::size_t bytes, std::size_t byte_offset) {
  if (bytes == 0) return 0;
  return to_size(round_up(saturating_add(bytes, byte_offset % page_size()), page_size()));
}

}  // namespace plait

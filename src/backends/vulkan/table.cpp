#include "backends/vulkan/table.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"

namespace plait::vulkan {

void ArgumentTable::reserve(Allocator& allocator, std::size_t bytes) {
  constexpr std::size_t kSmallBytes = 2048;
  bytes = std::bit_ceil(std::max(bytes, kSmallBytes));
  if (bytes == capacity()) return;
  device_.reset();
  staged_.reset();
  if (bytes == kSmallBytes) device_ = allocator.allocate_window(bytes);
  if (device_) return;
  staged_ = allocator.allocate(hal::Heap::staging, bytes);
  if (staged_) device_ = allocator.allocate(hal::Heap::device, bytes);
  if (!device_) {
    fail(Errc::out_of_memory, "the device has no room for the {} bytes of a list's arguments",
         bytes);
  }
}

}  // namespace plait::vulkan

// The memory that holds a command buffer's argument blocks.
//
// Every group of every launch starts by reading its block, which must not mean a trip across the
// bus. So the host writes a small table straight into device memory, where it can. Any other it
// writes into its own, and the command buffer starts with one copy, which also warms the cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/vulkan/memory.hpp"

namespace plait::vulkan {

class Table {
 public:
  /// Makes room for `bytes`, without keeping the contents. Throws out_of_memory.
  void reserve(Allocator& allocator, std::size_t bytes);

  /// Write to it only: the host may not cache it.
  std::byte* host() const { return (staged_ ? staged_ : device_)->host; }
  const Memory& device() const { return *device_; }
  const Memory* staged() const { return staged_.get(); }  ///< What to copy from, if anything.
  std::size_t capacity() const { return device_ ? device_->bytes : 0; }

 private:
  std::unique_ptr<Memory> device_, staged_;
};

}  // namespace plait::vulkan

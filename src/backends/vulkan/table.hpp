// The memory that holds a command buffer's argument blocks.
//
// Every group of every launch starts by reading its block, so the blocks must be in device memory.
// Where it can, the host writes a small table straight there. Otherwise it writes the table into
// host memory, and the command buffer starts by copying it, which also warms the cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/vulkan/memory.hpp"

namespace plait::vulkan {

class ArgumentTable {
 public:
  /// Makes room for `bytes`, without keeping the contents. Throws out_of_memory.
  void reserve(Allocator& allocator, std::size_t bytes);

  /// Where the host writes the table. Do not read it, as the memory may be uncached.
  std::byte* host() const { return (staged_ ? staged_ : device_)->host; }
  const Memory& device() const { return *device_; }
  /// The host memory to copy from, or null.
  const Memory* staged() const { return staged_.get(); }
  std::size_t capacity() const { return device_ ? device_->bytes : 0; }

 private:
  std::unique_ptr<Memory> device_, staged_;
};

}  // namespace plait::vulkan

// Images, and buffers with device addresses. VMA carves them out of a few large allocations, since
// drivers allocate slowly and may allow no more than 4,096 allocations.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <plait/hal/batch.hpp>

#include "backends/vulkan/context.hpp"

struct VmaAllocator_T;
struct VmaAllocation_T;

namespace plait::vulkan {

struct Memory final : hal::Memory {
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() override;

  VkBuffer buffer = VK_NULL_HANDLE;
  std::uint64_t id = 0;  ///< Unlike the handle `buffer`, it is never used again on this device.
  VmaAllocator_T* allocator = nullptr;
  VmaAllocation_T* allocation = nullptr;
};

struct Image {
  Image() = default;
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image();

  VkImage handle = VK_NULL_HANDLE;
  VmaAllocator_T* allocator = nullptr;
  VmaAllocation_T* allocation = nullptr;
};

/// Its functions return null or false when the memory has run out.
class Allocator {
 public:
  explicit Allocator(const Context& context);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator();

  std::unique_ptr<Memory> allocate(hal::Heap heap, std::size_t bytes);
  bool allocate(const VkImageCreateInfo& info, Image& image);
  /// Device memory that the host can write, which not every device has.
  std::unique_ptr<Memory> allocate_window(std::size_t bytes);
  std::size_t driver_bytes() const;  ///< How much memory it has allocated from the driver.

 private:
  std::unique_ptr<Memory> create(std::size_t bytes, VkMemoryPropertyFlags required,
                                 VkMemoryPropertyFlags preferred);

  const Context& context_;
  VmaAllocator_T* allocator_ = nullptr;
  std::atomic<std::uint64_t> next_id_ = 1;
};

}  // namespace plait::vulkan

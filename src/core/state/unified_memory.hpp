#pragma once

#include <cstdint>
#include <map>
#include <memory_resource>
#include <mutex>

#include <plait/buffer.hpp>

namespace plait::detail {

class DeviceState;

/// Device::unified_memory(). Each of its allocations holds the device.
class UnifiedMemory final : public std::pmr::memory_resource {
 public:
  explicit UnifiedMemory(DeviceState& device) : device_(device) {}

  /// The allocation that holds `pointer`, or an empty handle.
  AllocationHandle find(const void* pointer);

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* pointer, std::size_t bytes, std::size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  DeviceState& device_;
  std::mutex mutex_;
  std::map<std::uint64_t, AllocationHandle> by_address_;
};

}  // namespace plait::detail

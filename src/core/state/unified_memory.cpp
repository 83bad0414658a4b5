#include "core/state/unified_memory.hpp"

#include <algorithm>

#include "base/math.hpp"
#include "base/sizes.hpp"
#include "core/checked/poison.hpp"
#include "core/state/device_state.hpp"

namespace plait::detail {

AllocationHandle UnifiedMemory::find(const void* pointer) {
  const std::lock_guard lock(mutex_);
  const auto after = by_address_.upper_bound(address_of(pointer));
  if (after == by_address_.begin()) return {};
  const AllocationHandle& handle = std::prev(after)->second;
  const Allocation& allocation = *handle.get();
  return address_of(pointer) < address_of(allocation.host) + allocation.bytes ? handle
                                                                              : AllocationHandle();
}

void* UnifiedMemory::do_allocate(std::size_t bytes, std::size_t alignment) {
  device_.check();
  const std::size_t size =
      to_size(saturating_add(std::max<std::size_t>(bytes, 1), alignment > 16 ? alignment : 0));
  const bool shared = device_.traits.shared_memory;
  AllocationHandle handle =
      allocate_block(device_, shared ? hal::Heap::shared : hal::Heap::device, size, true);
  Allocation& allocation = *handle.get();
  allocation.mappable = true;
  allocation.label = "unified memory";
  if (!shared) {
    allocation.host_copy = allocate_staging(device_, size);
    allocation.host = allocation.host_copy.get()->host;
  }
  if (device_.checker != nullptr) std::fill_n(allocation.host, size, kPoison);
  const std::uint64_t address = round_up(address_of(allocation.host), alignment);
  const std::lock_guard lock(mutex_);
  by_address_.emplace(address, std::move(handle));
  return pointer_at<void>(address);
}

void UnifiedMemory::do_deallocate(void* pointer, std::size_t /*bytes*/, std::size_t /*alignment*/) {
  if (device_.inherited()) return;
  decltype(by_address_)::node_type node;  // Dropping it may destroy the device, and this with it.
  const std::lock_guard lock(mutex_);
  node = by_address_.extract(address_of(pointer));
}

}  // namespace plait::detail

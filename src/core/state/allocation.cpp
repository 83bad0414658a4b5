#include "core/state/allocation.hpp"

#include "base/error.hpp"
#include "core/state/device_state.hpp"

namespace plait::detail {
namespace {

AllocationHandle begin_block(DeviceState& device, memory::Block& block, std::size_t bytes) {
  auto& allocation = static_cast<Allocation&>(block);
  ++allocation.generation;
  allocation.mappable = allocation.scratch = false;
  allocation.unset.store(false, std::memory_order_relaxed);
  allocation.label.clear();
  allocation.host = block.memory->host != nullptr ? block.memory->host + block.offset : nullptr;
  return allocation.begin(device.shared_from_this(), bytes);
}

}  // namespace

AllocationHandle::AllocationHandle(const AllocationHandle& other) noexcept
    : allocation_(other.allocation_) {
  if (allocation_ != nullptr) allocation_->users.fetch_add(1, std::memory_order_relaxed);
}

void AllocationHandle::release() noexcept {
  if (allocation_->users.fetch_sub(1, std::memory_order_acq_rel) == 1) allocation_->let_go();
}

AllocationHandle Allocation::begin(std::shared_ptr<DeviceState> owner, std::size_t size) {
  device = std::move(owner);
  bytes = size;
  holds.store(1, std::memory_order_relaxed);
  users.store(1, std::memory_order_release);
  return AllocationHandle(this);
}

AllocationHandle Allocation::share() {
  if (users.fetch_add(1) == 0) hold();
  return AllocationHandle(this);
}

void Allocation::let_go() noexcept {
  if (holds.fetch_sub(1, std::memory_order_acq_rel) != 1 || device->inherited()) return;
  if (kind == Kind::temporary || kind == Kind::external) {
    // The destructors of external allocations use the device, and then release its memory.
    const std::shared_ptr<DeviceState> owner = kind == Kind::external ? device : nullptr;
    delete this;
    return;
  }
  const std::shared_ptr<DeviceState> owner = std::move(device);
  host_copy = {};
  (kind == Kind::staging ? owner->staging : owner->allocator).release(*this);
}

std::string Allocation::name() const {
  if (is_resource) {
    return label.empty() ? text("an unlabelled {}", noun) : text("{} '{}'", noun, label);
  }
  if (!label.empty()) return text("buffer '{}'", label);
  return text("an unlabelled {} of {} bytes", kind == Kind::temporary ? "temporary" : "buffer",
              bytes);
}

void check_buffer_size(const DeviceState& device, std::size_t bytes) {
  const DeviceInfo& info = device.traits.info;
  if (bytes <= info.max_buffer_bytes) return;
  const MemoryStats stats = device.allocator.stats();
  fail(Errc::out_of_memory,
       "cannot allocate {} bytes: one buffer of device {} holds at most {} ({} are in use, and the "
       "limit is {})",
       bytes, info.id, info.max_buffer_bytes, stats.active + stats.mapped, stats.limit);
}

AllocationHandle allocate_block(DeviceState& device, hal::Heap heap, std::size_t bytes, bool idle) {
  return begin_block(device, device.allocator.acquire(heap, bytes, idle), bytes);
}

AllocationHandle allocate_staging(DeviceState& device, std::size_t bytes) {
  return begin_block(device, device.staging.acquire(hal::Heap::staging, bytes, true), bytes);
}

}  // namespace plait::detail

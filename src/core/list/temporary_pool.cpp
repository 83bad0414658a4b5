#include "core/list/temporary_pool.hpp"

#include <span>
#include <utility>

namespace plait::detail {

AllocationHandle TemporaryPool::make(const std::shared_ptr<DeviceState>& device, std::uint64_t list,
                                     std::size_t bytes) {
  if (in_use_ == all_.size()) all_.emplace_back();
  std::unique_ptr<Allocation>& temporary = all_[in_use_];
  if (!temporary) temporary = std::make_unique<Allocation>(Allocation::Kind::temporary);
  ++in_use_;
  temporary->list = list;
  AllocationHandle handle = temporary->begin(device, bytes);
  temporary->holds.store(2, std::memory_order_relaxed);  // For the users, and for the pool.
  return handle;
}

void TemporaryPool::take_back() noexcept {
  for (auto& temporary : std::span(all_).first(std::exchange(in_use_, 0))) {
    if (temporary->holds.load(std::memory_order_acquire) != 1) {
      temporary.release()->let_go();
      continue;
    }
    temporary->device = nullptr;
  }
}

}  // namespace plait::detail

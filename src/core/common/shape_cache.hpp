#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "base/lru.hpp"
#include "os/spin_lock.hpp"

namespace plait::detail {

/// Keeps what was worked out for a list, under a digest of the list's shape. Thread-safe.
template <class T>
class ShapeCache {
 public:
  /// Calls `make`, unlocked, if `shape` is new. `size` counts the list's commands and operands.
  template <class Make>
  std::shared_ptr<const T> get(const hal::Digest& shape, std::size_t size, const Make& make) {
    if (const std::lock_guard lock(mutex_); const auto* found = entries_.find(shape)) {
      return *found;
    }
    ++misses_;
    std::shared_ptr<const T> made = std::make_shared<const T>(make());
    std::vector<std::shared_ptr<const T>> evicted;  // Destroyed unlocked.
    const std::lock_guard lock(mutex_);
    evicted = entries_.put(shape, made, kSizeOfEntry + size);
    return made;
  }

  std::uint64_t misses() const { return misses_; }

 private:
  static constexpr std::size_t kSizeOfEntry = 16, kSizeOfAll = std::size_t{1} << 19;

  SpinLock mutex_;
  LruCache<std::shared_ptr<const T>> entries_{kSizeOfAll};
  std::atomic<std::uint64_t> misses_ = 0;
};

}  // namespace plait::detail

#pragma once

#include <atomic>
#include <thread>

#include "os/threads.hpp"

namespace plait {

/// For critical sections of a few dozen nanoseconds. A mutex would cost them a second atomic
/// operation, and sometimes a sleep.
class SpinLock {
 public:
  void lock() {
    for (int turn = 0; taken_.exchange(true, std::memory_order_acquire);) {
      while (taken_.load(std::memory_order_relaxed))
        ++turn < 200 ? relax() : std::this_thread::yield();
    }
  }
  bool try_lock() {
    return !taken_.load(std::memory_order_relaxed) &&
           !taken_.exchange(true, std::memory_order_acquire);
  }
  void unlock() { taken_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> taken_ = false;
};

}  // namespace plait

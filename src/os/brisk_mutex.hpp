// A mutex for critical sections that are shorter than a thread takes to fall asleep.
//
// Only one thread at a time spins for it, and no sleeper is woken while that one does. So however
// many threads want it, a few processors keep it busy, and the other threads cost nothing.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace plait {

/// Each release() lets one acquire() return. It may be destroyed as soon as that has returned.
class Semaphore {
 public:
  void release();
  void acquire();
  /// False if the time ran out.
  bool acquire_until(std::chrono::steady_clock::time_point deadline);
  /// For spinning before acquire().
  bool is_released() const { return count_.load(std::memory_order_relaxed) != 0; }

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  std::atomic<std::uint32_t> count_ = 0;
};

class BriskMutex {
 public:
  void lock() {
    if (!try_lock()) contend();
  }
  bool try_lock() { return (state_.fetch_or(kTaken, std::memory_order_acquire) & kTaken) == 0; }
  void unlock() {
    if (state_.fetch_sub(kTaken, std::memory_order_release) >= kSleeper) wake_competitor();
  }

 private:
  static constexpr std::uint32_t kTaken = 1;
  static constexpr std::uint32_t kCompetitor = 2;  // A thread spins for it, or has been woken to.
  static constexpr std::uint32_t kSleeper = 4;     // Added for each thread that sleeps.

  void contend();
  void wake_competitor();

  std::atomic<std::uint32_t> state_ = 0;
  Semaphore turns_;
};

}  // namespace plait

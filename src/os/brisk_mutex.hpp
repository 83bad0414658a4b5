// A mutex for critical sections that are shorter than a thread takes to fall asleep.
//
// One thread at a time is the competitor: it spins for the mutex, or has been woken to do so. No
// sleeper is woken while there is one. So however many threads want the mutex, a few processors
// keep it busy, and the other threads cost nothing. Sleepers are woken in the order of their
// arrival.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "os/spin_lock.hpp"

namespace plait {

class BriskMutex {
 public:
  /// A thread that sleeps until the mutex wakes it. It serves once.
  class Sleeper {
   public:
    /// False if the time ran out. Otherwise the thread must go on to lock_after_sleep().
    bool sleep(Clock::time_point deadline = Clock::time_point::max());

   private:
    friend class BriskMutex;
    void wake();

    std::mutex mutex_;
    std::condition_variable woken_;
    bool is_woken_ = false;
    Sleeper* next_ = nullptr;
  };

  void lock() {
    if (!try_lock()) contend(false);
  }
  bool try_lock() { return (state_.fetch_or(kTaken, std::memory_order_acquire) & kTaken) == 0; }
  void unlock() {
    if (state_.fetch_sub(kTaken, std::memory_order_release) >= kSleeper) wake_competitor();
  }

  /// For the holder: puts a thread that fell asleep for another reason among those that sleep for
  /// the mutex. So threads that become ready together are woken one by one, as they can have it.
  void enlist(Sleeper& sleeper);
  void lock_after_sleep() { contend(true); }

 private:
  static constexpr std::uint32_t kTaken = 1, kCompetitor = 2;
  static constexpr std::uint32_t kSleeper = 4;  // Added for each thread that sleeps.

  void contend(bool competes);
  bool try_enlist(Sleeper& sleeper, std::uint32_t seen, std::uint32_t wanted);
  void wake_competitor();

  std::atomic<std::uint32_t> state_ = 0;
  SpinLock line_lock_;  // Held from the counting of a sleeper until it is in the line.
  Sleeper *first_ = nullptr, *last_ = nullptr;
};

}  // namespace plait

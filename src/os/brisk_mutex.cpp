#include "os/brisk_mutex.hpp"

#include "os/threads.hpp"

namespace plait {

void Semaphore::release() {
  const std::lock_guard lock(mutex_);
  ++count_;
  released_.notify_one();
}

void Semaphore::acquire() {
  auto lock = lock_briskly(mutex_);
  released_.wait(lock, [&] { return count_ != 0; });
  --count_;
}

bool Semaphore::acquire_until(std::chrono::steady_clock::time_point deadline) {
  auto lock = lock_briskly(mutex_);
  if (!released_.wait_until(lock, deadline, [&] { return count_ != 0; })) return false;
  --count_;
  return true;
}

void BriskMutex::contend() {
  // The competitor spins for about as long as a sleep costs. Any other thread only gives the holder
  // a moment to leave.
  constexpr int kTurnsOfCompetitor = 400, kTurnsOfOthers = 16;
  bool competes = false;
  for (int turns = 0;; ++turns) {
    std::uint32_t seen = state_.load(std::memory_order_relaxed);
    const std::uint32_t withdrawn = competes ? seen - kCompetitor : seen;
    if ((seen & kTaken) == 0) {
      if (state_.compare_exchange_weak(seen, withdrawn + kTaken, std::memory_order_acquire)) return;
    } else if (turns >= (competes ? kTurnsOfCompetitor : kTurnsOfOthers)) {
      if (!state_.compare_exchange_weak(seen, withdrawn + kSleeper)) continue;
      turns_.acquire();
      competes = true;
      turns = 0;
    } else if ((seen & kCompetitor) == 0) {
      competes = state_.compare_exchange_weak(seen, seen + kCompetitor);
    } else {
      relax();
    }
  }
}

// If another thread has taken the mutex meanwhile, that one will wake a sleeper.
void BriskMutex::wake_competitor() {
  for (std::uint32_t seen = state_.load(std::memory_order_relaxed);
       seen >= kSleeper && (seen & (kTaken | kCompetitor)) == 0;) {
    if (state_.compare_exchange_weak(seen, seen - kSleeper + kCompetitor)) return turns_.release();
  }
}

}  // namespace plait

#include "os/brisk_mutex.hpp"

#include <utility>

#include "os/page.hpp"

namespace plait {

bool BriskMutex::Sleeper::sleep(Clock::time_point deadline) {
  if constexpr (kInBrowser) {
    while (!is_woken_ && Clock::now() < deadline) page::suspend(this, deadline);
    return is_woken_;
  }
  const auto is_woken = [this] { return is_woken_; };
  std::unique_lock lock(mutex_);
  if (deadline != Clock::time_point::max()) return woken_.wait_until(lock, deadline, is_woken);
  woken_.wait(lock, is_woken);
  return true;
}

// It notifies under the lock, since the sleeper may be gone as soon as that is released.
void BriskMutex::Sleeper::wake() {
  const std::lock_guard lock(mutex_);
  is_woken_ = true;
  if constexpr (kInBrowser) return page::wake(this);
  woken_.notify_one();
}

void BriskMutex::contend(bool competes) {
  // The competitor spins for about as long as a sleep costs. Any other thread only gives the holder
  // a moment to leave.
  constexpr int kTurnsOfCompetitor = 400, kTurnsOfOthers = 16;
  for (int turns = 0;; ++turns) {
    std::uint32_t seen = state_.load(std::memory_order_relaxed);
    const std::uint32_t withdrawn = competes ? seen - kCompetitor : seen;
    if ((seen & kTaken) == 0) {
      if (state_.compare_exchange_weak(seen, withdrawn + kTaken, std::memory_order_acquire)) return;
    } else if (turns >= (competes ? kTurnsOfCompetitor : kTurnsOfOthers)) {
      Sleeper sleeper;
      if (!try_enlist(sleeper, seen, withdrawn + kSleeper)) continue;
      sleeper.sleep();
      competes = true;
      turns = 0;
    } else if ((seen & kCompetitor) == 0) {
      competes = state_.compare_exchange_weak(seen, seen + kCompetitor);
    } else {
      relax();
    }
  }
}

// Does nothing unless it can change the state from `seen` to `wanted`.
bool BriskMutex::try_enlist(Sleeper& sleeper, std::uint32_t seen, std::uint32_t wanted) {
  const std::lock_guard lock(line_lock_);
  if (!state_.compare_exchange_strong(seen, wanted)) return false;
  (first_ != nullptr ? last_->next_ : first_) = &sleeper;
  last_ = &sleeper;
  return true;
}

void BriskMutex::enlist(Sleeper& sleeper) {
  for (std::uint32_t seen = state_; !try_enlist(sleeper, seen, seen + kSleeper);) seen = state_;
}

// If another thread has taken the mutex meanwhile, that one will wake a sleeper.
void BriskMutex::wake_competitor() {
  for (std::uint32_t seen = state_.load(std::memory_order_relaxed);
       seen >= kSleeper && (seen & (kTaken | kCompetitor)) == 0;) {
    if (!state_.compare_exchange_weak(seen, seen - kSleeper + kCompetitor)) continue;
    std::unique_lock lock(line_lock_);
    Sleeper& sleeper = *std::exchange(first_, first_->next_);
    lock.unlock();
    return sleeper.wake();
  }
}

}  // namespace plait

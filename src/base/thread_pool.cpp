#include "base/thread_pool.hpp"

#include <algorithm>
#include <utility>

#include "base/threads.hpp"

namespace plait {
namespace {

constexpr std::chrono::microseconds kSpin(200);
constexpr std::chrono::microseconds kStandInPeriod(500);
constexpr int kStandInPatience = 100;  // Periods without a push before it sleeps for good.
constexpr std::size_t kSearchDepth = 64;

thread_local std::size_t own_seat = 0;

}  // namespace

std::size_t ThreadPool::seat() { return own_seat; }

void ThreadPool::push(Job& job, std::span<const std::uint32_t> items) {
  auto lock = lock_briskly(mutex_);
  if (!started_) {
    started_ = true;
    start_thread("plait-cpu", [this] { stand_in(); });
    for (std::size_t seat = 1; seat < processor_count(); ++seat) {
      start_thread("plait-cpu", [this, seat] {
        own_seat = seat;
        work();
      });
    }
  }
  for (const std::uint32_t item : items) tasks_.push_back({&job, item});
  queued_.store(tasks_.size(), std::memory_order_relaxed);
  ++pushes_;
  const std::size_t unclaimed = tasks_.size() - std::min(tasks_.size(), spinning_);
  const std::size_t wake = std::min({unclaimed, items.size(), sleeping_});
  const bool wake_stand_in = std::exchange(stand_in_asleep_, false);
  lock.unlock();
  for (std::size_t woken = 0; woken < wake; ++woken) filled_.notify_one();
  if (wake_stand_in) needed_.notify_one();
}

bool ThreadPool::help(const Job& job) {
  if (!has_items()) return false;
  auto lock = lock_briskly(mutex_);
  const auto depth = static_cast<std::ptrdiff_t>(std::min(tasks_.size(), kSearchDepth));
  for (std::ptrdiff_t back = 1; back <= depth; ++back) {
    const auto at = tasks_.end() - back;
    if (at->job != &job) continue;
    run(at, lock);
    return true;
  }
  return false;
}

// Returns unlocked.
void ThreadPool::run(const std::deque<Task>::iterator& at, std::unique_lock<std::mutex>& lock) {
  const Task task = *at;
  tasks_.erase(at);
  queued_.store(tasks_.size(), std::memory_order_relaxed);
  ++running_;
  lock.unlock();
  task.job->run(task.item);
  --running_;
}

void ThreadPool::work() {
  for (auto lock = lock_briskly(mutex_);;) {
    if (!tasks_.empty()) {
      run(tasks_.begin(), lock);
      lock_briskly(lock);
      continue;
    }
    ++spinning_;
    lock.unlock();
    const bool saw_items = spin_until(kSpin, [this] { return has_items(); });
    lock_briskly(lock);
    --spinning_;
    if (saw_items || !tasks_.empty()) continue;
    ++sleeping_;
    filled_.wait(lock);
    --sleeping_;
  }
}

void ThreadPool::stand_in() {
  std::unique_lock lock(mutex_);
  for (int quiet = 0;;) {
    const std::uint64_t seen = pushes_;
    stand_in_asleep_ = tasks_.empty() && (quiet > kStandInPatience || processor_count() == 1);
    if (stand_in_asleep_) {
      needed_.wait(lock);
    } else {
      needed_.wait_for(lock, kStandInPeriod);
    }
    quiet = pushes_ == seen ? quiet + 1 : 0;
    while (!tasks_.empty() && running_ < processor_count()) {
      run(tasks_.begin(), lock);
      lock_briskly(lock);
    }
  }
}

}  // namespace plait

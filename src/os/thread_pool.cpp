#include "os/thread_pool.hpp"

#include <algorithm>
#include <utility>

namespace plait {
namespace {

constexpr std::chrono::microseconds kSpin(200);
constexpr std::chrono::microseconds kStandInPeriod(500);
constexpr int kIdlePeriodsBeforeSleep = 100;  // Periods without a push before it sleeps for good.
constexpr std::size_t kSearchDepth = 64;

thread_local std::size_t own_seat = 0;

}  // namespace

std::size_t ThreadPool::seat() { return own_seat; }

void ThreadPool::push(Job& job, std::span<const std::uint32_t> items) {
  std::unique_lock lock(mutex_);
  if (!started_) {
    started_ = true;
    start_thread("plait-cpu", [this] { stand_in(); });
    for (std::size_t seat = 1; seat < processor_count(); ++seat) {
      start_thread("plait-cpu", [this, seat] {
        own_seat = seat;
        work(mailboxes_[seat - 1]);
      });
    }
  }
  for (const std::uint32_t item : items) tasks_.push_back({&job, item});
  queued_.store(tasks_.size(), std::memory_order_relaxed);
  ++pushes_;
  std::size_t wake = std::min(items.size(), sleeping());
  if (wake != 0) {
    std::size_t unclaimed = tasks_.size();
    for (const Mailbox& mailbox : mailboxes_) {
      if (mailbox.state == Mailbox::open && --unclaimed == 0) break;
    }
    wake = std::min(wake, unclaimed);
  }
  const bool wake_stand_in = std::exchange(stand_in_asleep_, false);
  lock.unlock();
  for (std::size_t woken = 0; woken < wake; ++woken) filled_.notify_one();
  if (wake_stand_in) needed_.notify_one();
}

bool ThreadPool::Mailbox::deliver(Task offered) {
  auto expected = open;
  if (!state.compare_exchange_strong(expected, claimed)) return false;
  if (const Job* wanted = only; wanted != nullptr && wanted != offered.job) {
    state = open;
    return false;
  }
  task = offered;
  state.store(full, std::memory_order_release);
  return true;
}

// Runs the item if one has been delivered, and returns true. Otherwise it closes the mailbox.
bool ThreadPool::Mailbox::collect() {
  for (auto seen = state.load(); seen != full; seen = state.load()) {
    if (seen == open && state.compare_exchange_strong(seen, closed)) return false;
    relax();
  }
  task.job->run(task.item);
  return true;
}

std::size_t ThreadPool::offer(Job& job, std::uint32_t item, std::size_t count) {
  for (Mailbox& mailbox : mailboxes_) prefetch_line<CacheLevel::first, true>(&mailbox);
  std::size_t found =
      count != 0 && helper_mailbox_.only == &job && helper_mailbox_.deliver({&job, item}) ? 1 : 0;
  // The second round finds the threads that were still finishing an item during the first.
  for (int round = 0; round < 2; ++round) {
    for (Mailbox& mailbox : mailboxes_) {
      if (found == count) return found;
      if (mailbox.state == Mailbox::open && mailbox.deliver({&job, item})) ++found;
    }
  }
  return found;
}

void ThreadPool::help(const Job& job, const std::atomic<bool>& done) {
  const Job* nobody = nullptr;
  // One waiting thread at a time is the guest, which has a mailbox as the workers do.
  const bool is_guest = helper_mailbox_.only.compare_exchange_strong(nobody, &job);
  for (auto last_work = Clock::now(); !done;) {
    if (is_guest) helper_mailbox_.state = Mailbox::open;
    spin_until(kSpin, [&] {
      return done || has_items() || (is_guest && helper_mailbox_.state != Mailbox::open);
    });
    const bool collected = is_guest && helper_mailbox_.collect();
    if (is_guest) helper_mailbox_.state = Mailbox::closed;
    if (collected || run_queued(job)) {
      last_work = Clock::now();
    } else if (!done && Clock::now() - last_work >= kSpin) {
      break;
    }
  }
  if (is_guest) helper_mailbox_.only = nullptr;
}

bool ThreadPool::run_queued(const Job& job) {
  if (!has_items()) return false;
  std::unique_lock lock(mutex_);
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
void ThreadPool::run(const std::deque<Task>::iterator& at, std::unique_lock<SpinLock>& lock) {
  const Task task = *at;
  tasks_.erase(at);
  queued_.store(tasks_.size(), std::memory_order_relaxed);
  ++running_;
  lock.unlock();
  task.job->run(task.item);
  --running_;
}

std::size_t ThreadPool::running() const {
  const auto full = [](const Mailbox& mailbox) { return mailbox.state == Mailbox::full; };
  return running_ + (full(helper_mailbox_) ? 1 : 0) +
         std::count_if(mailboxes_.begin(), mailboxes_.end(), full);
}

// Spins, and runs what is delivered. Returns true once something is queued, and false on a timeout.
bool ThreadPool::spin_for_work(Mailbox& mailbox) {
  for (;;) {
    mailbox.state = Mailbox::open;
    const bool called = spin_until(kSpin, [&] {
      return mailbox.state.load(std::memory_order_relaxed) != Mailbox::open || has_items();
    });
    if (!mailbox.collect()) return called;
    if (!has_items()) continue;
    mailbox.state = Mailbox::closed;
    return true;
  }
}

void ThreadPool::work(Mailbox& mailbox) {
  for (;;) {
    const bool called = has_items() || spin_for_work(mailbox);
    // Many threads may see the same new item. Those that miss the lock go on spinning.
    std::unique_lock lock(mutex_, std::defer_lock);
    called ? void(lock.try_lock()) : lock.lock();
    if (!lock.owns_lock()) {
      relax();
    } else if (!tasks_.empty()) {
      run(tasks_.begin(), lock);
    } else if (!called) {
      ++sleeping_;
      filled_.wait(lock);
      --sleeping_;
    }
  }
}

void ThreadPool::stand_in() {
  std::unique_lock lock(mutex_);
  for (int quiet = 0;;) {
    const std::uint64_t seen = pushes_;
    stand_in_asleep_ =
        tasks_.empty() && (quiet > kIdlePeriodsBeforeSleep || processor_count() == 1);
    if (stand_in_asleep_) {
      needed_.wait(lock);
    } else {
      needed_.wait_for(lock, kStandInPeriod);
    }
    quiet = pushes_ == seen ? quiet + 1 : 0;
    while (!tasks_.empty() && running() < processor_count()) {
      run(tasks_.begin(), lock);
      lock.lock();
    }
  }
}

}  // namespace plait

// How threads share the queue: giving up its lock, sleeping and waking, and the watcher thread.
#include <algorithm>
#include <thread>

#include "core/queue/queue.hpp"

namespace plait::detail {

using namespace std::chrono_literals;

void QueueLock::release() {
  using Watcher = Queue::Watcher;
  bool wake_watcher = false;
  if (!queue.frontier.empty() && queue.watcher != Watcher::alert) {
    if (queue.watcher == Watcher::unstarted) start_thread("plait-watch", watch_fences);
    wake_watcher = queue.watcher != Watcher::dozing || queue.needs_prompt_polling();
    if (wake_watcher) queue.watcher = Watcher::alert;
  }
  Queue::Sleeper* woken = nullptr;
  if (std::exchange(advanced_, false)) {
    ++queue.changes;
    if (!queue.sleepers.empty()) woken = take_ready_sleepers();
  }
  if (spent_device_) ++queue.closers;
  lock_.unlock();
  // A sleeper may be gone as soon as it is released.
  while (woken != nullptr) std::exchange(woken, woken->next_woken)->wake.release();
  if (wake_watcher) queue.watcher_needed.notify_one();
  if (!spent_device_) return;
  spent_device_ = nullptr;
  --queue.closers;
}

Queue::Sleeper* QueueLock::take_ready_sleepers() {
  Queue::Sleeper* first = nullptr;
  std::erase_if(queue.sleepers, [&](Queue::Sleeper* sleeper) {
    if (!sleeper->ready()) return false;
    sleeper->woken = true;
    sleeper->next_woken = std::exchange(first, sleeper);
    return true;
  });
  return first;
}

void QueueLock::pause(const std::function<bool()>& ready, Clock::time_point deadline) {
  // Most waits are over sooner than a thread could fall asleep, but not those behind many others.
  constexpr auto kSpin = 30us;
  constexpr std::size_t kMostSpinners = 4;
  if (has_deferred_actions()) return flush();
  if (ready()) return;
  Queue::Sleeper sleeper = {ready};
  queue.sleepers.push_back(&sleeper);
  const bool spins = queue.sleepers.size() <= std::min(kMostSpinners, processor_count() - 1);
  bool released = true;
  unlocked([&] {
    if (spins) spin_until(kSpin, [&] { return sleeper.wake.is_released(); });
    if (deadline == Clock::time_point::max()) return sleeper.wake.acquire();
    released = sleeper.wake.acquire_until(deadline);
  });
  if (released) return;
  if (sleeper.woken) return unlocked([&] { sleeper.wake.acquire(); });
  std::erase(queue.sleepers, &sleeper);
}

void QueueLock::hand_off_launches() {
  run_unbounded([launches = launches_] {
    QueueLock lock;
    lock.launches_ = launches;
    while (lock.has_deferred_actions()) lock.do_deferred_action();
  });
  launches_ = {};
}

Clock::duration poll_interval(Clock::duration waited) {
  return waited < 200us ? 0us : std::min<Clock::duration>(waited / 8, 1ms);
}

void QueueLock::poll_frontier() {
  for (std::size_t at = 0; at < queue.frontier.size();) {
    const bool done = poll(*queue.frontier[at], false);
    flush();
    if (!done) ++at;
  }
}

void QueueLock::rest(Queue::Watcher mode, Clock::duration time) {
  queue.watcher = mode;
  if (mode == Queue::Watcher::asleep) {
    queue.watcher_needed.wait(lock_);
  } else {
    queue.watcher_needed.wait_for(lock_, time);
  }
  queue.watcher = Queue::Watcher::alert;
}

void QueueLock::watch_fences() {
  // Waking a thread costs as much as a launch. So this one polls on a timer while there is
  // traffic, and is woken only for work that something is waiting on.
  constexpr auto kDoze = 2ms;
  constexpr auto kIdleBeforeSleep = 200ms;
  const NoWaitScope scope("a destructor that Plait runs");
  QueueLock lock;
  std::uint64_t changes = 0;
  for (auto last_change = Clock::now();;) {
    if (!exit_has_begun) lock.poll_frontier();
    lock.unlocked([] {});
    const auto now = Clock::now();
    if (std::exchange(changes, lock.queue.changes) != lock.queue.changes) last_change = now;
    if (lock.queue.frontier.empty() && now - last_change > kIdleBeforeSleep) {
      lock.rest(Queue::Watcher::asleep, {});
    } else if (lock.queue.frontier.empty() || !lock.queue.needs_prompt_polling()) {
      lock.rest(Queue::Watcher::dozing, kDoze);
    } else if (const auto interval = poll_interval(now - last_change); interval != 0us) {
      lock.rest(Queue::Watcher::alert, interval);
    } else {
      lock.unlocked(std::this_thread::yield);
    }
  }
}

void fail_lost_gates() {
  run_unbounded([] { QueueLock().open_lost_gates(); });
}

}  // namespace plait::detail

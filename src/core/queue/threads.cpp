// How threads share the queue: giving up its lock, sleeping and waking, and the watcher thread.
#include <algorithm>
#include <thread>

#include "core/queue/queue.hpp"
#include "os/page.hpp"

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
  if (std::exchange(advanced_, false)) {
    ++queue.changes;
    if (!queue.sleepers.empty()) wake_ready_sleepers();
  }
  if (spent_device_) ++queue.closers;
  lock_.unlock();
  if (wake_watcher) queue.watcher_needed.notify_one();
  if (!spent_device_) return;
  spent_device_ = nullptr;
  --queue.closers;
}

void QueueLock::wake_ready_sleepers() {
  using State = Queue::Sleeper::State;
  std::erase_if(queue.sleepers, [&](Queue::Sleeper* sleeper) {
    if (!sleeper->is_ready()) return false;
    queue.listeners -= sleeper->needs_watcher ? 1 : 0;
    if (sleeper->state.exchange(State::ready) == State::asleep) queue.mutex.enlist(sleeper->thread);
    return true;
  });
}

void QueueLock::pause(const std::function<bool()>& ready, Clock::time_point deadline,
                      bool needs_watcher) {
  using State = Queue::Sleeper::State;
  // Most waits are over sooner than a thread could fall asleep, but not those behind many others.
  constexpr auto kSpin = 30us;
  constexpr std::size_t kMostSpinners = 2;
  if (has_deferred_actions()) return flush();
  if (ready()) return;
  if (kInBrowser && deadline > Clock::now()) require_means_to_wait("the call");
  Queue::Sleeper sleeper = {ready, needs_watcher};
  const auto change = [&](State from, State to) {
    return sleeper.state.compare_exchange_strong(from, to);
  };
  queue.sleepers.push_back(&sleeper);
  queue.listeners += needs_watcher ? 1 : 0;
  const bool spins = queue.sleepers.size() <= std::min(kMostSpinners, processor_count() - 1);
  release();
  if (spins) spin_until(kSpin, [&] { return sleeper.state == State::ready; });
  if (change(State::awake, State::asleep) &&
      (sleeper.thread.sleep(deadline) || !change(State::asleep, State::awake))) {
    sleeper.thread.sleep();  // Returns at once, unless it became ready just as its time ran out.
    queue.mutex.lock_after_sleep();
    lock_ = std::unique_lock(queue.mutex, std::adopt_lock);
    return;
  }
  lock_.lock();
  if (sleeper.state == State::ready) return;
  std::erase(queue.sleepers, &sleeper);
  queue.listeners -= needs_watcher ? 1 : 0;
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

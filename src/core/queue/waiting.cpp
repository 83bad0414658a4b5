#include "core/queue/waiting.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "core/queue/submit.hpp"
#include "os/system.hpp"

namespace plait::detail {
namespace {

using State = Work::State;
using namespace std::chrono_literals;

constexpr auto kForever = Clock::time_point::max();
constexpr std::size_t kMostBacklog = 1024;
constexpr std::size_t kMostStaged = std::size_t{512} << 20;
constexpr auto kExitPatience = 10s;

std::atomic<bool> exit_has_begun = false;
std::atomic<bool> drains_at_exit = false;

// How long to sleep between polls: not at all at first, then a fraction of the time waited so far.
Clock::duration poll_interval(Clock::duration waited) {
  return waited < 200us ? 0us : std::min<Clock::duration>(waited / 8, 1ms);
}

// The newest first: waiting for it mostly covers the rest.
template <class Wanted>
std::vector<std::shared_ptr<Work>> unsettled(const QueueLock& lock, const Wanted& wanted) {
  std::vector<std::shared_ptr<Work>> works;
  std::copy_if(lock.queue.unsettled.rbegin(), lock.queue.unsettled.rend(),
               std::back_inserter(works), [&](const auto& work) { return wanted(*work); });
  return works;
}

bool concerns(const Work& work, const DeviceState& device) {
  return work.device.get() == &device || work.peer == &device;
}

// Callbacks may wait for their own work, which cannot settle until they return.
State final_state() { return NoWaitScope::place() != nullptr ? State::retired : State::settled; }

void finish_work() {
  if (NoWaitScope::place() == nullptr) {
    const auto deadline = deadline_after(kExitPatience);
    QueueLock lock;
    const auto can_finish = [](const Work& work) { return !work.stalled(); };
    for (auto works = unsettled(lock, can_finish); !works.empty() && Clock::now() < deadline;
         works = unsettled(lock, can_finish)) {
      for (const auto& work : works) await(lock, *work, State::settled, deadline);
    }
    // The last work may have taken its device along, which must close before its driver does.
    while (lock.queue.closers != 0 && Clock::now() < deadline) {
      lock.unlocked([] { std::this_thread::sleep_for(100us); });
    }
  }
}

void drain() {
  finish_work();
  exit_has_begun = true;
}

// A static that a driver or a layer first needs after a device was opened is destroyed before
// drain() runs. The main thread's thread_locals go before any static, so the work ends there.
struct EarlyDrain {
  ~EarlyDrain() {
    if (drains_at_exit) finish_work();
  }
};
[[maybe_unused]] const bool early_drain_armed = [] {
  if (!is_main_thread()) return false;
  static thread_local const EarlyDrain early;
  return true;
}();

}  // namespace

bool exiting() { return exit_has_begun; }

void drain_at_exit() {
  drains_at_exit = true;
  std::atexit(drain);
}

void refuse_wait(const char* what, const char* place) {
  fail(Errc::invalid_argument, "{} would wait, which {} must not; use Submission::then", what,
       place);
}

void check_may_wait(QueueLock& lock, const std::vector<Work*>& works, const char* what,
                    bool forever) {
  if (std::all_of(works.begin(), works.end(), [](Work* work) { return work->retired(); })) return;
  if (const char* place = NoWaitScope::place()) refuse_wait(what, place);
  if (!forever || std::none_of(works.begin(), works.end(), std::mem_fn(&Work::stalled))) return;
  // A list that waits for an event waits for the list that is to signal it.
  std::set<Work*> signals;
  for (std::vector<Work*> starts = works; !starts.empty();) {
    lock.search(std::exchange(starts, {}), [&](Work& work) {
      if (work.shut && work.enqueuer == thread_serial()) {
        fail(Errc::invalid_argument,
             "{} would wait for a list that this thread has enqueued but not committed", what);
      }
      if (const HostCall* gate = work.shut ? work.host_call() : nullptr) {
        Work* signal = gate->event->first_signal_for(gate->value);
        if (signal != nullptr && signals.insert(signal).second) starts.push_back(signal);
      }
      return work.stalled();
    });
  }
}

void poll_frontier(QueueLock& lock) {
  for (std::size_t at = 0; at < lock.queue.frontier.size();) {
    const bool done = lock.poll(*lock.queue.frontier[at], false);
    lock.flush();
    if (!done) ++at;
  }
}

void watch_fences() {
  // Waking a thread costs as much as a launch. So this one looks in by itself while there is
  // traffic, and is woken only for work that something is waiting on.
  constexpr auto kDoze = 2ms;
  constexpr auto kPatience = 200ms;
  const NoWaitScope scope("a destructor that Plait runs");
  QueueLock lock;
  std::uint64_t changes = 0;
  for (auto last_change = Clock::now();;) {
    if (!exiting()) poll_frontier(lock);
    lock.unlocked([] {});
    const auto now = Clock::now();
    if (std::exchange(changes, lock.queue.changes) != lock.queue.changes) last_change = now;
    if (lock.queue.frontier.empty() && now - last_change > kPatience) {
      lock.rest(Queue::Watcher::asleep, {});
    } else if (lock.queue.frontier.empty() || !lock.queue.impatient()) {
      lock.rest(Queue::Watcher::dozing, kDoze);
    } else if (const auto interval = poll_interval(now - last_change); interval != 0us) {
      lock.rest(Queue::Watcher::alert, interval);
    } else {
      lock.unlocked(std::this_thread::yield);
    }
  }
}

bool await(QueueLock& lock, Work& work, State state, Clock::time_point deadline) {
  struct Frame {
    std::shared_ptr<Work> work;
    std::size_t next = 0;
  };
  std::vector<Frame> path;
  std::size_t next = 0;
  const auto began = deadline != kForever ? Clock::now() : Clock::time_point();
  for (lock.flush(); work.state < state; lock.flush()) {
    Work& deepest = path.empty() ? work : *path.back().work;
    std::size_t& at = path.empty() ? next : path.back().next;
    while (at < deepest.before.size() && deepest.before[at]->retired()) ++at;
    if (at < deepest.before.size()) {
      path.push_back({deepest.before[at]});
    } else if (!path.empty() && deepest.retired()) {
      path.pop_back();
    } else if (deadline == kForever) {
      if (!lock.poll(deepest, true)) lock.pause();
    } else if (!lock.poll(deepest, false)) {
      const auto now = Clock::now();
      if (now >= deadline) return work.state >= state;
      const bool polled = deepest.state == State::running && deepest.polled;
      lock.pause(polled ? std::min(deadline, now + poll_interval(now - began)) : deadline);
    }
  }
  return true;
}

bool await(Work& work, State state, Clock::time_point deadline) {
  if (work.state >= state) return true;
  QueueLock lock;
  return await(lock, work, state, deadline);
}

bool wait(Work& work, const char* what, Clock::time_point deadline) {
  if (work.state < final_state()) {
    QueueLock lock;
    const bool would_wait = deadline == kForever || deadline > Clock::now();
    if (would_wait && (NoWaitScope::place() != nullptr || work.stalled())) {
      check_may_wait(lock, {&work}, what, deadline == kForever);
    }
    if (!await(lock, work, final_state(), deadline)) return false;
  }
  if (work.failure) work.failure->raise();
  return true;
}

void join(DeviceState& device, Timeline* timeline) {
  if (device.inherited()) device.check();
  QueueLock lock;
  const auto works = unsettled(lock, [&](const Work& work) {
    return timeline != nullptr ? work.stream == timeline : concerns(work, device);
  });
  std::vector<Work*> pointers(works.size());
  std::transform(works.begin(), works.end(), pointers.begin(),
                 [](auto& work) { return work.get(); });
  check_may_wait(lock, pointers, "synchronize", true);
  for (Work* work : pointers) await(lock, *work, final_state(), kForever);
}

void synchronize(DeviceState& device, Timeline* timeline) {
  join(device, timeline);
  const QueueLock lock;
  (timeline != nullptr ? timeline->unreported : device.unreported).raise_oldest();
  device.check();
}

void wait_for_released(DeviceState& device) {
  QueueLock lock;
  poll_frontier(lock);
  if (NoWaitScope::place() != nullptr) return;
  const auto works =
      unsettled(lock, [&](const Work& work) { return concerns(work, device) && !work.stalled(); });
  for (const auto& work : works) await(lock, *work, State::settled, kForever);
}

void apply_back_pressure(QueueLock& lock, const DeviceState& device) {
  const auto over = [&](std::size_t quarters) {
    return device.backlog > kMostBacklog / 4 * quarters ||
           device.backlog_staged > kMostStaged / 4 * quarters;
  };
  if (!over(4) || NoWaitScope::place() != nullptr) return;
  ++lock.queue.listeners;
  while (over(3)) lock.pause();
  --lock.queue.listeners;
}

}  // namespace plait::detail

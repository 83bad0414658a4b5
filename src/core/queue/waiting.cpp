// Many waiting threads must not cost many processors. So only a few at once spin, or wait on fences
// that must be polled. The others sleep, rely on the watcher thread, and are woken only when what
// they wait for has happened.
#include "core/queue/waiting.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "base/error.hpp"
#include "os/page.hpp"

namespace plait::detail {
namespace {

using State = Work::State;

constexpr auto kForever = Clock::time_point::max();
constexpr std::size_t kMostBacklog = 1024;
constexpr std::size_t kMostStaged = std::size_t{512} << 20;

bool concerns(const Work& work, const DeviceState& device) {
  return work.device.get() == &device || work.peer == &device;
}

// The newest first.
std::vector<std::shared_ptr<Work>> unsettled_on(Timeline& timeline) {
  forget_settled(timeline);
  std::vector<std::shared_ptr<Work>> works;
  for (const auto& unsettled : std::views::reverse(timeline.unsettled)) {
    if (auto work = unsettled.lock()) works.push_back(std::move(work));
  }
  return works;
}

// Waits for a change in work that has no unretired predecessor. Waiting on a fence that must be
// polled takes a processor, or makes the driver wake the thread for every other batch too. So only
// a few threads do that. Any more sleep, and the watcher polls for all of them.
template <class Advanced>
void await_step(QueueLock& lock, Work& work, const Advanced& advanced) {
  constexpr std::size_t kMostOnFences = 4;
  // The watcher may be held up, in a user's destructor, so sleepers also poll now and then.
  constexpr std::chrono::milliseconds kLongestSleep(20);
  if (work.state != State::running || !work.polled) {
    // In a browser the fence cannot be done before the page has run, and will then say so.
    if (!lock.poll(work, !kInBrowser)) lock.pause(std::cref(advanced));
    return;
  }
  if (lock.queue.fence_waiters < kMostOnFences) {
    ++lock.queue.fence_waiters;
    lock.poll(work, true);
    --lock.queue.fence_waiters;
  } else {
    lock.pause(std::cref(advanced), deadline_after(kLongestSleep), true);
    lock.poll(work, false);
  }
}

// The state that `wait` waits for. A callback may wait for its own work, which cannot settle until
// the callback returns, so there it is enough that the work has retired.
State final_state() { return NoWaitScope::place() != nullptr ? State::retired : State::settled; }

}  // namespace

std::vector<std::shared_ptr<Work>> unsettled(const QueueLock& lock,
                                             const std::function<bool(const Work&)>& wanted) {
  std::vector<std::shared_ptr<Work>> works;
  std::copy_if(lock.queue.unsettled.rbegin(), lock.queue.unsettled.rend(),
               std::back_inserter(works), [&](const auto& work) { return wanted(*work); });
  return works;
}

void forget_settled(Timeline& timeline) {
  for (auto& works = timeline.unsettled; !works.empty(); works.pop_front()) {
    if (const auto oldest = works.front().lock(); oldest && oldest->state != State::settled) return;
  }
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
  lock.begin_search();
  for (std::vector<Work*> starts = works; !starts.empty();) {
    lock.search(std::exchange(starts, {}), [&](Work& work) {
      if (work.shut && work.enqueuer == thread_serial()) {
        fail(Errc::invalid_argument,
             "{} would wait for a list that this thread has enqueued but not committed", what);
      }
      if (const HostCall* gate = work.shut ? work.host_call() : nullptr) {
        Work* signal = gate->event->first_signal_for(gate->value);
        if (signal != nullptr) starts.push_back(signal);
      }
      return work.stalled();
    });
  }
}

// It walks back from `work` to the earliest unretired predecessor, waits for that, and repeats.
// Where another thread is doing the same already, it sleeps until that thread is through. Otherwise
// each of n threads whose lists form a chain would wake for every list before its own.
bool await(QueueLock& lock, Work& work, State state, Clock::time_point deadline) {
  struct Frame {
    std::shared_ptr<Work> work;
    std::size_t next = 0;  // Of its `before`, the first that may not have retired.
    bool left_to_other = false;
  };
  const bool forever = deadline == kForever;
  const auto began = forever ? Clock::time_point() : Clock::now();
  const auto claim = [&](Work& each) { return forever && std::exchange(each.driven, true); };
  lock.flush();
  if (work.stalled() && !forever && began >= deadline) return false;
  Frame first = {nullptr, 0, claim(work)};
  for (std::vector<Frame> path; work.state < state; lock.flush()) {
    Frame& frame = path.empty() ? first : path.back();
    Work& deepest = path.empty() ? work : *frame.work;
    const State seen = deepest.state;
    const auto advanced = [&] { return deepest.state != seen || work.state >= state; };
    while (frame.next < deepest.before.size() && deepest.before[frame.next]->retired())
      ++frame.next;
    if (deepest.retired() && !path.empty()) {
      path.pop_back();
    } else if (deepest.retired() || frame.left_to_other) {
      lock.pause([&] { return work.state >= state || (&deepest != &work && deepest.retired()); },
                 deadline);
      if (!forever && Clock::now() >= deadline) return work.state >= state;
    } else if (frame.next < deepest.before.size()) {
      const std::shared_ptr<Work>& before = deepest.before[frame.next];
      path.push_back({before, 0, claim(*before)});
    } else if (forever) {
      await_step(lock, deepest, advanced);
    } else if (!lock.poll(deepest, false)) {
      const auto now = Clock::now();
      if (now >= deadline) return work.state >= state;
      const bool polled = deepest.state == State::running && deepest.polled;
      lock.pause(std::cref(advanced),
                 polled ? std::min(deadline, now + poll_interval(now - began)) : deadline);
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
  const auto works =
      timeline != nullptr
          ? unsettled_on(*timeline)
          : unsettled(lock, [&](const Work& work) { return concerns(work, device); });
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
  lock.poll_frontier();
  if (NoWaitScope::place() != nullptr) return;
  const auto works =
      unsettled(lock, [&](const Work& work) { return concerns(work, device) && !work.stalled(); });
  for (const auto& work : works) await(lock, *work, State::settled, kForever);
}

// A thread waits only for work that was there when it came, so later threads cannot starve it.
void apply_back_pressure(QueueLock& lock, const DeviceState& device) {
  const Backlog::Totals entered = device.backlog.entered;
  const auto within = [&](std::size_t quarters) {
    const Backlog::Totals& retired = device.backlog.retired;
    return entered.works <= retired.works + kMostBacklog / 4 * quarters &&
           entered.staged_bytes <= retired.staged_bytes + kMostStaged / 4 * quarters;
  };
  if (within(4) || NoWaitScope::place() != nullptr) return;
  while (!within(3)) lock.pause([&] { return within(3); }, kForever, true);
}

}  // namespace plait::detail

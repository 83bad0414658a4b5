#include "core/queue/exit.hpp"

#include <ranges>
#include <thread>

#include <plait/exit.hpp>

#include "base/error.hpp"
#include "core/fuse/background.hpp"
#include "core/queue/waiting.hpp"
#include "os/environment.hpp"
#include "os/system.hpp"

namespace plait {
namespace detail {
namespace {

// For one piece of work that was submitted before exit began, since a step may never return.
constexpr std::chrono::seconds kLongestWork(30);
// For all later work together, since a callback or a thread may go on submitting.
constexpr std::chrono::seconds kLongestAftermath(10);

std::atomic<int> drains_to_come = 0;

struct ExitProgress {
  std::atomic<bool> gave_up = false;
};

bool settles_by(QueueLock& lock, Work& work, Clock::time_point deadline, bool (*interrupted)()) {
  for (bool stop = false; !stop && Clock::now() < deadline;) {
    if (await(lock, work, Work::State::settled, deadline_after(kInterruptInterval))) return true;
    if (interrupted != nullptr) lock.unlocked([&] { stop = interrupted(); });
  }
  return false;
}

bool finish_released(QueueLock& lock, bool (*interrupted)()) {
  std::atomic<bool>& gave_up = process_wide<ExitProgress>().gave_up;
  if (gave_up) return false;
  const std::uint64_t last_submission = lock.queue.submissions;
  const auto can_finish = [](const Work& work) { return !work.stalled(); };
  auto aftermath_ends = Clock::time_point::max();
  for (auto works = unsettled(lock, can_finish); !works.empty();
       works = unsettled(lock, can_finish)) {
    for (const auto& work : std::views::reverse(works)) {
      const bool later = work->submission > last_submission;
      if (later) aftermath_ends = std::min(aftermath_ends, deadline_after(kLongestAftermath));
      if (settles_by(lock, *work, later ? aftermath_ends : deadline_after(kLongestWork),
                     interrupted)) {
        continue;
      }
      warn("exit has given up waiting, and leaves lists, host steps or callbacks unfinished");
      gave_up = true;
      return false;
    }
  }
  return true;
}

void finish_work() {
  if (NoWaitScope::place() != nullptr) return;
  stop_fusing();
  QueueLock lock;
  finish_released(lock, nullptr);
  // Whatever else is left, no driver should shut down under a running batch.
  const auto deadline = deadline_after(kLongestAftermath);
  const auto in_driver = [](const Work& work) {
    return work.kind == Kind::batch && work.state == Work::State::running;
  };
  for (const auto& work : unsettled(lock, in_driver)) {
    await(lock, *work, Work::State::retired, deadline);
  }
  // The last work may have taken its device along, which must close before its driver does.
  while (lock.queue.closers != 0 && Clock::now() < deadline) {
    lock.unlocked([] { std::this_thread::sleep_for(std::chrono::microseconds(100)); });
  }
}

void drain() {
  finish_work();
  exit_has_begun = true;
  if (--drains_to_come == 0) Failure::warn_of_unseen();
}

// A driver or a layer may construct a static after drain() was registered, and that static is
// destroyed before drain() runs. The main thread's thread_locals are destroyed before any static,
// so one of those finishes the work in time.
struct EarlyDrain {
  ~EarlyDrain() {
    if (drains_to_come != 0) finish_work();
  }
};
[[maybe_unused]] const bool early_drain_armed = [] {
  if (!is_main_thread()) return false;
  static thread_local const EarlyDrain early;
  return true;
}();

}  // namespace

void drain_at_exit() {
  ++drains_to_come;
  at_exit(drain);
}

}  // namespace detail

bool finish_before_exit(bool (*interrupted)()) {
  if (const char* place = NoWaitScope::place()) detail::refuse_wait("finish_before_exit", place);
  detail::QueueLock lock;
  return detail::finish_released(lock, interrupted);
}

}  // namespace plait

#include "core/queue/exit.hpp"

#include <cstdlib>
#include <thread>

#include "core/queue/waiting.hpp"
#include "os/system.hpp"

namespace plait::detail {
namespace {

constexpr std::chrono::seconds kLongestExitWait(10);

std::atomic<bool> drains_at_exit = false;

void finish_work() {
  if (NoWaitScope::place() == nullptr) {
    const auto deadline = deadline_after(kLongestExitWait);
    QueueLock lock;
    const auto can_finish = [](const Work& work) { return !work.stalled(); };
    for (auto works = unsettled(lock, can_finish); !works.empty() && Clock::now() < deadline;
         works = unsettled(lock, can_finish)) {
      for (const auto& work : works) await(lock, *work, Work::State::settled, deadline);
    }
    // The last work may have taken its device along, which must close before its driver does.
    while (lock.queue.closers != 0 && Clock::now() < deadline) {
      lock.unlocked([] { std::this_thread::sleep_for(std::chrono::microseconds(100)); });
    }
  }
}

void drain() {
  finish_work();
  exit_has_begun = true;
}

// A driver or a layer may construct a static after drain() was registered, and that static is
// destroyed before drain() runs. The main thread's thread_locals are destroyed before any static,
// so one of those finishes the work in time.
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

void drain_at_exit() {
  drains_at_exit = true;
  std::atexit(drain);
}

}  // namespace plait::detail

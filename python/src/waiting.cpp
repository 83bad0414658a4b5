#include "waiting.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <mutex>
#include <thread>

#include <plait/exit.hpp>

#include "convert.hpp"
#include "interpreter.hpp"
#include "os.hpp"
#include "sharers.hpp"

namespace plait::python {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kSignalInterval = 20ms;
constexpr auto kSpin = 1ms;  // Sleeping and waking would add a tenth to a wait this short.
constexpr std::size_t kFarBehind = 1000;  // submit() starts to block at 1,024 lists.

class Deputy {
 public:
  static std::shared_ptr<Deputy> start() {
    auto deputy = std::make_shared<Deputy>();
    std::thread([deputy] { deputy->serve(); }).detach();
    return deputy;
  }

  void assign(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    job_ = std::move(job);
    busy_ = true;
    changed_.notify_all();
  }
  bool finishes_within(Clock::duration time) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, time, [&] { return !busy_; });
  }
  std::exception_ptr take_failure() { return std::exchange(failure_, nullptr); }
  /// The thread ends once its job has.
  void dismiss() {
    const std::lock_guard lock(mutex_);
    dismissed_ = true;
    changed_.notify_all();
  }

 private:
  void serve() {
    for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
      changed_.wait(lock, [&] { return busy_ || dismissed_; });
      if (!busy_) break;
      lock.unlock();
      try {
        std::exchange(job_, nullptr)();
      } catch (...) {
        failure_ = std::current_exception();
      }
      lock.lock();
      busy_ = false;
    }
    try {
      if (failure_) std::rethrow_exception(failure_);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "plait: in an interrupted call: %s\n", error.what());
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> job_;
  std::exception_ptr failure_;
  bool busy_ = false, dismissed_ = false;
};

struct Tracked {
  Submission submission;
  std::size_t writes_before;
  std::shared_ptr<void> kept;
};

// Never destroyed. A forked child starts a new one.
struct ProcessState {
  unsigned long main_thread;
  std::shared_ptr<Deputy> idle_deputy = {};  // The main thread's.
  std::mutex mutex = {};
  std::deque<Tracked> submissions = {};
  std::atomic<std::size_t> tracked = 0;  // Those, and any that a thread has taken out to look at.
  std::atomic<std::size_t> others = 0;
  std::atomic<std::size_t> writes = 0;
  std::atomic<std::size_t> free_writes = 0;  // The first so many are behind no unfinished work.
  std::atomic<std::size_t> ever_tracked = 0;
  std::atomic<bool> keeps_any = false;  // A tracked submission may keep something alive.
  bool exiting = false, exits_by_exception = false;
};
ProcessState* process = nullptr;

// In a callback, a wait must stay on its thread to be refused.
bool handles_signals() {
  return PyThread_get_thread_ident() == process->main_thread && !Callable::running_here();
}

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// Forgets finished submissions. Unfinished ones go to the back, so that none hides the rest.
void sweep(std::size_t most_unfinished) {
  for (std::unique_lock lock(process->mutex);
       most_unfinished > 0 && !process->submissions.empty();) {
    Tracked oldest = std::move(process->submissions.front());
    process->submissions.pop_front();
    lock.unlock();
    const bool done = oldest.submission.done();
    if (done) oldest = {};
    lock.lock();
    if (done) {
      --process->tracked;
    } else {
      process->submissions.push_back(std::move(oldest));
      --most_unfinished;
    }
  }
}

bool all_finished() {
  sweep(1);
  return process->tracked == 0 && process->others == 0;
}

// After a wait, so that the garbage collector finds what the finished work has kept.
void release_kept() {
  if (!process->keeps_any) return;
  const Unlocked unlocked;
  process->keeps_any = false;
  sweep(1);
  if (process->tracked != 0) process->keeps_any = true;
}

// A small write has no Submission, so each one since the oldest unfinished work counts as a list.
bool far_behind() {
  const auto too_many = [] {
    const std::size_t free_writes = process->free_writes;
    return process->tracked + (process->writes - free_writes) >= kFarBehind;
  };
  if (!too_many()) return false;
  if (process->tracked >= kFarBehind) return true;
  const Unlocked unlocked;
  sweep(process->tracked);
  const std::lock_guard lock(process->mutex);
  if (process->others == 0 && process->submissions.size() == process->tracked) {
    std::size_t oldest = process->writes;
    for (const Tracked& each : process->submissions) oldest = std::min(oldest, each.writes_before);
    process->free_writes = oldest;
  }
  return too_many();
}

template <class Condition>
bool spin_until(const Condition& condition, Clock::duration patience) {
  for (const auto end = Clock::now() + patience; !condition(); std::this_thread::yield()) {
    if (Clock::now() >= end) return false;
  }
  return true;
}

void sleep_until(bool (*condition)(), Clock::duration patience) {
  for (const auto end = Clock::now() + patience; Clock::now() < end; check_signals()) {
    const Unlocked unlocked;
    if (condition()) return;
    std::this_thread::sleep_for(1ms);
  }
}

// The library waits for work at exit too, but by then there is no interpreter to run its steps.
bool finish_python_work() {
  if (!Callable::any_exists()) return true;
  const Unlocked unlocked;
  return finish_before_exit(signal_has_raised);
}

// Handlers that were registered before Plait's run after it, and may submit more. Python drops the
// arguments of all handlers once the last has run, so a capsule among them ends the steps.
void close_interpreter(void* /*unused*/) noexcept {
  if (!process->exiting) return;  // The handlers are only being cleared, as in a forked worker.
  const nb::error_scope pending_error;
  try {
    const bool finished = finish_python_work();
    Callable::refuse_all();
    if (finished) sleep_until([] { return !Callable::any_running(); }, 10s);
  } catch (nb::python_error& error) {
    error.discard_as_unraisable("plait");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "plait: at exit: %s\n", error.what());
  }
  Callable::refuse_all();
}

void begin_exit(nb::handle /*capsule*/) {
  process->exiting = true;
  process->exits_by_exception = PySys_GetObject("last_value") != nullptr;
  finish_python_work();
}

int raise_again(void* held) {
  const std::unique_ptr<nb::python_error> error(static_cast<nb::python_error*>(held));
  error->restore();
  return -1;
}

}  // namespace

void interruptible(std::function<void()> job) {
  if (!handles_signals()) {
    const Unlocked unlocked;
    return std::exchange(job, nullptr)();
  }
  // A signal handler may wait too, and then needs a deputy of its own.
  auto deputy = process->idle_deputy ? std::move(process->idle_deputy) : Deputy::start();
  deputy->assign(with_current_streams(std::move(job)));
  try {
    const auto finishes = [&] {
      const Unlocked unlocked;
      return deputy->finishes_within(kSignalInterval);
    };
    while (!finishes()) check_signals();
  } catch (...) {
    deputy->dismiss();
    throw;
  }
  const std::exception_ptr failure = deputy->take_failure();
  if (const auto spare = std::exchange(process->idle_deputy, deputy)) spare->dismiss();
  if (failure) std::rethrow_exception(failure);
}

void blocking(std::function<void()> job, std::chrono::microseconds patience) {
  if (const Unlocked unlocked; !handles_signals() || spin_until(all_finished, patience)) {
    std::exchange(job, nullptr)();
  }
  if (job) interruptible(std::move(job));
  release_kept();
}

bool wait_in_slices(std::function<bool(std::chrono::nanoseconds)> attempt,
                    std::optional<double> seconds) {
  if (seconds && std::isnan(*seconds)) throw Error(Errc::invalid_argument, "the timeout is NaN");
  constexpr auto kForever = std::chrono::nanoseconds::max();
  const auto limit =
      seconds && *seconds < 1e9
          ? std::chrono::nanoseconds(static_cast<std::int64_t>(std::max(*seconds, 0.0) * 1e9))
          : kForever;
  const auto began = Clock::now();
  {
    const Unlocked unlocked;
    if (!handles_signals()) return attempt(limit);
    if (spin_until([&] { return attempt(0ns); }, std::min<Clock::duration>(limit, kSpin))) {
      return true;
    }
  }
  // Only a wait without a timeout is refused where it would never end.
  if (limit == kForever) return result_of([=] { return attempt(limit); });
  for (;; check_signals()) {
    const auto left = limit - (Clock::now() - began);
    if (left <= 0ns) return false;
    const Unlocked unlocked;
    if (attempt(std::min<Clock::duration>(left, kSignalInterval))) return true;
  }
}

bool wait(const Submission& submission, std::optional<double> seconds) {
  const bool done =
      wait_in_slices([=](std::chrono::nanoseconds time) { return submission.wait(time); }, seconds);
  release_kept();
  return done;
}

Submission submit(std::function<Submission()> job, std::shared_ptr<void> kept) {
  auto tracked = [job = std::move(job), kept = std::move(kept)] {
    Submission submission = job();
    track(submission, kept);
    return submission;
  };
  if (far_behind()) return result_of(std::move(tracked));
  const Unlocked unlocked;
  return tracked();
}

bool write_may_block() {
  ++process->writes;
  return far_behind();
}

void track(Submission submission, std::shared_ptr<void> kept) {
  ++process->tracked;
  if (kept) process->keeps_any = true;
  {
    const std::lock_guard lock(process->mutex);
    process->submissions.push_back({std::move(submission), process->writes, std::move(kept)});
  }
  if (++process->ever_tracked % 64 == 0) sweep(2);
}

std::shared_ptr<void> unfinished() {
  ++process->others;
  return {process, [](ProcessState* counted_in) { --counted_in->others; }};
}

bool signal_has_raised() {
  bool raised = false;
  if (!handles_signals()) return raised;
  with_gil([&] {
    raised = PyErr_CheckSignals() != 0;
    if (raised) Py_AddPendingCall(raise_again, new nb::python_error());
  });
  return raised;
}

const void* handled_exception() { return nb::steal(PyErr_GetHandledException()).ptr(); }

bool dropped_by_exception(const void* made_during) {
  if (PyErr_Occurred() != nullptr) return true;
  if (Callable::all_refused()) return process->exits_by_exception;
  if (const void* now = handled_exception(); now != nullptr && now != made_during) return true;
  try {
    return call_helper("plait._dropping", "by_exception", nb::tuple()).is(Py_True);
  } catch (const nb::python_error&) {
    return false;
  }
}

void watch_process() {
  const nb::object main_thread = nb::module_::import_("threading").attr("main_thread")();
  process = new ProcessState{nb::cast<unsigned long>(main_thread.attr("ident"))};
  call_in_forked_children([] {
    process = new ProcessState{PyThread_get_thread_ident()};
    Callable::forget_other_threads();
  });
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(begin_exit),
                                                  nb::capsule(process, close_interpreter));
}

}  // namespace plait::python

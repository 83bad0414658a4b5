// The handles that wait: Submission, Deferred and Event.
#include <plait/device.hpp>
#include <plait/task.hpp>

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/queue/outcome.hpp"
#include "core/queue/waiting.hpp"

namespace plait {

using namespace detail;

namespace {

template <class Handle>
auto& state_of(const Handle& handle, const char* type) {
  auto& state = *Internal::state(handle, type);
  if (state.generation != fork_generation()) {
    fail(Errc::device_lost, "the {} was made before fork(), and means nothing in the child", type);
  }
  return state;
}

void listen(QueueLock& lock, const Work& work) {
  if (work.callbacks.empty() && work.resumptions.empty() && !work.retired()) ++lock.queue.listeners;
}

// `open` opens gates.
template <class Open>
void release_work(const Open& open) {
  std::vector<ReleasedWork> released;
  {
    QueueLock lock;
    lock.released = &released;
    open(lock);
  }
  if (!released.empty()) take_turns_after(released);
}

}  // namespace

bool Submission::done() const {
  return await(state_of(*this, "submission"), Work::State::retired, Clock::now());
}

void Submission::wait() const { detail::wait(state_of(*this, "submission"), "Submission::wait"); }

bool Submission::wait_for(std::chrono::nanoseconds timeout) const {
  return detail::wait(state_of(*this, "submission"), "Submission::wait", deadline_after(timeout));
}

void Submission::then(std::function<void(const Error*)> callback) const {
  Work& work = state_of(*this, "submission");
  if (!callback) fail(Errc::invalid_argument, "then: the callback is an empty function");
  if (QueueLock lock; !work.retired()) {
    listen(lock, work);
    work.callbacks.push_back(std::move(callback));
    return;
  }
  run_callback(callback, work.failure.get());
}

void Submission::resume_later(std::function<void()> resume) const {
  Work& work = state_of(*this, "submission");
  QueueLock lock;
  if (work.state == Work::State::settled) return run_unbounded(std::move(resume));
  listen(lock, work);
  work.resumptions.push_back(std::move(resume));
}

void start_task(std::function<void()> task) {
  if (!task) fail(Errc::invalid_argument, "start_task: the task is an empty function");
  run_unbounded(std::move(task));
}

Submission Deferred::commit() noexcept {
  Submission submission = submission_;
  if (gate_ && gate_->generation == fork_generation() && !gate_->retired()) {
    release_work([&](QueueLock& lock) { lock.open(*gate_, nullptr); });
  }
  return submission;
}

std::uint64_t Event::value() const { return state_of(*this, "event").value; }

void Event::signal(std::uint64_t value) const {
  EventState& event = state_of(*this, "event");
  release_work([&](QueueLock& lock) { lock.raise(event, value); });
}

bool Event::wait_for(std::uint64_t value, std::chrono::nanoseconds timeout) const {
  EventState& event = state_of(*this, "event");
  if (event.value >= value) return true;
  const auto deadline = deadline_after(timeout);
  QueueLock lock;
  if (timeout.count() > 0 && event.value < value && !event.failure_for(value)) {
    if (const char* place = NoWaitScope::place()) refuse_wait("Event::wait", place);
    if (Work* coming = event.first_signal_for(value)) {
      check_may_wait(lock, {coming}, "Event::wait", deadline == Clock::time_point::max());
    }
  }
  const auto decided = [&] { return event.value >= value || event.failure_for(value); };
  for (; event.value < value; lock.pause(decided, deadline)) {
    if (const auto failure = event.failure_for(value)) failure->raise();
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

Event Device::event() const {
  check();
  // Handles and recorded signals share the outer pointer, and recorded waits hold the inner one. So
  // when the outer one goes, nothing can signal the event any more, and its waits fail.
  const auto state = std::make_shared<EventState>();
  const auto abandon = [state](EventState* event) {
    if (event->generation != fork_generation()) return;
    const Error error(Errc::execution_failed,
                      "every handle to an event that a list waits for was dropped");
    QueueLock().fail_event(*event, UINT64_MAX, std::make_shared<Failure>(error));
  };
  return Internal::make<Event>(std::shared_ptr<EventState>(state.get(), abandon));
}

}  // namespace plait

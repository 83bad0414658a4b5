// Submissions and events.
#include <plait/task.hpp>

#include <chrono>

#include "c/boundary.hpp"

using namespace plait;
using namespace plait::c;

namespace {

std::chrono::nanoseconds timeout_of(std::int64_t nanoseconds) {
  return nanoseconds < 0 ? std::chrono::nanoseconds::max() : std::chrono::nanoseconds(nanoseconds);
}

}  // namespace

plait_status plait_submission_wait(const plait_submission* submission, int64_t nanoseconds) {
  return guarded(__func__, [&]() -> plait_status {
    if (held(submission, "submission").wait(timeout_of(nanoseconds))) return PLAIT_OK;
    return plait_fail(PLAIT_TIMED_OUT, "plait_submission_wait: the work has not finished yet");
  });
}

plait_status plait_submission_then(const plait_submission* submission, plait_done_fn done,
                                   void* user, plait_drop_fn drop) {
  return guarded(__func__, [&] {
    const auto owner = owner_of(user, drop);
    required(done, "done");
    held(submission, "submission").then([done, user, owner](const Error* error) {
      if (error == nullptr) return done(user, PLAIT_OK, "");
      done(user, status_of(error->code()), error->what());
    });
  });
}

plait_status plait_start_task(void (*task)(void* user), void* user) {
  return guarded(__func__, [&] {
    required(task, "task");
    plait::start_task([task, user] { task(user); });
  });
}

plait_status plait_device_event(const plait_device* device, plait_event** event) {
  return giving(__func__, event, [&] { return new plait_event(held(device, "device").event()); });
}

plait_status plait_event_value(const plait_event* event, uint64_t* value) {
  return guarded(__func__, [&] { *required(value, "value") = held(event, "event").value(); });
}

plait_status plait_event_signal(const plait_event* event, uint64_t value) {
  return guarded(__func__, [&] { held(event, "event").signal(value); });
}

plait_status plait_event_wait(const plait_event* event, uint64_t value, int64_t nanoseconds) {
  return guarded(__func__, [&]() -> plait_status {
    if (held(event, "event").wait(value, timeout_of(nanoseconds))) return PLAIT_OK;
    return plait_fail(PLAIT_TIMED_OUT, "plait_event_wait: the event has not reached the value yet");
  });
}

// What the public classes ask of the queue: to take a list, and to wait.
#pragma once

#include <cstdint>
#include <memory>

#include "core/queue/work.hpp"

namespace plait::detail {

/// What the submitter will put up with.
enum class WaitPolicy : std::uint8_t {
  any,
  will_wait,      ///< Throws if that could not be done here, or could never end.
  if_free,        ///< Declines if any work is in the way.
  if_not_stalled  ///< Declines if work behind a gate is in the way.
};

struct SubmitRequest {
  std::shared_ptr<const Recording> recording = {};
  std::shared_ptr<const Plan> plan = {};  ///< Looked up if it is missing.
  std::shared_ptr<Timeline> timeline = {};
  std::uint64_t replay = 0;  ///< Of the first part; the others count on from there.
  bool deferred = false;
  WaitPolicy wait_policy = WaitPolicy::any;
  const char* what = "submit";
  bool obeys_forced_order =
      false;  ///< It is a user's list, and so heeds PLAIT_SERIAL and PLAIT_SHUFFLE.
};

struct SubmitResult {
  std::shared_ptr<Work> work;  ///< It retires last, and has the list's failure. Null if declined.
  std::shared_ptr<Work> gate;  ///< Of a deferred list.
  bool stalled = false;
};

/// Gives the list its place in the order. If it throws, nothing has changed.
SubmitResult submit(SubmitRequest request);

/// Waits, on any thread, until the work has reached `state` or the time has run out.
bool await(Work& work, Work::State state, Clock::time_point deadline = Clock::time_point::max());
/// The same for a user, who gets an error in place of a hang, and then the work's failure.
bool wait(Work& work, const char* what, Clock::time_point deadline = Clock::time_point::max());
/// For the work of `device` so far, or only that on `timeline`.
void join(DeviceState& device, Timeline* timeline);
/// Joins, then throws a failure that nobody has seen.
void synchronize(DeviceState& device, Timeline* timeline);
/// For the work that can finish without the host. Does nothing where waiting is forbidden.
void wait_for_released(DeviceState& device);
/// Makes exit() let running work finish first. To be called once a driver has been loaded.
void drain_at_exit();

}  // namespace plait::detail
